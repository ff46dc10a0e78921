#include <set>

#include "load/signature.hpp"

namespace ptxlab::load {
namespace {

// The module's names that the kernel reaches, starting with its own.
Strings names_reached(const ptx::Module& module, const ptx::Function& kernel) {
  Strings reached = {kernel.name};
  std::set<std::string> seen = {kernel.name};
  auto note = [&](const std::string& name) {
    if ((module.find_variable(name) || module.find_function(name)) && seen.insert(name).second) reached.push_back(name);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (size_t next = 0; next < reached.size(); ++next) {
    if (const auto* variable = module.find_variable(reached[next])) {
      if (variable->initialiser) variable->initialiser->each_name(note);
      continue;
    }
    for (const auto& instruction : module.find_function(reached[next])->body) {
      for (const auto& operand : instruction.operands) operand.each_name(note);
      if (!instruction.opcode.starts_with(".callprototype")) continue;
      // An indirect call may reach any function.
      for (const auto& other : module.functions)
        if (!other.is_kernel) note(other.name);
    }
  }
  return reached;
}

}  // namespace

Strings ptx_variables_used(const ptx::Module& module, const ptx::Function& kernel) {
  Strings names = names_reached(module, kernel);
  std::erase_if(names, [&](const std::string& name) { return !module.find_variable(name); });
  return names;
}

std::vector<const ptx::Function*> ptx_functions_used(const ptx::Module& module, const ptx::Function& kernel) {
  std::vector<const ptx::Function*> functions;
  for (const auto& name : names_reached(module, kernel))
    if (const auto* function = module.find_function(name)) functions.push_back(function);
  return functions;
}

}  // namespace ptxlab::load
