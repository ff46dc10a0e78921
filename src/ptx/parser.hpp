#pragma once

#include "ptx/module.hpp"

namespace ptxlab::ptx {

// Checks the syntax only: an unknown opcode or modifier parses like any other. `name` locates errors.
Module parse(std::string_view text, const std::string& name);

}  // namespace ptxlab::ptx
