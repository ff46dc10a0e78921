#pragma once

#include <functional>

#include "ptx/module.hpp"

namespace ptxlab::ptx {

// Gives the text to print for a name.
using Renamer = std::function<std::string(const std::string&)>;

// The name as the source spells it.
std::string original_name(const std::string& name);

std::string print(const Operand& operand, const Renamer& rename = original_name);
// Without its labels.
std::string print(const Instruction& instruction, const Renamer& rename = original_name);
// Without its initialiser.
std::string print_declaration(const Variable& variable, const std::string& name);

}  // namespace ptxlab::ptx
