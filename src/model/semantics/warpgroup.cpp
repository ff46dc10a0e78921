// `wgmma`. Each of four warps takes 16 rows, loads its share of the factors from shared memory, and multiplies 8
// columns at a time as `mma` would. The results are there at once, but the reads count as under way until they are
// waited for.
#include "base/bytes.hpp"
#include "model/semantics/matrix.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;

Term thread_number(Emitter& emitter) {
  auto value = [&](Slot slot) { return emitter.value_in(slot); };
  return value(slots::thread) + value(slots::block_size) * (value(slots::thread + 1) +
                                                            value(slots::block_size + 1) * value(slots::thread + 2));
}

// A factor in shared memory, as its descriptor lays it out: in groups of 8 lines, each of 16 to 128 bytes.
class SharedMatrix {
 public:
  SharedMatrix(Emitter& emitter, const ptx::Operand& operand, bool is_transposed)
      : emitter_(emitter), is_transposed_(is_transposed) {
    Term descriptor = emitter.read(operand, 64);
    auto field = [&](int first, int bits) { return resize(extract(descriptor, first, bits), 32); };
    start_ = emitter.effect({.kind = Kind::matrix_address}, {descriptor}, 64);
    leading_ = field(16, 14) << 4;
    stride_ = field(32, 14) << 4;
    is_swizzled_ = ~equal(field(62, 2), 0);
    line_shift_ = select(is_swizzled_, stride_.like(8) - field(62, 2), stride_.like(4));
  }

  // The four bytes from this byte of K on, in a row of A or a column of B.
  Term word(Term row, Term byte) const {
    if (!is_transposed_) {
      Term along = select(is_swizzled_, byte, (byte >> 4) * leading_ + (byte & 15));
      return load((row >> 3) * stride_ + ((row & 7) << line_shift_) + along, 4);
    }
    Term across = ((row * 2) >> line_shift_) * select(is_swizzled_, leading_, stride_) +
                  ((row * 2) & (line_bytes() - row.like(1)));
    auto half = [&](Term k) {
      return load(across + ((k & 7) << line_shift_) + (k >> 3) * select(is_swizzled_, stride_, leading_), 2);
    };
    return concatenate(half((byte >> 1) + 1), half(byte >> 1));
  }

 private:
  Term line_bytes() const { return line_shift_.like(1) << line_shift_; }

  Term load(Term offset, uint8_t bytes) const {
    Term address = start_ + resize(offset, 64);
    Term swizzle = (address >> 3) & resize(line_bytes() - offset.like(16), 64);
    return emitter_.effect({.kind = Kind::load,
                            .space = Space::shared,
                            .synchrony = {.is_of_warpgroup = true},
                            .bytes = bytes,
                            .alignment = bytes},
                           {address ^ swizzle}, 8 * bytes);
  }

  Emitter& emitter_;
  bool is_transposed_;
  Term start_;
  Term leading_;
  Term stride_;
  Term is_swizzled_;
  Term line_shift_;
};

void multiply_in_warpgroup(Emitter& emitter, Form& form) {
  Fragments lanes(emitter, form);
  TileProduct tile{{form.type(0), form.type(1), form.type(2), form.type(0)}};
  const Type& factor = tile.types[1];
  require(one_of(factor.name, {"f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8"}) &&
          !form.take_starting("m64n").empty());
  tile.saturates = form.take("satfinite");
  if (factor.is_fp8()) tile.kept_bits = bits_kept_of_fp8;
  bool has_a_in_registers = !form[1].parts.empty();
  auto sign_of = [&](size_t operand) {
    bool negates = factor.is_float() && literal_bits(form[operand], 32) != 1;
    return emitter.number(32, negates ? UINT32_MAX / low_bits(factor.bits) << (factor.bits - 1) : 0);
  };
  auto is_transposed = [&](size_t operand) { return factor.bits == 16 && literal_bits(form[operand], 32) != 0; };
  auto byte_of = [&](size_t half) { return lanes.member() * 4 + 16 * half; };

  std::optional<SharedMatrix> shared_a;
  if (!has_a_in_registers) shared_a.emplace(emitter, form[1], is_transposed(6));
  for (size_t index = 0; index < 4; ++index) {
    Term row = ((thread_number(emitter) >> 5) & 3) * 16 + lanes.group() + 8 * (index % 2);
    Term held = shared_a ? shared_a->word(row, byte_of(index / 2)) : emitter.read(required(form[1].parts, index), 32);
    Slot slot = emitter.hidden(sformat("wgmma factor {}", index), 32);
    emitter.write(slot, held ^ sign_of(4));
    tile.a.push_back(emitter.value_in(slot));
  }
  size_t registers = tile.types[0].bits == 16 ? 2 : 4;
  for (size_t first = 0; first < form[0].parts.size(); first += registers) {
    lanes.end_part(form);
    SharedMatrix shared_b(emitter, form[2], is_transposed(has_a_in_registers ? 6 : 7));
    tile.b.clear();
    tile.addends.clear();
    for (size_t half : {0, 1})
      tile.b.push_back(shared_b.word(lanes.group() + first / registers * 8, byte_of(half)) ^ sign_of(5));
    for (size_t index = first; index < first + registers; ++index)
      tile.addends.push_back(
          select(emitter.read(form[3], 1), emitter.read(required(form[0].parts, index), 32), emitter.number(32, 0)));
    for (size_t index = first; Term result : multiply_tile(emitter, lanes, tile))
      emitter.write(form[0].parts[index++], result);
  }
}

}  // namespace

bool lower_warpgroup(Emitter& emitter, Form& form) {
  // Past the 16 that a kernel can name.
  constexpr uint64_t first_barrier = 16;
  if (form.opcode() == "setmaxnreg") {
    require(!form.take_any({"inc", "dec"}).empty() && form.take("sync") && form.take("aligned"));
    return true;
  }
  if (form.opcode() != "wgmma") return false;
  if (form.take("mma_async")) {
    multiply_in_warpgroup(emitter, form);
    return true;
  }
  require(form.take("sync") && form.take("aligned"));
  if (form.take("commit_group"))
    emitter.effect({.kind = Kind::commit_reads, .synchrony = {.is_of_warpgroup = true}});
  else if (form.take("wait_group"))
    emitter.effect({.kind = Kind::barrier,
                    .synchrony = {.is_of_warpgroup = true},
                    .target = static_cast<uint32_t>(literal_bits(form[0], 32))},
                   {(thread_number(emitter) >> 7) + first_barrier, emitter.number(32, 128)});
  else
    require(form.take("fence"));
  return true;
}

}  // namespace ptxlab::semantics
