#include "semantics/form.hpp"

namespace ptxlab::semantics {

Type Type::named(std::string_view name) {
  using term::Format;
  Type type{name, ptx::type_bits(name), name.ends_with("x2") ? 2 : 1, name.starts_with('s')};
  if (name.starts_with("bf16"))
    type.format = Format::bf16;
  else if (name.starts_with('f') || name == "tf32")
    type.format = type.element_bits() == 16 ? Format::f16 : type.element_bits() == 32 ? Format::f32 : Format::f64;
  return type;
}

Form::Form(const ptx::Instruction& instruction) : instruction_(instruction) {
  for (const auto& modifier : instruction.modifiers) {
    if (ptx::type_bits(modifier) > 0 && ptx::type_bits(modifier) <= 64)
      types_.push_back(Type::named(modifier));
    else
      left_.emplace_back(modifier);
  }
}

std::string_view Form::take_any(std::initializer_list<std::string_view> modifiers) {
  auto found = std::ranges::find_first_of(left_, modifiers);
  if (found == left_.end()) return {};
  std::string_view taken = *found;
  left_.erase(found);
  return taken;
}

std::string_view Form::take_starting(std::string_view prefix) {
  auto found = std::ranges::find_if(left_, [&](std::string_view modifier) { return modifier.starts_with(prefix); });
  return found == left_.end() ? std::string_view() : take_any({*found});
}

std::optional<term::Rounding> Form::take_rounding(std::string_view suffix) {
  using enum term::Rounding;
  for (auto [name, mode] : {std::pair{"rn", nearest}, {"rz", zero}, {"rm", down}, {"rp", up}})
    if (take(name + std::string(suffix))) return mode;
  return std::nullopt;
}

Space Form::take_space() {
  std::string_view name = take_any({"global", "shared", "shared::cta", "local", "const"});
  if (name.empty()) {
    // A function's parameters are local and a kernel's are constant; the address tells which.
    take_any({"param", "param::entry", "param::func"});
    return Space::generic;
  }
  return name == "global"  ? Space::global
         : name == "local" ? Space::local
         : name == "const" ? Space::constant
                           : Space::shared;
}

}  // namespace ptxlab::semantics
