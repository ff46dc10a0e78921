// `mma`, `wmma`, `ldmatrix` and `stmatrix`.
#include "model/semantics/matrix.hpp"

#include <cmath>

#include "base/bytes.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;
using term::Op;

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
  lanes.sync();
}

struct Factors {
  Terms a;
  Terms b;
};

// The manual leaves the rounding open. The guess is what Hopper does: it lines up the products and the addend on the
// largest exponent, keeps some bits below that, and cuts the sum. If no card could lose a bit, the result is exact.
Term float_product(const TileProduct& tile, const Factors& factors, Term addend) {
  const auto [to, input, from] = std::tuple(tile.types[0].format, tile.types[1].format, tile.types[3].format);
  const int precision = std::min(fraction_bits(to), tile.types[1].is_fp8() ? bits_kept_of_fp8 : INT32_MAX);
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
  Term scale = wide.rounded(Op::float_divide, wide.number(zero, std::ldexp(1, tile.kept_bits)), largest);
  // Older cards keep fewer bits, and add a few products at a time. This bounds all their partial sums.
  Term bound = wide.multiply(largest, wide.number(zero, 0x1p7));
  if (tile.types[1].is_fp8()) {
    bound = largest;
    for (Term part : parts) bound = wide.add(bound, wide.absolute(part));
    bound = power_of(bound, Format::f64);
  }
  Term coarse_scale = wide.rounded(Op::float_divide, wide.number(zero, std::ldexp(1, precision)), bound);
  Term total = zero;
  Term lost = zero;
  for (Term part : parts) {
    total = wide.add(total, cutting.rounded(Op::float_round, wide.multiply(part, scale)));
    Term coarse = wide.multiply(part, coarse_scale);
    lost = lost | resize(~wide.equal(coarse, cutting.rounded(Op::float_round, coarse)), 64);
  }
  Term is_finite = wide.less(wide.absolute(plain), wide.number(zero, HUGE_VAL));
  Term sum = select(is_finite, wide.rounded(Op::float_divide, total, scale), plain);
  Term result = (to == Format::f32 ? cutting : wide).convert(sum, to);
  Term is_exact = is_finite & equal(lost, 0) & wide.equal(term::FloatOps{to}.convert(result, Format::f64), sum);
  // The error is a few units in the last place of this.
  if (precision < fraction_bits(to))
    largest = wide.multiply(bound, wide.number(zero, std::ldexp(1, fraction_bits(to) - precision)));
  return select(is_exact, result,
                approximate(unspecified_as(Unspecified::matrix_product, factors.a.size()), to, result,
                            cutting.convert(largest, to)));
}

// It takes in one pair of factors after another. Instructions that differ in name, types or depth may round otherwise.
Term unknown_product(const Emitter& emitter, const ProductTypes& types, const Factors& factors, Term addend) {
  Hasher variant;
  variant.add(emitter.instruction().opcode).add(factors.a.size());
  for (const Type& type : types) variant.add(type.name);
  uint64_t function = unspecified_as(Unspecified::matrix_product, variant.digest().low >> 8);
  Term sum = resize(addend, 32);
  for (size_t k = 0; k < factors.a.size(); ++k)
    sum = approximate(function, Format::none, sum, concatenate(factors.a[k], factors.b[k]));
  return resize(sum, types[0].bits);
}

Term product(const Emitter& emitter, const TileProduct& tile, Factors factors, Term addend) {
  const ProductTypes& types = tile.types;
  const Type& input = types[1];
  if (emitter.is_for_bit_proofs() && input.is_float() && input.format != Format::f64)
    return unknown_product(emitter, types, factors, addend);
  for (size_t k = 0; input.is_fp8() && k < factors.a.size(); ++k) {
    factors.a[k] = half_of_fp8(emitter, factors.a[k], input);
    factors.b[k] = half_of_fp8(emitter, factors.b[k], types[2]);
  }
  if (input.format == Format::f64 || (input.is_float() && emitter.is_as_meant())) {
    term::FloatOps sums{input.format == Format::f64 ? Format::f64 : Format::f32};
    auto widened = [&](Term value, const Type& type) {
      return term::FloatOps{type.format}.convert(value, sums.format);
    };
    Term sum = widened(addend, types[3]);
    for (size_t k = 0; k < factors.a.size(); ++k)
      sum = sums.rounded(Op::float_fma, widened(factors.a[k], input), widened(factors.b[k], input), sum);
    return sums.convert(sum, types[0].format);
  }
  if (input.name == "tf32")
    for (Terms* side : {&factors.a, &factors.b})
      for (Term& factor : *side) factor = factor & ~low_bits(13);
  if (input.is_float()) return float_product(tile, factors, addend);
  Term total = resize(addend, 64, true);
  for (size_t k = 0; k < factors.a.size(); ++k)
    total = total + resize(factors.a[k], 64, input.is_signed) * resize(factors.b[k], 64, types[2].is_signed);
  if (tile.saturates) total = maximum(minimum(total, total.like(INT32_MAX), true), total.like(~low_bits(31)), true);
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
  auto registers = [&](size_t operand, int width) {
    Terms held;
    for (const ptx::Operand& part : form[operand].parts) held.push_back(emitter.read(part, std::max(width, 32)));
    return held;
  };
  Terms results = multiply_tile(emitter, lanes,
                                {{form.type(0), form.type(1), form.type(2), form.type(3)},
                                 halves,
                                 form.take("satfinite"),
                                 registers(1, bits),
                                 registers(2, bits),
                                 registers(3, form.type(3).bits)});
  for (size_t index = 0; index < form[0].parts.size(); ++index)
    emitter.write(form[0].parts[index], required(results, index));
}

// The manual does not say which lane holds what of a `wmma` fragment. This is how Hopper holds it: as blocks of eight
// rows, each laid out as for `mma`. The blocks come in bands of one or two rows of them, and each band by columns.
struct Tile {
  size_t rows = 0;
  size_t columns = 0;
  size_t per_lane = 0;  // the elements of one block that a lane holds
  size_t band_height = 1;
  bool is_transposed = false;

  size_t width() const { return 4 * per_lane; }
  size_t blocks() const { return rows / 8 * (columns / width()); }
  size_t band_size() const { return band_height * (columns / width()); }
  size_t first_row(size_t block) const { return 8 * (block / band_size() * band_height + block % band_height); }
  size_t first_column(size_t block) const { return width() * (block % band_size() / band_height); }
  size_t block_at(size_t row, size_t column) const {
    return row / 8 / band_height * band_size() + column / width() * band_height + row / 8 % band_height;
  }
};

// Of A, B and C.
std::array<Tile, 3> take_tiles(Form& form, int factor_bits) {
  static const std::map<std::string_view, std::array<size_t, 3>> shapes = {{"m16n16k16", {16, 16, 16}},
                                                                           {"m32n8k16", {32, 8, 16}},
                                                                           {"m8n32k16", {8, 32, 16}},
                                                                           {"m16n16k8", {16, 16, 8}},
                                                                           {"m8n8k4", {8, 8, 4}}};
  require(factor_bits >= 8);
  auto [m, n, k] = required(shapes, form.take_any({"m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4"}));
  auto packed = static_cast<size_t>(std::max(32 / factor_bits, 1));
  size_t band_height = m == 8 ? 1 : 2;
  // A wide product is done as the transpose of a tall one.
  if (n > m) return {Tile{m, k, packed}, {n, k, packed, 2, true}, {n, m, 2, 2, true}};
  return {Tile{m, k, packed, band_height}, {n, k, packed, 1, true}, {m, n, 2, band_height}};
}

Term fragment_element(Emitter& emitter, const ptx::Operand& fragment, size_t index, int bits) {
  int register_bits = std::max(bits, 32);
  size_t packed = register_bits / bits;
  return extract(emitter.read(required(fragment.parts, index / packed), register_bits),
                 static_cast<int>(index % packed) * bits, bits);
}

// A fragment with more registers than that holds its elements several times.
void write_fragment(Emitter& emitter, const ptx::Operand& fragment, const Terms& elements) {
  for (size_t next = 0; const ptx::Operand& part : fragment.parts) {
    Term held = elements[next++ % elements.size()];
    while (held.bits() < 32) held = concatenate(elements[next++ % elements.size()], held);
    emitter.write(part, held);
  }
}

void move_fragment(Emitter& emitter, Form& form, bool loads) {
  Fragments lanes(emitter, form);
  std::string_view matrix = form.take_any({"a", "b", "c", "d"});
  int bits = form.type().bits;
  Tile tile = take_tiles(form, bits).at(matrix == "a" ? 0 : matrix == "b" ? 1 : 2);
  bool is_by_rows = (form.take_any({"row", "col"}) == "row") != tile.is_transposed;
  auto bytes = static_cast<uint8_t>(bits / 8);
  Step step{.kind = loads ? Kind::load : Kind::store, .space = form.take_space(), .bytes = bytes};
  Term start = emitter.address(form[loads ? 1 : 0]);
  Term stride =
      form.operand_count() > 2 ? emitter.read(form[2], 32) : emitter.number(32, is_by_rows ? tile.columns : tile.rows);
  Terms elements;
  for (size_t index = 0; index < tile.blocks() * tile.per_lane; ++index) {
    size_t block = index / tile.per_lane;
    Term row = lanes.group() + tile.first_row(block);
    Term column = lanes.member() * tile.per_lane + (tile.first_column(block) + index % tile.per_lane);
    Term address =
        start +
        (resize(is_by_rows ? row : column, 64) * resize(stride, 64) + resize(is_by_rows ? column : row, 64)) * bytes;
    // A lane's neighbouring elements move as one vector.
    step.alignment = static_cast<uint8_t>(!is_by_rows ? bytes : index % tile.per_lane == 0 ? bytes * tile.per_lane : 0);
    if (loads)
      elements.push_back(emitter.effect(step, {address}, bits));
    else
      emitter.effect(step, {address, fragment_element(emitter, form[1], index, bits)});
  }
  if (loads) write_fragment(emitter, form[0], elements);
  lanes.sync();
}

void multiply_fragments(Emitter& emitter, Form& form) {
  Fragments lanes(emitter, form);
  // Halves go without saying.
  bool names_factors = std::ranges::count_if(form.instruction().modifiers, ptx::type_bits) == 4;
  ProductTypes types = names_factors ? ProductTypes{form.type(0), form.type(1), form.type(2), form.type(3)}
                                     : ProductTypes{form.type(0), Type::named("f16"), Type::named("f16"), form.type(1)};
  int bits = types[1].bits;
  auto [a, b, c] = take_tiles(form, bits);
  // How A and B lay in memory no longer matters.
  require(!form.take_any({"row", "col"}).empty() && !form.take_any({"row", "col"}).empty());
  bool saturates = !types[1].is_float() && form.take("satfinite");
  if (types[1].format == Format::f64) form.take("rn");
  auto factor = [&](const Tile& tile, const ptx::Operand& fragment, size_t first_row, Term row, size_t k) {
    Term held = emitter.read(required(fragment.parts, tile.block_at(first_row, k)), std::max(bits, 32));
    return extract(lanes.from_lane(held, row * 4 + k / tile.per_lane % 4), static_cast<int>(k % tile.per_lane) * bits,
                   bits);
  };
  Terms results;
  for (size_t index = 0; index < 2 * c.blocks(); ++index) {
    std::pair row{c.first_row(index / 2), lanes.group()};
    std::pair column{c.first_column(index / 2), lanes.member() * 2 + index % 2};
    if (c.is_transposed) std::swap(row, column);
    Factors factors;
    for (size_t k = 0; k < a.columns; ++k) {
      factors.a.push_back(factor(a, form[1], row.first, row.second, k));
      factors.b.push_back(factor(b, form[2], column.first, column.second, k));
    }
    results.push_back(product(emitter, {.types = types, .saturates = saturates}, factors,
                              fragment_element(emitter, form[3], index, types[3].bits)));
  }
  write_fragment(emitter, form[0], results);
}

}  // namespace

Terms multiply_tile(const Emitter& emitter, Fragments& lanes, const TileProduct& tile) {
  int bits = tile.types[1].bits;
  size_t packed = std::max(bits, 32) / bits;
  auto element = [&](Term holder, Term row, size_t k) {
    return extract(lanes.from_lane(holder, row * 4 + k / packed % 4), static_cast<int>(k % packed) * bits, bits);
  };
  Terms results;
  for (size_t index = 0; index < 2 * tile.halves; ++index) {
    Factors factors;
    for (size_t k = 0; k < 4 * packed * tile.b.size(); ++k) {
      size_t chunk = k / (4 * packed);
      factors.a.push_back(element(required(tile.a, index / 2 + tile.halves * chunk), lanes.group(), k));
      factors.b.push_back(element(tile.b[chunk], lanes.member() * 2 + index % 2, k));
    }
    Term addend = tile.types[3].bits == 16 ? extract(required(tile.addends, index / 2), index % 2 == 0 ? 0 : 16, 16)
                                           : required(tile.addends, index);
    Term result = product(emitter, tile, factors, addend);
    if (tile.types[0].bits == 16 && index % 2 == 1)
      results.back() = concatenate(result, results.back());
    else
      results.push_back(result);
  }
  return results;
}

bool lower_matrix(Emitter& emitter, Form& form) {
  if (form.opcode() == "mma")
    multiply(emitter, form);
  else if (form.opcode() == "wmma" && form.take("mma"))
    multiply_fragments(emitter, form);
  else if (form.opcode() == "wmma")
    move_fragment(emitter, form, form.take_any({"load", "store"}) == "load");
  else if (one_of(form.opcode(), {"ldmatrix", "stmatrix"}))
    move_rows(emitter, form);
  else
    return false;
  return true;
}

}  // namespace ptxlab::semantics
