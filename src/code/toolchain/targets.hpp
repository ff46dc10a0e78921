#pragma once

#include "code/binary/arch.hpp"
#include "code/toolchain/flags.hpp"
#include "code/toolchain/toolchain.hpp"

namespace ptxlab::toolchain {

// One piece of code in an object file. `-gencode arch=compute_75,code=sm_86` makes one: machine code for sm_86, from
// PTX for compute_75. `-arch=sm_90` makes two: machine code, and the PTX itself.
struct Target {
  binary::Arch machine;  // for one that is PTX, the first GPU that runs it
  binary::Arch ptx;
  bool is_ptx = false;
  Strings flags;  // with which `nvcc -cubin` builds it alone, as it is built among the others

  binary::Arch arch() const { return is_ptx ? ptx : machine; }
};

struct Targets {
  std::vector<Target> list;
  Strings warnings;
};

// Those flags that have a say in the targets.
Strings flags_for_targets(const CompilerFlags& flags);

// Asks nvcc what it would build with such flags. LTO IR counts as the PTX of the same code. Throws if nvcc refuses.
Targets targets_of(const Toolchain& tools, const Strings& flags, const std::string& folder);

}  // namespace ptxlab::toolchain
