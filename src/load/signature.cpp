#include "load/signature.hpp"

#include "infer/usage.hpp"
#include "support/format.hpp"

namespace ptxlab::load {
namespace {

using launch::Layout;
using launch::Scalar;

Layout pointer_to(const std::string& name, std::optional<Scalar> target) {
  return {name,
          8,
          {{.type = Scalar::u64,
            .is_pointer = true,
            .target = target ? std::make_shared<Layout>(Layout::of(*target)) : nullptr}}};
}

// The demangler writes `float const*`.
std::optional<Layout> layout_from_name(const std::string& name, uint32_t size) {
  std::string base = replace_all(replace_all(name, " const", ""), " volatile", "");
  if (base.ends_with('*'))
    return pointer_to((contains(name, " const*") ? "const " : "") + base,
                      launch::scalar_named(base.substr(0, base.size() - 1)));
  auto scalar = launch::scalar_named(base);
  if (!scalar || std::cmp_not_equal(size_of(*scalar), size)) return std::nullopt;
  return Layout{base, size, Layout::of(*scalar).fields};
}

// Eight bytes could be a pointer, and are taken for one until the PTX shows that nothing is reached through them.
Layout layout_from_size(uint32_t size, const ptx::Variable* declared) {
  auto scalar = declared && declared->dimensions.empty() ? launch::scalar_named(declared->type) : std::nullopt;
  if (scalar && is_float(*scalar)) return Layout::of(*scalar);
  if (size == 8) return pointer_to("pointer", std::nullopt);
  if (size == 1 || size == 2 || size == 4) return Layout::of(launch::integer_type(size, true));
  Layout layout{sformat("{} bytes", size), size};
  constexpr uint32_t largest_split = 256;
  uint32_t step = size % 8 == 0 && size <= largest_split ? 8 : size % 4 == 0 ? 4 : 1;
  for (uint32_t offset = 0; offset < size && step == 8; offset += step)
    layout.fields.push_back(
        {.path = sformat(".at{}", offset), .offset = offset, .type = Scalar::u64, .is_pointer = true});
  if (step != 8) layout.fields.push_back({.type = launch::integer_type(step, true), .count = size / step});
  return layout;
}

void demote_false_pointers(const Kernel& kernel, std::vector<launch::Parameter>& parameters) {
  infer::Subject subject{
      .function = kernel.function, .parameters = parameters, .ptx = &*kernel.module->ptx, .body = kernel.ptx()};
  auto slots = slots_of(subject);
  auto usage = find_usage(subject, slots);
  for (size_t index = 0; index < slots.size(); ++index) {
    auto& parameter = parameters[slots[index].parameter];
    if (parameter.is_typed || !slots[index].field.is_pointer || usage[index].has(infer::read | infer::written))
      continue;
    auto& field = *std::ranges::find(parameter.type.fields, slots[index].field.offset, &launch::Field::offset);
    field.is_pointer = false;
    field.type = Scalar::i64;
    if (parameter.type.size == 8) parameter.type.name = "i64";
  }
}

void find_index_reads(const Kernel& kernel, infer::Subject& subject) {
  for (const auto& [section, decoded] : kernel.module->decoded) {
    if (section != kernel.function->section && kernel.module->cubin.functions().at(section).is_kernel) continue;
    for (const auto& instruction : decoded.listing) {
      if (instruction.operands.size() != 2 || !instruction.operands[1].starts_with("SR_")) continue;
      const std::string& source = instruction.operands[1];
      size_t axis = source.ends_with(".Z") ? 2 : source.ends_with(".Y") ? 1 : 0;
      subject.reads_thread.at(axis) |=
          source.starts_with("SR_TID") || source == "SR_LANEID" || source.ends_with("MASK");
      subject.reads_block.at(axis) |= source.starts_with("SR_CTAID");
    }
  }
}

// Cooperative groups compute a thread's rank from all three axes, whatever the shape of the block.
void ignore_axes_of_thread_rank(infer::Subject& subject) {
  bool flattens = subject.body && std::ranges::any_of(subject.body->body, [](const ptx::Instruction& instruction) {
                    return instruction.operands.size() == 2 && instruction.operands[1].text == "%ntid.y";
                  });
  if (!flattens || !subject.reads_thread[2] || subject.reads_block[2]) return;
  subject.reads_thread[2] = false;
  subject.reads_thread[1] = subject.reads_block[1];
}

void find_variables(const Kernel& kernel, infer::Subject& subject) {
  const Module& module = *kernel.module;
  if (subject.body) subject.used_variables = ptx_variables_used(*subject.ptx, *subject.body);
  for (const char* section_name : {".nv.constant3", ".nv.global", ".nv.global.init"}) {
    uint32_t section = module.cubin.elf().find(section_name);
    for (uint32_t index : module.cubin.variables(section)) {
      const auto& symbol = module.cubin.symbols()[index];
      if (symbol.size == 0 || binary::is_unnamed_data(symbol.name) || symbol.name.starts_with("__cudart")) continue;
      const ptx::Variable* declared = subject.ptx ? subject.ptx->find_variable(symbol.name) : nullptr;
      std::string stable = binary::stable_symbol(symbol.name);
      infer::ModuleVariable variable{binary::KernelName(symbol.name).demangled,
                                     std::string(symbol.name),
                                     Layout::of(Scalar::u8),
                                     symbol.size,
                                     contains(section_name, "constant"),
                                     !declared || declared->initialiser.has_value()};
      if (module.debug && module.debug->variables.contains(stable)) {
        const Layout& type = module.debug->variables.at(stable).type;
        if (!type.fields.empty() && symbol.size % type.size == 0) variable.element = type;
      }
      if (!subject.body) subject.used_variables.push_back(variable.symbol);
      subject.variables.push_back(std::move(variable));
    }
  }
}

}  // namespace

std::vector<launch::Parameter> parameters_of(const Kernel& kernel) {
  const auto& slots = kernel.function->parameters;
  const DebugFunction* debug = kernel.debug();
  const ptx::Function* ptx = kernel.ptx();
  Strings type_names = split_outside_brackets(kernel.name.parameters, ',', true);
  std::vector<launch::Parameter> parameters;

  for (size_t index = 0; index < slots.size(); ++index) {
    launch::Parameter parameter{sformat("arg{}", index), slots[index].offset};
    auto named =
        type_names.size() == slots.size() ? layout_from_name(type_names[index], slots[index].size) : std::nullopt;
    const DebugVariable* variable =
        debug && debug->parameters.size() == slots.size() ? &debug->parameters[index] : nullptr;
    if (variable && variable->type.size == slots[index].size) {
      bool is_unique = std::ranges::count(debug->parameters, variable->name, &DebugVariable::name) == 1;
      if (!variable->name.empty() && is_unique) parameter.name = variable->name;
      named = variable->type;
    }

    parameter.is_typed = named.has_value();
    parameter.type = named
                         ? *named
                         : layout_from_size(slots[index].size,
                                            ptx && index < ptx->parameters.size() ? &ptx->parameters[index] : nullptr);
    if (!named && type_names.size() == slots.size()) parameter.type.name = type_names[index];
    parameters.push_back(std::move(parameter));
  }
  if (ptx && !std::ranges::all_of(parameters, &launch::Parameter::is_typed)) demote_false_pointers(kernel, parameters);
  return parameters;
}

std::string signature_of(const Kernel& kernel) {
  std::string signature;
  for (const auto& parameter : parameters_of(kernel)) signature += parameter.type.shape() + ";";
  return signature;
}

infer::Subject subject_of(const Kernel& kernel, const std::string& label) {
  infer::Subject subject{label, kernel.module->origin, kernel.name, kernel.function, parameters_of(kernel)};
  subject.body = kernel.ptx();
  if (subject.body) subject.ptx = &*kernel.module->ptx;
  find_index_reads(kernel, subject);
  ignore_axes_of_thread_rank(subject);
  find_variables(kernel, subject);
  return subject;
}

}  // namespace ptxlab::load
