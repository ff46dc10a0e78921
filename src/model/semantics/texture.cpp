// `tex`, `suld` and `sust`.
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;

// The object, the layer, and a coordinate for each axis.
Terms place_in_texture(Emitter& emitter, Form& form, const ptx::Operand& operand) {
  std::string_view shape = form.take_any({"1d", "2d", "3d", "a1d", "a2d"});
  require(!shape.empty() && operand.parts.size() == 2);
  const auto& given = operand.parts[1].parts.empty() ? std::vector{operand.parts[1]} : operand.parts[1].parts;
  size_t layers = shape.starts_with('a') ? 1 : 0;
  Terms place = {emitter.read(operand.parts[0], 64), layers == 1 ? emitter.read(given[0], 32) : Term()};
  for (size_t axis = 0; std::cmp_less(axis, shape[layers] - '0'); ++axis)
    place.push_back(emitter.read(required(given, layers + axis), 32));
  return place;
}

bool is_used_elsewhere(const Emitter& emitter, const Form& form, const std::string& name) {
  bool is_used = false;
  for (const ptx::Instruction& line : emitter.function().body)
    for (const ptx::Operand& operand : line.operands)
      operand.each_name([&](const std::string& each) { is_used |= each == name && &line != &form.instruction(); });
  return is_used;
}

// ptxas fetches only the channels that are used, so the kernel may write the others.
void sample(Emitter& emitter, Form& form) {
  form.take("base");
  require(form.take("v4") && form.operand_count() == 2 && form.type(0).bits == 32 && form[0].parts.size() == 4);
  Terms place = place_in_texture(emitter, form, form[1]);
  Step step{.kind = Kind::texel, .space = Space::global, .synchrony = {.is_noncoherent = true}};
  step.primitive.format = form.type(1).format;
  for (; step.target < 4; ++step.target)
    if (const ptx::Operand& result = form[0].parts[step.target]; is_used_elsewhere(emitter, form, result.text))
      emitter.write(result, emitter.effect(step, place, 32));
}

void access_surface(Emitter& emitter, Form& form) {
  bool loads = form.opcode() == "suld";
  require(form.take("b"));
  form.take_any({"ca", "cg", "cs", "cv", "wb", "wt"});
  form.take_any({"v2", "v4"});
  const ptx::Operand& data = form[loads ? 0 : 1];
  const auto& registers = data.parts.empty() ? std::vector{data} : data.parts;
  int bits = form.type().bits;
  auto bytes = static_cast<uint8_t>(bits / 8 * registers.size());
  Step find{
      .kind = Kind::surface_address, .is_strict = form.take_any({"trap", "clamp", "zero"}) == "trap", .target = bytes};
  Term address = emitter.effect(find, place_in_texture(emitter, form, form[loads ? 1 : 0]), 64);
  Step access{.kind = loads ? Kind::load : Kind::store,
              .space = Space::global,
              .bytes = static_cast<uint8_t>(bits / 8),
              .alignment = bytes};
  for (const ptx::Operand& part : registers) {
    if (loads)
      emitter.write(part, emitter.effect(access, {address}, bits));
    else
      emitter.effect(access, {address, emitter.read(part, bits)});
    access.offset += access.bytes;
    access.alignment = 0;
  }
}

}  // namespace

bool lower_texture(Emitter& emitter, Form& form) {
  if (form.opcode() == "tex")
    sample(emitter, form);
  else if (one_of(form.opcode(), {"suld", "sust"}))
    access_surface(emitter, form);
  else
    return false;
  return true;
}

}  // namespace ptxlab::semantics
