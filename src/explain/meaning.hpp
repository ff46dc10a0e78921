#pragma once

#include "ptx/module.hpp"
#include "sass/instruction.hpp"

namespace ptxlab::explain {

// Gives the words for the name of a parameter, or for a constant-bank operand; empty to leave it as it is.
using Glossary = std::map<std::string, std::string>;

// What an instruction does, in plain words. Empty for one that we do not know.
std::string meaning_of(const ptx::Instruction& instruction, const Glossary& names);
std::string meaning_of(const sass::Instruction& instruction, const Glossary& constants);

// Replaces $0 to $9 by the operands; empty if one is missing.
std::string fill_in(std::string_view pattern, const Strings& operands);

}  // namespace ptxlab::explain
