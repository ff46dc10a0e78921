#pragma once

#include "model/inputs.hpp"

namespace ptxlab {

struct Binding {
  size_t argument = 0;
  uint32_t offset = 0;  // among the parameters
  Scalar type = Scalar::u64;
  std::string variable;  // the symbol, for a module variable
  int64_t divisor = 1;   // for a kernel that counts in vectors what the other counts in scalars
};

struct KernelPlan {
  std::string name;
  KernelRef kernel;
  uint32_t parameter_bytes = 0;
  std::vector<Binding> bindings;
  Strings grid;
  Strings block;
  std::string shared = "0";
  Shape cluster{1, 1, 1};  // for a kernel that has none of its own

  bool block_is_guess = true;
  bool block_fits_poorly = false;  // no usual shape fitted the kernel
  bool grid_is_guess = true;
};

// How to launch each kernel, as a side of its own, on the same arguments at any size n.
struct Plan : InputSpace {
  std::vector<KernelPlan> kernels;
  int launches = 1;  // of each kernel, one after another, with the outputs poisoned anew between

  const semantics::Program& program(size_t kernel) const { return *kernels.at(kernel).kernel->program; }
};

Shape evaluate_shape(const Strings& expressions, const Variables& variables);
Launch make_launch(const Plan& plan, size_t kernel, const Inputs& inputs);
// For what depends on the scalars alone. It fills no buffer, so it is quick at any size.
Launch bare_launch(const Plan& plan, size_t kernel, int64_t n);
Inputs bare_inputs(const Plan& plan, int64_t n);
Workload make_workload(const Plan& plan, const Inputs& inputs);

}  // namespace ptxlab
