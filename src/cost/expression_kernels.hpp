#pragma once

#include "launch/scalar.hpp"
#include "ptx/module.hpp"
#include "support/text.hpp"

// The CUDA source that `ptxlab expr` compiles.
namespace ptxlab::cost {

struct Expressions {
  struct Variable {
    std::string name;
    launch::Scalar type = launch::Scalar::i32;
  };
  Strings texts;
  std::vector<Variable> variables;
  Strings headers;

  int input_bits() const;
};

// The variables are those declared as NAME:TYPE, and every other name of one small letter and perhaps a digit.
Expressions read_expressions(const Strings& texts, const std::string& type, const Strings& declared,
                             const Strings& headers);

// `x >= 0` as a condition on the streaming kernels' buffers.
std::string for_each_element(const Expressions& expressions, const std::string& condition);

// Kernel `e0` stores expression 0 of each element, and so on.
std::string streaming_source(const Expressions& expressions);

constexpr int expression_steps = 16;  // in a round of a probe

// The clocked kernels `latency0`, `throughput0` and so on; `latency_of_nothing`; and `every1`, which holds expression 1
// against expression 0 on every input.
std::string probe_source(const Expressions& expressions);
// Whether the type in which the results are compared cannot hold each value of every expression.
bool loses_values(const ptx::Module& probes);
// The lines of that source which tie a step to the last, and which count the rounds.
int tie_line(const Expressions& expressions);
int loop_line(const Expressions& expressions);
// The data for the clocked ones. `is_timed` is false for the interpreter, which has no clock.
std::string probe_data(const Expressions& expressions, bool is_timed);

}  // namespace ptxlab::cost
