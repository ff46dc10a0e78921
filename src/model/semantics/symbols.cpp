#include "model/semantics/symbols.hpp"

#include <bit>

#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::semantics {
namespace {

using OperandKind = ptx::Operand::Kind;

template <class T>
T valid(const std::optional<T>& parsed) {
  require(parsed.has_value());
  return *parsed;
}

uint64_t alignment_of(const ptx::Variable& variable) {
  // After `.ptr`, the alignment is that of what the parameter points to.
  for (const auto& qualifier : variable.qualifiers) {
    if (qualifier == "ptr") break;
    if (qualifier.starts_with("align ")) return std::max<int64_t>(parse_integer(qualifier.substr(6)).value_or(1), 1);
  }
  return std::max(ptx::type_bits(variable.type) / 8, 1);
}

Space space_of(const ptx::Variable& variable) {
  require(one_of(variable.space, {"global", "shared", "local", "const"}) && ptx::type_bits(variable.type) >= 8);
  return variable.space == "global"   ? Space::global
         : variable.space == "shared" ? Space::shared
         : variable.space == "local"  ? Space::local
                                      : Space::constant;
}

bool is_among(const ptx::Variable& variable, const std::vector<ptx::Variable>& list) {
  return std::ranges::any_of(list, [&](const ptx::Variable& member) { return &member == &variable; });
}

}  // namespace

uint64_t literal_bits(const ptx::Operand& operand, int bits) {
  if (operand.kind == OperandKind::integer)
    return bits == 1 ? (operand.value != 0 ? 1 : 0) : static_cast<uint64_t>(operand.value) & low_bits(bits);
  require(bits == 32 || bits == 64);
  Format wanted = bits == 32 ? Format::f32 : Format::f64;
  if (operand.kind == OperandKind::expression && operand.text == "-" && operand.parts.size() == 1 &&
      operand.parts[0].kind == OperandKind::real)
    return literal_bits(operand.parts[0], bits) ^ sign_bit(wanted);
  require(operand.kind == OperandKind::real);
  std::string text = ptxlab::lower(operand.text);
  if (!text.starts_with("0f") && !text.starts_with("0d")) return from_double(wanted, valid(parse_real(text)));
  Format given = text[1] == 'f' ? Format::f32 : Format::f64;
  uint64_t encoding = valid(parse_integer("0x" + text.substr(2)));
  return given == wanted ? encoding : from_double(wanted, to_double(given, encoding));
}

Symbols::Symbols(Program& program, const ptx::Function& kernel, std::span<const uint32_t> parameter_offsets)
    : program_(program) {
  program.slot_bits.assign(slots::first_free, 32);
  routine_of(kernel);
  add_object("the parameters", Space::constant, 0);
  Object& parameters = program.objects[0];
  for (const auto& parameter : kernel.parameters) {
    parameters.size = round_up(parameters.size, alignment_of(parameter));
    if (alignment_of(parameter) > 16 && parameter_offsets.size() == kernel.parameters.size())
      parameters.size = parameter_offsets[&parameter - kernel.parameters.data()];
    places_[&parameter] = {parameters.address, parameters.size};
    parameters.size += static_cast<uint64_t>(parameter.size());
  }
}

Slot Symbols::fresh(int bits) {
  program_.slot_bits.push_back(static_cast<uint8_t>(bits));
  return static_cast<Slot>(program_.slot_bits.size() - 1);
}

Slot Symbols::constant(int bits, uint64_t value) {
  Slot& slot = constants_[{bits, value}];
  if (slot == slots::none) program_.constants.push_back({slot = fresh(bits), value});
  return slot;
}

Slot Symbols::parameter(uint64_t offset, int bits) {
  require(offset < program_.objects[0].size && offset + bits / 8 <= program_.objects[0].size);
  Slot& slot = parameters_[{bits, offset}];
  if (slot == slots::none) program_.parameters.push_back({slot = fresh(bits), static_cast<uint32_t>(offset)});
  return slot;
}

Slot Symbols::own(size_t routine, const std::string& name, int bits) {
  Slot& slot = own_[{routine, name}];
  if (slot == slots::none) program_.routines[routine].own_slots.push_back(slot = fresh(bits));
  return slot;
}

std::optional<Slot> Symbols::find_register(size_t routine, const std::string& name) {
  // Each part of a vector register is a register of its own.
  const ptx::Variable* variable = functions_[routine]->find(name.substr(0, name.find('.')));
  if (!variable || variable->space != "reg") return std::nullopt;
  int bits = ptx::type_bits(variable->type);
  bool is_vector = variable->size() * 8 > bits;
  require(bits > 0 && bits <= 64 && is_vector == contains(name, ".") &&
          (!is_vector || contains("xyzw", name.substr(name.size() - 1))));
  return own(routine, name, bits);
}

std::optional<Symbols::Place> Symbols::find_variable(size_t routine, const std::string& name) {
  if (const ptx::Variable* variable = functions_[routine]->find(name)) {
    if (!places_.contains(variable)) places_[variable] = function_variable(routine, *variable);
    return places_[variable];
  }
  const ptx::Variable* variable = program_.module->find_variable(name);
  if (!variable) return std::nullopt;
  size_t object = module_object(*variable);
  return Place{program_.objects[object].address};
}

Symbols::Place Symbols::function_variable(size_t routine, const ptx::Variable& variable) {
  const ptx::Function& function = *functions_[routine];
  // A function works on its parameters where its caller put them.
  if (is_among(variable, function.parameters) || is_among(variable, function.results))
    return {own(routine, "&" + variable.name, 64)};
  if (variable.space != "param") {
    size_t object = module_object(variable);
    if (variable.space == "local") program_.routines[routine].own_objects.push_back(object);
    return {program_.objects[object].address};
  }
  if (!argument_areas_.contains(routine)) {
    argument_areas_[routine] = add_object("the arguments of a call", Space::local, 0);
    program_.routines[routine].own_objects.push_back(argument_areas_[routine]);
  }
  Object& area = program_.objects[argument_areas_[routine]];
  uint64_t offset = area.size;
  area.size += round_up(static_cast<uint64_t>(variable.size()), 16);
  return {area.address, offset};
}

size_t Symbols::add_object(const std::string& symbol, Space space, uint64_t size) {
  require(program_.objects.size() < most_objects &&
          size <= uint64_t{1} << ((space == Space::global ? far_shift : near_shift) - 1));
  program_.objects.push_back({.symbol = symbol, .space = space, .size = size, .address = fresh(64)});
  return program_.objects.size() - 1;
}

size_t Symbols::module_object(const ptx::Variable& variable) {
  if (auto known = module_objects_.find(&variable); known != module_objects_.end()) return known->second;
  Space space = space_of(variable);
  // Every array of dynamic shared memory starts at the same place.
  if (space == Space::shared && variable.size() == 0) {
    if (!dynamic_shared_) dynamic_shared_ = add_object(variable.name, space, 0);
    return *dynamic_shared_;
  }
  require(!has(variable.qualifiers, "extern"));
  size_t object = module_objects_[&variable] = add_object(variable.name, space, static_cast<uint64_t>(variable.size()));
  if (!variable.initialiser) return object;
  try {
    append_initialiser(object, variable, *variable.initialiser, 0);
  } catch (const Unsupported&) {
    module_objects_.erase(&variable);
    throw;
  }
  Object& made = program_.objects[object];
  made.size = std::max<uint64_t>(made.size, made.initial.size());
  return object;
}

void Symbols::append_initialiser(size_t object, const ptx::Variable& variable, const ptx::Operand& value,
                                 size_t depth) {
  int bits = ptx::type_bits(variable.type);
  if (value.kind != OperandKind::vector) {
    require(bits <= 64 && (value.kind != OperandKind::integer || !variable.type.starts_with('f') || value.value == 0));
    uint64_t number = initial_value(object, value, bits);
    program_.objects[object].initial.append(reinterpret_cast<const char*>(&number), bits / 8);
    return;
  }
  // An inner list that stops short would need padding.
  require(depth == 0 || depth >= variable.dimensions.size() || std::ssize(value.parts) == variable.dimensions[depth]);
  for (const auto& part : value.parts) append_initialiser(object, variable, part, depth + 1);
}

uint64_t Symbols::initial_value(size_t object, const ptx::Operand& value, int bits) {
  if (value.kind == OperandKind::expression && value.text == "+")
    return initial_value(object, value.parts[0], 64) + initial_value(object, value.parts[1], 64);
  if (value.kind == OperandKind::call) {
    require(value.parts.size() == 1);
    uint64_t whole = initial_value(object, value.parts[0], 64);
    if (value.text == "generic") return whole;
    // 0xFF00(x) is a byte of x.
    uint64_t mask = valid(parse_integer(ptxlab::lower(value.text)));
    return (whole & mask) >> (std::countr_zero(mask) & 63);
  }
  if (value.kind != OperandKind::name) return literal_bits(value, bits);
  if (const ptx::Function* function = program_.module->find_function(value.text)) return address_of_function(*function);
  const ptx::Variable* variable = program_.module->find_variable(value.text);
  require(variable != nullptr);
  size_t target = module_object(*variable);
  program_.objects[object].holds_addresses = true;
  return address_of(program_.objects[target].space, target);
}

// ptxas packs the kernel's variables, then the module's, then its callees', each in the order of declaration and with
// only the alignment that it declares. Dynamic memory follows, on 16 bytes or more.
void Symbols::lay_out_shared_memory() {
  constexpr uint64_t widest_access = 32;
  std::vector<const ptx::Variable*> variables;
  variables.reserve(program_.module->variables.size());
  for (const auto& [name, variable] : program_.module->variables) variables.push_back(&variable);
  std::ranges::sort(variables, {}, &ptx::Variable::position);
  for (size_t routine = 0, own = 0; routine < functions_.size(); ++routine)
    for (const ptx::Variable& variable : functions_[routine]->variables)
      variables.insert(routine == 0 ? variables.begin() + static_cast<ptrdiff_t>(own++) : variables.end(), &variable);
  std::ranges::stable_partition(variables, [](const ptx::Variable* variable) { return variable->size() > 0; });
  // Swizzles and matrix descriptors take more of an address's bits. The GPU keeps the first kilobyte for itself.
  bool needs_offsets = program_.has(Step::Kind::matrix_address) || program_.has(Step::Kind::bulk_load) ||
                       program_.has(Step::Kind::bulk_store);
  uint64_t end = 1024;
  for (const ptx::Variable* variable : variables) {
    if (variable->space != "shared" || !module_objects_.contains(variable)) continue;
    Object& object = program_.objects[module_objects_[variable]];
    end = round_up(end, alignment_of(*variable));
    object.skew = needs_offsets ? end : end % widest_access;
    end += object.size;
  }
}

Slot Symbols::reserved_shared() {
  if (!reserved_shared_) reserved_shared_ = add_object("reserved memory", Space::shared, 1024);
  return program_.objects[*reserved_shared_].address;
}

Slot Symbols::grid_workspace() {
  if (!program_.grid_workspace) program_.grid_workspace = add_object("the barrier of the grid", Space::global, 8);
  return program_.objects[*program_.grid_workspace].address;
}

size_t Symbols::routine_of(const ptx::Function& function) {
  auto found = std::ranges::find(functions_, &function);
  if (found != functions_.end()) return found - functions_.begin();
  functions_.push_back(&function);
  program_.routines.emplace_back();
  return functions_.size() - 1;
}

uint64_t Symbols::address_of_function(const ptx::Function& function) const {
  return 16 * static_cast<uint64_t>(&function - program_.module->functions.data() + 1);
}

}  // namespace ptxlab::semantics
