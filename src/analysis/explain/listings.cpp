#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "code/ptx/module.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::explain {
namespace {

// What the driver puts in constant bank 0.
Glossary constants_of(const load::Kernel& kernel, const std::vector<Parameter>& parameters) {
  Glossary constants;
  auto name = [&](uint64_t offset, const std::string& words) {
    constants[sformat("c[0x0][{:#x}]", offset)] = words;
    if (offset == 0) constants["c[0x0][RZ]"] = words;
  };
  int arch = kernel.arch().number;
  uint64_t shapes = arch >= 100 ? 0x360 : 0;
  for (uint64_t axis = 0; axis < 3; ++axis) {
    name(shapes + 4 * axis, sformat("blockDim.{}", "xyz"[axis]));
    name(shapes + 12 + 4 * axis, sformat("gridDim.{}", "xyz"[axis]));
  }
  name(arch >= 100 ? 0x37c : 0x28, "the top of the stack");
  if (arch >= 80) name(arch >= 100 ? 0x358 : arch >= 90 ? 0x208 : 0x118, "the descriptor for global memory");
  for (const auto& parameter : parameters) {
    for (const auto& field : parameter.type.fields) {
      uint64_t start = kernel.function->parameter_base + parameter.offset + field.offset;
      name(start, "the parameter " + parameter.name + field.path + (field.count > 1 ? "[0]" : ""));
      if (size_of(field.type) == 8 && field.count == 1)
        name(start + 4, "the high half of " + parameter.name + field.path);
    }
  }
  return constants;
}

}  // namespace

Listings listings_of(const load::Kernel& kernel, const sass::Liveness& liveness) {
  Listings listings;
  auto parameters = infer::parameters_of(kernel);
  if (const ptx::Function* entry = kernel.ptx()) {
    Glossary names;
    for (size_t index = 0; index < std::min(parameters.size(), entry->parameters.size()); ++index)
      names[entry->parameters[index].name] = parameters[index].name;
    for (const ptx::Function* function : load::ptx_functions_used(*kernel.module->ptx, *entry)) {
      for (const auto& instruction : function->body) {
        SourceLine source = kernel.module->ptx->source_of(instruction);
        for (const auto& label : instruction.labels) listings.ptx.push_back({ptx::original_name(label) + ":", source});
        if (instruction.opcode != ".end")
          listings.ptx.push_back({print(instruction), source, meaning_of(instruction, names)});
      }
    }
  }
  Glossary constants = constants_of(kernel, parameters);
  for (size_t position = 0; kernel.listing() && position < kernel.listing()->size(); ++position) {
    const sass::Instruction& instruction = (*kernel.listing())[position];
    listings.sass.push_back({instruction.text(), kernel.module->source_of(kernel.function->section, instruction.offset),
                             meaning_of(instruction, constants), instruction.offset,
                             position < liveness.size() ? std::optional(liveness[position].count) : std::nullopt,
                             instruction.word.schedule().text()});
  }
  return listings;
}

}  // namespace ptxlab::explain
