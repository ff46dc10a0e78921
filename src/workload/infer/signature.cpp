#include "workload/infer/signature.hpp"

#include "base/error.hpp"
#include "workload/infer/index_axes.hpp"

namespace ptxlab::infer {

std::vector<Slot> slots_of(const KernelInterface& interface) {
  std::vector<Slot> slots;
  for (size_t index = 0; index < interface.parameters.size(); ++index) {
    const auto& parameter = interface.parameters[index];
    for (const auto& field : parameter.type.fields) {
      Slot slot{parameter.name + field.path, index, static_cast<uint32_t>(parameter.offset + field.offset), field};
      if (!field.is_pointer || field.count == 1) {
        slots.push_back(slot);
        continue;
      }
      for (uint32_t i = 0; i < field.count; ++i) {
        slots.push_back({sformat("{}.{}", slot.name, i), index, slot.offset + 8 * i, field});
        slots.back().field.count = 1;
      }
    }
  }
  return slots;
}

std::optional<size_t> slot_at(const KernelInterface& interface, const std::vector<Slot>& slots,
                              const ptx::Operand& address) {
  const auto& declared = interface.body->parameters;
  auto parameter =
      std::ranges::find(declared, address.parts.empty() ? "" : address.parts[0].text, &ptx::Variable::name);
  auto index = static_cast<size_t>(parameter - declared.begin());
  if (parameter == declared.end() || index >= interface.parameters.size()) return std::nullopt;
  uint64_t offset = interface.parameters[index].offset + static_cast<uint64_t>(address.value);
  for (size_t slot = 0; slot < slots.size(); ++slot)
    if (offset - slots[slot].offset < slots[slot].field.count * size_of(slots[slot].field.type)) return slot;
  return std::nullopt;
}

std::vector<MemoryOperand> memory_operands(const ptx::Instruction& instruction) {
  std::vector<MemoryOperand> found;
  if (instruction.opcode.starts_with("prefetch") || instruction.has_modifier("param")) return found;
  bool is_atomic = one_of(instruction.opcode, {"atom", "red", "mbarrier"});
  for (size_t position = 0; position < instruction.operands.size(); ++position)
    if (instruction.operands[position].kind == ptx::Operand::Kind::address)
      found.push_back({position, position > 0 || is_atomic, position == 0 || is_atomic});
  return found;
}

namespace {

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
                      scalar_named(base.substr(0, base.size() - 1)));
  auto scalar = scalar_named(base);
  if (!scalar || std::cmp_not_equal(size_of(*scalar), size)) return std::nullopt;
  return Layout{base, size, Layout::of(*scalar).fields};
}

// Eight bytes could be a pointer, and are taken for one until the PTX shows that nothing is reached through them.
Layout layout_from_size(uint32_t size, const ptx::Variable* declared) {
  auto scalar = declared && declared->dimensions.empty() ? scalar_named(declared->type) : std::nullopt;
  if (scalar && is_float(*scalar)) return Layout::of(*scalar);
  if (size == 8) return pointer_to("pointer", std::nullopt);
  if (size == 1 || size == 2 || size == 4) return Layout::of(integer_type(size, true));
  Layout layout{sformat("{} bytes", size), size};
  constexpr uint32_t largest_split = 256;
  uint32_t step = size % 8 == 0 && size <= largest_split ? 8 : size % 4 == 0 ? 4 : 1;
  for (uint32_t offset = 0; offset < size && step == 8; offset += step)
    layout.fields.push_back(
        {.path = sformat(".at{}", offset), .offset = offset, .type = Scalar::u64, .is_pointer = true});
  if (step != 8) layout.fields.push_back({.type = integer_type(step, true), .count = size / step});
  return layout;
}

void demote_false_pointers(const load::Kernel& kernel, std::vector<Parameter>& parameters) {
  KernelInterface interface{
      .function = kernel.function, .parameters = parameters, .ptx = &*kernel.module->ptx, .body = kernel.ptx()};
  auto slots = slots_of(interface);
  auto usage = find_usage(interface, slots);
  for (size_t index = 0; index < slots.size(); ++index) {
    auto& parameter = parameters[slots[index].parameter];
    if (parameter.is_typed || !slots[index].field.is_pointer || usage[index].has(read | written)) continue;
    auto& field = *std::ranges::find(parameter.type.fields, slots[index].field.offset, &Field::offset);
    field.is_pointer = false;
    field.type = Scalar::i64;
    if (parameter.type.size == 8) parameter.type.name = "i64";
  }
}

void find_variables(const load::Kernel& kernel, KernelInterface& interface) {
  const load::Module& module = *kernel.module;
  if (interface.body) interface.used_variables = load::ptx_variables_used(*interface.ptx, *interface.body);
  for (const char* section_name : {".nv.constant3", ".nv.global", ".nv.global.init"}) {
    uint32_t section = module.cubin.elf().find(section_name);
    for (uint32_t index : module.cubin.variables(section)) {
      const auto& symbol = module.cubin.symbols()[index];
      if (symbol.size == 0 || binary::is_unnamed_data(symbol.name) || symbol.name.starts_with("__cudart")) continue;
      const ptx::Variable* declared = interface.ptx ? interface.ptx->find_variable(symbol.name) : nullptr;
      std::string stable = binary::stable_symbol(symbol.name);
      ModuleVariable variable{binary::KernelName(symbol.name).demangled,
                              std::string(symbol.name),
                              Layout::of(Scalar::u8),
                              symbol.size,
                              contains(section_name, "constant"),
                              !declared || declared->initialiser.has_value()};
      if (module.debug && module.debug->variables.contains(stable)) {
        const Layout& type = module.debug->variables.at(stable).type;
        if (!type.fields.empty() && symbol.size % type.size == 0) variable.element = type;
      }
      if (!interface.body) interface.used_variables.push_back(variable.symbol);
      interface.variables.push_back(std::move(variable));
    }
  }
}

}  // namespace

std::vector<Parameter> parameters_of(const load::Kernel& kernel) {
  const auto& slots = kernel.function->parameters;
  const load::DebugFunction* debug = kernel.debug();
  const ptx::Function* ptx = kernel.ptx();
  Strings type_names = split_outside_brackets(kernel.name.parameters, ',', true);
  std::vector<Parameter> parameters;

  for (size_t index = 0; index < slots.size(); ++index) {
    Parameter parameter{sformat("arg{}", index), slots[index].offset};
    auto named =
        type_names.size() == slots.size() ? layout_from_name(type_names[index], slots[index].size) : std::nullopt;
    const load::DebugVariable* variable =
        debug && debug->parameters.size() == slots.size() ? &debug->parameters[index] : nullptr;
    if (variable && variable->type.size == slots[index].size) {
      bool is_unique = std::ranges::count(debug->parameters, variable->name, &load::DebugVariable::name) == 1;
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
  if (ptx && !std::ranges::all_of(parameters, &Parameter::is_typed)) demote_false_pointers(kernel, parameters);
  return parameters;
}

std::string signature_of(const load::Kernel& kernel) {
  std::string signature;
  for (const auto& parameter : parameters_of(kernel)) signature += parameter.type.shape() + ";";
  return signature;
}

KernelInterface interface_of(const load::Kernel& kernel, const std::string& label) {
  KernelInterface interface{label, kernel.module->origin, kernel.name, kernel.function, parameters_of(kernel)};
  interface.body = kernel.ptx();
  if (interface.body) interface.ptx = &*kernel.module->ptx;
  find_index_axes(kernel, interface);
  find_variables(kernel, interface);
  return interface;
}

}  // namespace ptxlab::infer
