#pragma once

#include "analysis/cost/profile.hpp"
#include "base/scalar.hpp"
#include "base/text.hpp"
#include "code/load/kernel.hpp"
#include "code/ptx/module.hpp"
#include "model/device.hpp"
#include "ptxlab/result.hpp"

// The CUDA source that `ptxlab expr` compiles.
namespace ptxlab::cost {

struct Expressions {
  struct Variable {
    std::string name;
    Scalar type = Scalar::i32;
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
// With `gives_losses`, the result is what conversion to the expressions' common type takes from each value.
std::string streaming_source(const Expressions& expressions, bool gives_losses = false);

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

// Of the arithmetic alone.
struct ExpressionCost {
  std::optional<double> latency_cycles;
  std::optional<double> results_per_clock;  // on one SM; none for an expression that takes no instruction
  std::optional<SpeedSource> source;        // none if neither could be had
  std::string sass;                         // of one evaluation in the probe
  std::string remark;
  std::string card;  // if it was measured
};

// The probes are those of probe_source(), decoded. They are measured if there is a device, and
// otherwise estimated if there is a profile.
ExpressionCost cost_of(const Expressions& expressions, size_t index, const std::vector<load::Kernel>& probes,
                       Device* device, const std::optional<Profile>& profile);

struct Exhaustion {
  int64_t inputs = 0;
  int64_t mismatches = 0;
  uint64_t max_ulp = 0;
  uint64_t first = 0;  // the variables' bits, the first lowest
};

// Holds an expression against the first on every input.
Exhaustion try_every_input(const Expressions& expressions, size_t index, const std::vector<load::Kernel>& probes,
                           Device& device);

}  // namespace ptxlab::cost
