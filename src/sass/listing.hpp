#pragma once

#include "sass/instruction.hpp"

namespace ptxlab::sass {

// One line of nvdisasm's output: `/*0040*/ @P0 IADD3 R2, R2, 0x1, RZ ;`. Empty for any other line.
std::optional<Instruction> parse_line(std::string_view line);

// The listing of `code`, which nvdisasm was given as raw bytes starting at address `base`. Offsets and branch targets
// come out relative to the start of the code.
Listing parse_listing(std::string_view text, std::string_view code, uint32_t base);

}  // namespace ptxlab::sass
