#pragma once

#include "binary/arch.hpp"
#include "sass/instruction.hpp"
#include "toolchain/toolchain.hpp"

namespace ptxlab::toolchain {

struct Code {
  binary::Arch arch;
  std::string_view bytes;  // a code section
};

struct Disassembly {
  sass::Listing listing;
  std::string problem;  // why there is none
};

// nvdisasm takes half a second to start, so sections are joined into a few large batches of raw code, whichever cubins
// they come from. The batches run on all cores.
std::vector<Disassembly> disassemble(const Toolchain& tools, const std::vector<Code>& sections);

}  // namespace ptxlab::toolchain
