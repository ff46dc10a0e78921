#pragma once

#include "code/binary/arch.hpp"
#include "code/binary/cubin.hpp"
#include "code/sass/instruction.hpp"
#include "code/sass/listing.hpp"
#include "code/toolchain/toolchain.hpp"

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

using FunctionRef = std::pair<const binary::Cubin*, const binary::Function*>;

// Has nvdisasm analyse just these functions. One that it cannot analyse gets an empty list.
std::map<const binary::Function*, sass::Liveness> live_registers(const Toolchain& tools,
                                                                 const std::vector<FunctionRef>& functions);

}  // namespace ptxlab::toolchain
