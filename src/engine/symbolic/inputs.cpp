#include "engine/symbolic/inputs.hpp"

#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "code/binary/names.hpp"
#include "model/term/algebra.hpp"

namespace ptxlab::symbolic {
namespace {

using semantics::Space;

// Joins the pieces that cover some bytes. `piece_at` gives the bytes from an offset on, as many as it has.
template <class Piece>
Term gather(uint64_t offset, int bytes, Piece piece_at) {
  Term whole;
  for (int done = 0; done < bytes; done = whole.bits() / 8) {
    Term piece = piece_at(offset + done);
    piece = extract(piece, 0, std::min(piece.bits(), 8 * (bytes - done)));
    whole = whole ? concatenate(piece, whole) : piece;
  }
  return whole;
}

Term from_byte(Term value, uint64_t byte) {
  return extract(value, static_cast<int>(8 * byte), value.bits() - static_cast<int>(8 * byte));
}

}  // namespace

CellValue field_at(const Layout& element, Term offset, int cell_bytes) {
  const auto& fields = element.fields;
  auto within = term::remainder_of(offset, element.size);
  if (!within && std::ranges::all_of(fields, [&](const Field& field) { return field.type == fields[0].type; }))
    if (auto inside = term::remainder_of(offset, size_of(fields[0].type))) within = fields[0].offset + *inside;
  if (!within) return CellValue{integer_type(cell_bytes, false), offset};
  for (const auto& field : fields)
    if (uint64_t size = size_of(field.type); *within - field.offset < field.count * size)
      return CellValue{field.type, offset - offset.like((*within - field.offset) % size)};
  return {integer_type(cell_bytes, false), offset};
}

bool is_fixed(const std::string& expression) {
  try {
    evaluate(expression, {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_stated(const Argument& argument) {
  return argument.kind == Argument::Kind::scalar && argument.is_given &&
         (!argument.is_size || is_fixed(argument.value));
}

SymbolicInputs::SymbolicInputs(const Plan& plan, const std::vector<Condition>& conditions, std::optional<int64_t> n,
                               double seconds, term::Graph::Form form)
    : graph_(form),
      plan_(plan),

      conditions_(conditions),
      nominal_(variables_at(plan, n.value_or(1))),
      is_for_one_size_(n.has_value()),
      seconds_(seconds) {
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const Argument& argument = plan.arguments[index];
    bool is_scalar = argument.kind == Argument::Kind::scalar;
    bool is_known = is_scalar && (n ? !argument.is_free : is_stated(argument));
    if (!n && is_scalar && argument.is_given && !is_fixed(argument.value) && (is_known || argument.value != "n"))
      throw GiveUp(argument.name + " is given in terms of n");
    scalars_.push_back(is_scalar ? make_scalar(index, is_known ? &nominal_ : nullptr) : Term());
    if (argument.is_private && argument.kind == Argument::Kind::buffer) throw GiveUp(argument.name + " is scratch");
    if (is_scalar || argument.is_private) continue;
    Array array{argument.name, argument.name, Space::global, std::nullopt, index};
    for (const auto& field : argument.element.fields)
      array.cell_bytes = std::min(array.cell_bytes, size_of(field.type));
    arguments_[index] = &add_array(std::move(array));
  }
  for (size_t kernel : {0, 1}) add_objects(kernel);
}

Term SymbolicInputs::make_scalar(size_t index, const Variables* values) {
  const Argument& argument = plan_.arguments[index];
  Scalar type = argument.element.fields[0].type;
  int bits = 8 * size_of(type);
  if (values) return graph_.constant(bits, encode(type, evaluate(argument.value, *values)));
  uint64_t highest = type == Scalar::boolean ? 1 : argument.is_size ? largest_size : UINT64_MAX;
  return graph_.variable(argument.name, bits, {0, highest});
}

// The address lies where the interpreter's would, so that a test of its space comes out the same.
Array& SymbolicInputs::add_array(Array array) {
  constexpr uint64_t near_step = (uint64_t{1} << 30) / alignment;
  auto first = static_cast<uint64_t>(array.space) * near_step;
  Term atom = array.space == Space::global
                  ? graph_.variable("&" + array.name, 64, {4 * near_step, uint64_t{1} << 39})
                  : graph_.variable("&" + array.name, 32, {first + near_step / 4, first + near_step / 2});
  array.base = resize(atom, 64) * alignment;
  return *(bases_[atom] = &arrays_.emplace_back(std::move(array)));
}

void SymbolicInputs::add_objects(size_t kernel) {
  const KernelPlan& shape = plan_.kernels[kernel];
  for (const auto& object : program(kernel).objects) {
    auto& own = objects_.at(kernel);
    auto binding = std::ranges::find(shape.bindings, object.symbol, &Binding::variable);
    bool is_shared = binding != shape.bindings.end() && arguments_.contains(binding->argument);
    Array& array = is_shared ? *arguments_[binding->argument]
                             : add_array({sformat("{}/{}", kernel, own.size()), binary::unqualified_name(object.symbol),
                                          object.space, std::nullopt, std::nullopt, own.empty()});
    own.push_back(&array);
    array.skew = object.skew;
    array.size = std::min(array.size.value_or(UINT64_MAX), object.size);
    if (object.space == Space::shared && object.size == 0)
      array.size = static_cast<uint64_t>(evaluate(shape.shared, nominal_));
    if (object.holds_addresses) throw GiveUp("a variable starts out holding an address");
    bool keeps_initial =
        !is_shared || (plan_.arguments[binding->argument].fill == FillKind::initial && !object.initial.empty());
    if (object.space == Space::shared || object.space == Space::local || !keeps_initial) continue;
    array.initial.at(kernel) = &object.initial;
    const auto& others = program(1 - kernel).objects;
    if (std::ranges::find(others, object.symbol, &semantics::Object::symbol) == others.end() &&
        !array.initial.at(1 - kernel))
      array.initial.at(1 - kernel) = &object.initial;
  }
}

Array* SymbolicInputs::array_at(Term atom) {
  auto found = bases_.find(atom.is(Op::zero_extend) ? atom[0] : atom);
  return found == bases_.end() ? nullptr : found->second;
}

Term SymbolicInputs::input(size_t argument, Term offset, int bytes) {
  if (scalars_[argument]) return scalars_[argument];
  const Array& array = *arguments_.at(argument);
  return gather(0, bytes, [&](uint64_t at) { return initial(array, 0, 0, offset + at); });
}

Term SymbolicInputs::parameter(size_t kernel, uint64_t offset, int bytes) {
  return gather(offset, bytes, [&](uint64_t at) {
    for (const auto& binding : plan_.kernels[kernel].bindings) {
      const Argument& argument = plan_.arguments[binding.argument];
      bool is_array = argument.kind == Argument::Kind::array;
      uint64_t inside = at - binding.offset;
      if (!binding.variable.empty() || inside >= (is_array ? bytes_of(argument, nominal_) : size_of(binding.type)))
        continue;
      if (argument.fill == FillKind::null) return graph_.constant(8, 0);
      if (argument.kind == Argument::Kind::buffer) return from_byte(arguments_[binding.argument]->base, inside);
      uint64_t step = argument.element.size;
      if (is_array)
        return from_byte(input(binding.argument, graph_.constant(64, inside - inside % step), static_cast<int>(step)),
                         inside % step);
      Scalar type = argument.element.fields[0].type;
      Term value = scalars_[binding.argument];
      if (type != binding.type && (is_float(type) || is_float(binding.type) || binding.type == Scalar::boolean))
        throw GiveUp(sformat("the kernels take {} as different types", argument.name));
      if (binding.divisor != 1) value = make(Op::divide, value, value.like(binding.divisor));
      return from_byte(resize(value, 8 * size_of(binding.type), is_signed(type)), inside);
    }
    return graph_.variable(sformat("padding {}/{}", kernel, at), 8);
  });
}

Term SymbolicInputs::initial(const Array& array, size_t kernel, uint64_t owner, Term offset) {
  int bits = 8 * array.cell_bytes;
  const std::string* content = array.initial.at(kernel);
  if (!content && array.argument) return graph_.read(array.name, bits, offset);
  if (!content) return graph_.read(sformat("{} of {}", array.name, owner), bits, offset, 1);
  auto cell = [&](uint64_t at) {
    if (array.is_parameters && at < *array.size) return parameter(kernel, at, array.cell_bytes);
    uint64_t value = 0;
    if (at < content->size())
      std::memcpy(&value, content->data() + at, std::min<uint64_t>(array.cell_bytes, content->size() - at));
    return graph_.constant(bits, value);
  };
  if (offset.is_constant()) return cell(offset->value);
  constexpr uint64_t most_cells = 4096;
  uint64_t end = array.is_parameters ? *array.size : content->size();
  if (end / array.cell_bytes > most_cells)
    throw TooLarge(sformat("the table {} is too large to look up by an unknown index", array.label));
  Term value = graph_.constant(bits, 0);
  for (uint64_t at = 0; at < end; at += array.cell_bytes) value = select(equal(offset, at), cell(at), value);
  return value;
}

Term SymbolicInputs::undefined(int bits, uint32_t generation) {
  return graph_.variable(sformat("undefined {}", ++undefined_count_), bits, {}, std::max(generation, 1U));
}

void SymbolicInputs::require_cells(Array& array, int bytes) {
  if (bytes >= array.cell_bytes) return;
  array.cell_bytes = bytes;
  throw Restart();
}

void SymbolicInputs::require_any_contents(Array& array, size_t kernel) {
  if (array.space != Space::global || (!array.initial[0] && !array.initial[1])) return;
  auto differ = [](const std::string* first, const std::string* second) {
    return first && second && *first != *second;
  };
  if (differ(array.initial[0], array.initial[1])) throw GiveUp(array.label + " starts with other values in each");
  const std::string* initial = std::exchange(array.initial, {}).at(kernel);
  // Statics of one name that start alike and change alike stay alike.
  const auto& bindings = plan_.kernels[kernel].bindings;
  const auto& own = objects_.at(kernel);
  auto binding = std::ranges::find(
      bindings, program(kernel).objects.at(std::ranges::find(own, &array) - own.begin()).symbol, &Binding::variable);
  for (Array*& twin : objects_.at(1 - kernel)) {
    if (array.argument || binding == bindings.end() || twin->argument || twin->space != Space::global ||
        twin->size != array.size || !twin->initial.at(1 - kernel) || differ(initial, twin->initial.at(1 - kernel)) ||
        twin->label != array.label)
      continue;
    twin = &array;
    array.argument = binding->argument;
  }
  throw Restart();
}

std::vector<size_t> SymbolicInputs::initialised_variables() const {
  std::vector<size_t> found;
  for (size_t kernel : {0, 1})
    for (const Binding& binding : plan_.kernels[kernel].bindings)
      for (size_t index = 0; index < objects_.at(kernel).size(); ++index)
        if (program(kernel).objects[index].symbol == binding.variable &&
            objects_.at(kernel)[index]->initial.at(kernel) && std::ranges::count(found, binding.argument) == 0)
          found.push_back(binding.argument);
  return found;
}

Term SymbolicInputs::stated_bytes(const Array& array) {
  const Argument& argument = plan_.arguments.at(*array.argument);
  if (!argument.count_is_given) return {};
  if (is_for_one_size_ || is_fixed(argument.count)) return graph_.constant(64, bytes_of(argument, nominal_));
  auto bytes_at = [&](int64_t n) { return bytes_of(argument, variables_at(plan_, n)); };
  uint64_t step = bytes_at(1025) - bytes_at(1024);
  auto is_size = [](const Argument& each) { return each.is_size && each.value == "n"; };
  if (std::ranges::count_if(plan_.arguments, is_size) != 1 ||
      bytes_at(100003) != bytes_at(1024) + step * (100003 - 1024))
    return {};
  Term n = scalars_[std::ranges::find_if(plan_.arguments, is_size) - plan_.arguments.begin()];
  return resize(n, 64) * step + (bytes_at(1024) - 1024 * step);
}

Term SymbolicInputs::instance_of(const Condition& condition, uint64_t element_size, Term element_start) {
  term::TermMap<Term> made;
  for (const auto& reference : condition.references) {
    if (!scalars_[reference.argument] && !arguments_.contains(reference.argument)) return graph_.truth(true);
    uint64_t size = plan_.arguments[reference.argument].element.size;
    Term start = !reference.is_each     ? graph_.constant(64, 0)
                 : size == element_size ? element_start
                                        : make(Op::divide, element_start, element_start.like(element_size)) * size;
    made[reference.variable] = input(reference.argument, start + reference.offset, size_of(reference.type));
  }
  for (Term part : term::parts_of({condition.truth}))
    if (!part.is(Op::variable)) made[part] = graph_.make(*part, {made[part[0]], made[part[1]], made[part[2]]});
  return made[condition.truth];
}

Terms SymbolicInputs::facts_about(const Terms& terms) {
  Terms facts;
  Terms parts = parts_of(terms);
  for (Term part : parts) {
    auto argument = part.is(Op::read) && part.bits() == 8
                        ? std::ranges::find(plan_.arguments, graph_.name_of(part), &Argument::name)
                        : plan_.arguments.end();
    if (argument != plan_.arguments.end() && field_at(argument->element, part[0], 1).type == Scalar::boolean)
      facts.push_back(less(part, 2));
  }
  for (const Condition& condition : conditions_) {
    if (!condition.is_for_each()) facts.push_back(instance_of(condition, 1, {}));
    for (Term part : parts) {
      auto reference = std::ranges::find_if(condition.references, [&](const Condition::Reference& each) {
        return each.is_each && part.is(Op::read) && graph_.name_of(part) == plan_.arguments[each.argument].name;
      });
      if (reference == condition.references.end()) continue;
      uint64_t size = plan_.arguments[reference->argument].element.size;
      auto within = term::remainder_of(part[0], size);
      Term start = part[0] - (within ? part[0].like(*within) : make(Op::remainder, part[0], part[0].like(size)));
      if (Term fact = instance_of(condition, size, start); std::ranges::count(facts, fact) == 0) facts.push_back(fact);
    }
  }
  return facts;
}

void SymbolicInputs::count_steps(uint64_t steps) {
  constexpr uint64_t most_steps = 12'000'000;
  constexpr size_t most_terms = 2'000'000;
  steps_ += steps;
  if (steps_ > most_steps || graph_.size() > most_terms)
    throw TooLarge("the launch is too large to follow step by step");
  if (watch_.seconds() > seconds_) throw GiveUp("the time ran out");
}

}  // namespace ptxlab::symbolic
