// The tensor core instructions, in which each lane holds a few elements of a matrix. Lanes come in groups of four: a
// group shares a row, and each of its lanes has one register's worth of that row.
#include <cmath>

#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;
using term::Op;

class Fragments {
 public:
  Fragments(Emitter& emitter, Form& form)
      : emitter_(emitter), group_(emitter.lane() >> 2), member_(emitter.lane() & 3) {
    require(form.take("sync") && form.take("aligned"));
    emitter.effect({.kind = Kind::warp_sync}, {emitter.number(32, UINT32_MAX)});
  }

  Term group() const { return group_; }
  Term member() const { return member_; }

  Term from_lane(Term value, Term lane) {
    Term& known = fetched_[{value, lane}];
    if (!known) known = emitter_.effect({.kind = Kind::exchange}, {value, lane}, value.bits());
    return known;
  }

 private:
  Emitter& emitter_;
  Term group_;
  Term member_;
  std::map<std::pair<Term, Term>, Term> fetched_;
};

// Each of the first 8, 16 or 32 lanes gives the address of one row of eight 16-bit elements.
void move_rows(Emitter& emitter, Form& form) {
  bool loads = form.opcode() == "ldmatrix";
  Fragments lanes(emitter, form);
  require(form.take("m8n8") && form.type().bits == 16 && !form.take_any({"x1", "x2", "x4"}).empty());
  bool transposes = form.take("trans");
  Step step{.kind = loads ? Kind::load : Kind::store,
            .space = form.take_space(),
            .bytes = static_cast<uint8_t>(transposes ? 2 : 4)};
  step.alignment = step.bytes;
  const auto& registers = form[loads ? 0 : 1].parts;
  require(!registers.empty());
  Term own_row = emitter.address(form[loads ? 1 : 0]);
  emitter.effect({.kind = Kind::aligned_row}, {equal(own_row & 15, 0) | ~less(emitter.lane(), 8 * registers.size())});
  for (size_t matrix = 0; matrix < registers.size(); ++matrix) {
    Term loaded;
    for (int half = 0; half < (transposes ? 2 : 1); ++half) {
      Term row = lanes.from_lane(own_row, (transposes ? lanes.member() * 2 + half : lanes.group()) + 8 * matrix);
      Term address = row + resize(transposes ? lanes.group() * 2 : lanes.member() * 4, 64);
      if (!loads) {
        emitter.effect(step, {address, extract(emitter.read(registers[matrix], 32), 16 * half, 8 * step.bytes)});
        continue;
      }
      Term part = emitter.effect(step, {address}, 8 * step.bytes);
      loaded = loaded ? concatenate(part, loaded) : part;
    }
    if (loads) emitter.write(registers[matrix], loaded);
  }
}

struct Factors {
  Terms a;
  Terms b;
};

// The manual leaves the rounding open. The guess is what Hopper does: it lines up the products and the addend on the
// largest exponent, keeps 25 bits below that, and cuts the sum. If no card could lose a bit, the result is exact.
Term float_product(const Factors& factors, Format input, Term addend, Format from, Format to) {
  FloatMode wide{{Format::f64}};
  FloatMode cutting{{Format::f64, Rounding::zero}};
  Term zero = wide.number(addend, 0);
  auto power_of = [&](Term value, Format format) {
    Term smallest = wide.number(zero, std::ldexp(1, 2 - (1 << (exponent_bits(format) - 1))));
    return select(wide.equal(value, zero), zero, maximum(value & infinity(Format::f64), smallest));
  };
  Terms parts = {term::FloatOps{from}.convert(addend, Format::f64)};
  Term largest = maximum(power_of(parts[0], from), wide.number(zero, 0x1p-133));
  Term plain = parts[0];
  for (size_t k = 0; k < factors.a.size(); ++k) {
    Term a = term::FloatOps{input}.convert(factors.a[k], Format::f64);
    Term b = term::FloatOps{input}.convert(factors.b[k], Format::f64);
    parts.push_back(wide.multiply(a, b));
    plain = wide.add(plain, parts.back());
    largest = maximum(largest, wide.multiply(power_of(a, input), power_of(b, input)));
  }
  Term scale = wide.rounded(Op::float_divide, wide.number(zero, 0x1p25), largest);
  Term total = zero;
  Term lost = zero;
  for (Term part : parts) {
    Term scaled = wide.multiply(part, scale);
    total = wide.add(total, cutting.rounded(Op::float_round, scaled));
    // Older cards keep fewer bits, and add a few products at a time.
    Term coarse = wide.multiply(scaled, wide.number(zero, std::ldexp(1, fraction_bits(to) - 25 - 7)));
    lost = lost | resize(~wide.equal(coarse, cutting.rounded(Op::float_round, coarse)), 64);
  }
  Term is_finite = wide.less(wide.absolute(plain), wide.number(zero, HUGE_VAL));
  Term sum = select(is_finite, wide.rounded(Op::float_divide, total, scale), plain);
  Term result = (to == Format::f32 ? cutting : wide).convert(sum, to);
  Term is_exact = is_finite & equal(lost, 0) & wide.equal(term::FloatOps{to}.convert(result, Format::f64), sum);
  return select(is_exact, result,
                approximate(unspecified_as(Unspecified::matrix_product, factors.a.size()), to, result,
                            cutting.convert(largest, to)));
}

Term product(Form& form, Factors factors, Term addend, bool saturates) {
  const Type& input = form.type(1);
  if (input.format == Format::f64) {
    for (size_t k = 0; k < factors.a.size(); ++k)
      addend = term::FloatOps{Format::f64}.rounded(Op::float_fma, factors.a[k], factors.b[k], addend);
    return addend;
  }
  if (input.name == "tf32")
    for (Terms* side : {&factors.a, &factors.b})
      for (Term& factor : *side) factor = factor & ~low_bits(13);
  if (input.is_float()) return float_product(factors, input.format, addend, form.type(3).format, form.type(0).format);
  Term total = resize(addend, 64, true);
  for (size_t k = 0; k < factors.a.size(); ++k)
    total = total + resize(factors.a[k], 64, input.is_signed) * resize(factors.b[k], 64, form.type(2).is_signed);
  if (saturates) total = maximum(minimum(total, total.like(INT32_MAX), true), total.like(~low_bits(31)), true);
  return extract(total, 0, 32);
}

void multiply(Emitter& emitter, Form& form) {
  Fragments lanes(emitter, form);
  std::string_view shape = form.take_starting("m");
  size_t halves = shape.starts_with("m16n8k") ? 2 : 1;
  int bits = form.type(1).bits;
  int register_bits = std::max(bits, 32);
  auto depth = static_cast<size_t>(parse_integer(shape.substr(shape.find('k') + 1)).value_or(0));
  size_t packed = register_bits / bits;
  require(form.take("row") && form.take("col") && (halves == 2 || shape.starts_with("m8n8k")) &&
          depth == 4 * packed * form[2].parts.size());
  bool saturates = form.take("satfinite");
  auto element = [&](const ptx::Operand& holder, Term row, size_t k) {
    Term held = lanes.from_lane(emitter.read(holder, register_bits), row * 4 + k / packed % 4);
    return extract(held, static_cast<int>(k % packed) * bits, bits);
  };
  Terms results;
  for (size_t index = 0; index < 2 * halves; ++index) {
    Factors factors;
    for (size_t k = 0; k < depth; ++k) {
      size_t chunk = k / (4 * packed);
      factors.a.push_back(element(required(form[1].parts, index / 2 + halves * chunk), lanes.group(), k));
      factors.b.push_back(element(required(form[2].parts, chunk), lanes.member() * 2 + index % 2, k));
    }
    int addend_bits = form.type(3).bits;
    Term addend = addend_bits == 16
                      ? extract(emitter.read(required(form[3].parts, index / 2), 32), index % 2 == 0 ? 0 : 16, 16)
                      : emitter.read(required(form[3].parts, index), addend_bits);
    results.push_back(product(form, factors, addend, saturates));
  }
  for (size_t index = 0; index < form[0].parts.size(); ++index)
    emitter.write(form[0].parts[index],
                  form.type(0).bits == 16 ? concatenate(required(results, 2 * index + 1), required(results, 2 * index))
                                          : required(results, index));
}

}  // namespace

bool lower_matrix(Emitter& emitter, Form& form) {
  if (form.opcode() == "mma")
    multiply(emitter, form);
  else if (one_of(form.opcode(), {"ldmatrix", "stmatrix"}))
    move_rows(emitter, form);
  else
    return false;
  return true;
}

}  // namespace ptxlab::semantics
