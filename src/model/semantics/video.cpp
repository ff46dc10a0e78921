// The video instructions, which work on the bytes and halves of 32-bit registers, and `cvt.pack`. Every part is widened
// to 64 bits first, so that nothing overflows before it is clamped or cut.
//
// On sm_90, the scalar forms with `.sat`, `.min`, `.max`, `.shr7` or `.shr15` do not give what the manual says. Those
// modifiers are left untaken, which makes the instruction unsupported.
#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

// A register with its selector, as in `r1.b0` or `r1.h32`.
struct Selection {
  ptx::Operand whole;
  int part_bits = 32;
  std::string parts;  // a digit for each, the highest first

  explicit Selection(const ptx::Operand& operand) : whole(operand) {
    size_t dot = operand.text.rfind('.');
    if (operand.kind != ptx::Operand::Kind::name || dot == std::string::npos || dot + 2 >= operand.text.size() ||
        !contains("bh", operand.text.substr(dot + 1, 1)))
      return;
    part_bits = operand.text[dot + 1] == 'b' ? 8 : 16;
    parts = operand.text.substr(dot + 2);
    whole.text.resize(dot);
    require(std::ranges::all_of(parts, is_digit));
  }

  // Of a selector that names at most one part.
  int first_bit() const {
    int first = parts.empty() ? 0 : (parts[0] - '0') * part_bits;
    require(parts.size() <= 1 && first < 32);
    return first;
  }
};

Term widened_part(Emitter& emitter, const ptx::Operand& operand, bool is_signed) {
  Selection source(operand);
  return resize(extract(emitter.read(source.whole, 32), source.first_bit(), source.part_bits), 64, is_signed);
}

Term clamped_to(Term value, int bits, bool is_signed) {
  uint64_t most = low_bits(is_signed ? bits - 1 : bits);
  return minimum(maximum(value, value.like(is_signed ? ~most : 0), true), value.like(most), true);
}

Term with_part(Term whole, Term part, int first, int bits) {
  return (whole & ~(low_bits(bits) << first)) | (resize(part, 32) & low_bits(bits)) << first;
}

// What the scalar and the SIMD forms share.
struct VideoOperation {
  std::string_view name;
  std::string_view test;
  bool is_signed = false;  // the result
  std::array<bool, 2> has_sign{};
  bool wraps = false;

  VideoOperation(Form& form, std::string_view operation) : name(operation) {
    size_t first = name == "vset" ? 0 : 1;
    is_signed = first == 1 && form.type(0).is_signed;
    has_sign = {form.type(first).is_signed, form.type(first + 1).is_signed};
    if (name == "vset") test = form.take_any({"eq", "ne", "lt", "le", "gt", "ge"});
    if (name.starts_with("vsh")) wraps = form.take_any({"wrap", "clamp"}) == "wrap";
  }

  Term operator()(Term a, Term b) const {
    if (name == "vadd") return a + b;
    if (name == "vsub") return a - b;
    if (name == "vmin") return minimum(a, b, true);
    if (name == "vmax") return maximum(a, b, true);
    if (name == "vabsdiff") return maximum(a, b, true) - minimum(a, b, true);
    if (name == "vavrg") return make(term::Op::shift_right_signed, a + b + resize(~top_bit(a + b), 64), a.like(1));
    if (name == "vset") return resize(compare_integers(test, a, b, true), 64);
    Term count = wraps ? b & 31 : minimum(b, b.like(32));
    return name == "vshl" ? a << count : make(term::Op::shift_right_signed, a, count);
  }
};

void scalar_video(Emitter& emitter, Form& form) {
  VideoOperation operation(form, form.opcode());
  Selection target(form[0]);
  Term result = resize(operation(widened_part(emitter, form[1], operation.has_sign[0]),
                                 widened_part(emitter, form[2], operation.has_sign[1])),
                       32);
  if (form.take("add"))
    result = result + emitter.read(form[3], 32);
  else if (!target.parts.empty())
    result = with_part(emitter.read(form[3], 32), result, target.first_bit(), target.part_bits);
  emitter.write(target.whole, result);
}

void video_product(Emitter& emitter, Form& form) {
  auto in = [&](size_t operand, bool is_signed) {
    bool is_negated = form[operand].text == "-";
    Term part = resize(widened_part(emitter, is_negated ? form[operand].parts[0] : form[operand], is_signed), 32);
    return is_negated ? -part : part;
  };
  Term product = in(1, form.type(1).is_signed) * in(2, form.type(2).is_signed);
  emitter.write(form[0], product + in(3, false) + (form.take("po") ? 1 : 0));
}

void simd_video(Emitter& emitter, Form& form, std::string_view name, int count) {
  VideoOperation operation(form, name);
  int bits = 32 / count;
  Selection target(form[0]);
  std::array sources = {Selection(form[1]), Selection(form[2])};
  // A selector may pick from either register.
  auto in = [&](int side, int place) {
    const std::string& parts = sources.at(side).parts;
    int part = parts.empty() ? side * count + place : required(parts, count - 1 - place) - '0';
    Term whole = emitter.read(required(sources, part / count).whole, 32);
    return resize(extract(whole, part % count * bits, bits), 64, operation.has_sign.at(side));
  };
  bool accumulates = form.take("add");
  bool saturates = form.take("sat");
  Term result = emitter.read(form[3], 32);
  for (int place = 0; place < count; ++place) {
    if (!target.parts.empty() && !contains(target.parts, std::to_string(place))) continue;
    Term part = operation(in(0, place), in(1, place));
    if (saturates) part = clamped_to(part, bits, operation.is_signed);
    result = accumulates ? result + resize(part, 32) : with_part(result, part, place * bits, bits);
  }
  emitter.write(target.whole, result);
}

void pack(Emitter& emitter, Form& form) {
  require(form.take("sat"));
  // Those are too narrow to be types of their own.
  std::string_view narrow = form.take_any({"u2", "s2", "u4", "s4"});
  int bits = narrow.empty() ? form.type().bits : narrow[1] - '0';
  bool is_signed = narrow.empty() ? form.type().is_signed : narrow[0] == 's';
  require(bits <= 16);
  auto in = [&](size_t operand) {
    return extract(clamped_to(emitter.read(form[operand], 32), bits, is_signed), 0, bits);
  };
  Term both = concatenate(in(1), in(2));
  emitter.write(form[0], bits == 16 ? both : concatenate(emitter.read(form[3], 32 - 2 * bits), both));
}

}  // namespace

bool lower_video(Emitter& emitter, Form& form) {
  std::string_view opcode = form.opcode();
  std::string_view stem = opcode.substr(0, opcode.size() - 1);
  if (opcode == "cvt" && form.take("pack"))
    pack(emitter, form);
  else if (opcode == "vmad")
    video_product(emitter, form);
  else if (one_of(opcode, {"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vset", "vshl", "vshr"}))
    scalar_video(emitter, form);
  else if (one_of(stem, {"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vset", "vavrg"}) &&
           (opcode.ends_with('2') || opcode.ends_with('4')))
    simd_video(emitter, form, stem, opcode.back() - '0');
  else
    return false;
  return true;
}

}  // namespace ptxlab::semantics
