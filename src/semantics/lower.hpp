#pragma once

#include <map>

#include "semantics/program.hpp"

namespace ptxlab::semantics {

// The float arithmetic that ptxas made of one line of PTX.
struct MachineArithmetic {
  bool adds = false;
  bool multiplies = false;
  bool fuses = false;
  bool scales = false;  // a multiplication that took in another, by a power of two
};

// By PTX line. Empty if the machine code is not known.
using MachineLines = std::map<int, MachineArithmetic>;

// Never fails: an instruction with no meaning here becomes a step that says so when it is reached. The module must
// outlive the program.
Program lower(const ptx::Module& module, const ptx::Function& kernel, const MachineLines& machine = {});

}  // namespace ptxlab::semantics
