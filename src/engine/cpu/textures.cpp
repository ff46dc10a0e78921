// Textures and surfaces, by the formulas of the CUDA programming guide. A GPU works with coordinates and weights in
// fixed point, to 1/256 of a texel, and does not say how it rounds; whatever that could change is inexact.
#include <cmath>
#include <cstring>

#include "base/bytes.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {
namespace {

using runtime::Texture;
constexpr double texel_parts = 256;

// Along one axis: the first texel, and the weight of the one after it.
struct Taps {
  int64_t first = 0;
  double second_weight = 0;
  bool is_exact = true;
};

Taps taps_at(const Texture& texture, size_t axis, double coordinate) {
  double scale = texture.has_normalised_coordinates != 0 ? texture.lengths.at(axis) : 1;
  double position = coordinate * scale - (texture.is_filtered != 0 ? 0.5 : 0);
  if (!(std::fabs(position) < 0x1p30)) return {position > 0 ? INT32_MAX : INT32_MIN, 0, false};
  double first = std::floor(position);
  double fraction = position - first;
  bool is_on_texel = fraction == 0 && std::has_single_bit(static_cast<uint32_t>(scale));
  if (texture.is_filtered != 0)
    return {static_cast<int64_t>(first), std::round(fraction * texel_parts) / texel_parts, is_on_texel};
  return {static_cast<int64_t>(first), 0, is_on_texel || std::min(fraction, 1 - fraction) * texel_parts >= 1};
}

// Nothing for one that reads as zero.
std::optional<int64_t> texel_inside(const Texture& texture, size_t axis, int64_t index) {
  int64_t length = texture.lengths.at(axis);
  int64_t in_two_copies = (index % (2 * length) + 2 * length) % (2 * length);
  switch (texture.edges.at(axis)) {
    case Texture::Edge::wrap: return in_two_copies % length;
    case Texture::Edge::mirror: return std::min(in_two_copies, 2 * length - 1 - in_two_copies);
    case Texture::Edge::clamp: return std::clamp<int64_t>(index, 0, length - 1);
    case Texture::Edge::zero: break;
  }
  return index >= 0 && index < length ? std::optional(index) : std::nullopt;
}

uint64_t address_in(const Texture& texture, int64_t byte, int64_t row, int64_t slice) {
  return texture.data + static_cast<uint64_t>(slice * texture.lengths[1] + row) * texture.row_bytes + byte;
}

// As the 32 bits of a register.
uint64_t channel_value(const Texture& texture, const char* data) {
  uint64_t stored = 0;
  std::memcpy(&stored, data, texture.channel_bytes);
  int bits = 8 * texture.channel_bytes;
  if (texture.number == Texture::Number::real)
    return bits == 32 ? stored : from_double(Format::f32, to_double(Format::f16, stored));
  bool is_signed = texture.number == Texture::Number::signed_integer;
  int64_t value = is_signed ? sign_extend(stored, bits) : static_cast<int64_t>(stored);
  if (texture.has_normalised_values == 0) return static_cast<uint32_t>(value);
  auto largest = static_cast<double>(low_bits(is_signed ? bits - 1 : bits));
  return from_double(Format::f32, std::max(static_cast<double>(value) / largest, -1.0));
}

}  // namespace

Texture Machine::texture_at(Warp& warp, int lane, const Step& step) {
  uint64_t object = warp.values[step.operands[0]][lane];
  size_t index = program_.index_at(object);
  Texture texture{.mark = 0};
  if (!shadows_ && index < regions_.size() && regions_[index].buffer && !regions_[index].sparse)
    std::memcpy(&texture, locate(warp, lane, step, object, sizeof texture, false, semantics::Space::global).data,
                sizeof texture);
  if (texture.mark != Texture::own_mark || std::ranges::min(texture.lengths) == 0 || texture.channel_bytes == 0 ||
      texture.channel_bytes > 4)
    fail(Fault::Kind::unsupported, warp, lane, step,
         "uses a texture or a surface that no whole program has created here");
  return texture;
}

// Its value, and its taint.
std::pair<uint64_t, Taint> Machine::sample(Warp& warp, int lane, const Step& step) {
  const Texture texture = texture_at(warp, lane, step);
  const Taint inexact = Taint::of(Taint::Kind::inexact, origin_of(step));
  if (step.target >= texture.channels) return {0, inexact};
  std::array<Taps, 3> taps;
  Taint taint = texture.has_normalised_values != 0 ? inexact : Taint{};
  for (size_t axis = 0; axis < 3 && step.operands[2 + axis] != semantics::slots::none; ++axis) {
    uint64_t given = warp.values[step.operands[2 + axis]][lane];
    taps.at(axis) = step.primitive.format == Format::none ? Taps{sign_extend(given, 32)}
                                                          : taps_at(texture, axis, to_double(Format::f32, given));
    if (!taps.at(axis).is_exact) taint = inexact;
  }
  if (Slot layer = step.operands[1]; layer != semantics::slots::none)
    taps[2].first = std::min<int64_t>(static_cast<int64_t>(warp.values[layer][lane]), texture.lengths[2] - 1);
  double sum = 0;
  for (uint32_t corner = 0; corner < (texture.is_filtered != 0 ? 8U : 1U); ++corner) {
    double weight = 1;
    std::array<int64_t, 3> at{};
    for (size_t axis = 0; axis < 3; ++axis) {
      bool is_second = has_lane(corner, axis);
      std::optional<int64_t> inside = texel_inside(texture, axis, taps.at(axis).first + (is_second ? 1 : 0));
      weight *= !inside ? 0 : is_second ? taps.at(axis).second_weight : 1 - taps.at(axis).second_weight;
      at.at(axis) = inside.value_or(0);
    }
    if (weight == 0) continue;
    int64_t byte = (at[0] * texture.channels + step.target) * texture.channel_bytes;
    Cell cell = locate(warp, lane, step, address_in(texture, byte, at[1], at[2]), texture.channel_bytes, false);
    if (checks_) watch(warp, lane, step, cell, false, false);
    taint = std::max(taint, taint_in(cell, step));
    if (weight == 1) return {channel_value(texture, cell.data), taint};
    sum += weight * to_double(Format::f32, channel_value(texture, cell.data));
  }
  return {from_double(Format::f32, sum), taint};
}

void Machine::fetch_texels(Warp& warp, uint32_t lanes, const Step& step) {
  for (int lane : LanesOf(lanes)) {
    auto [value, taint] = sample(warp, lane, step);
    // No coordinate is out of bounds, so one that cannot be trusted spoils only the result.
    for (size_t operand = 0; operand < step.operands.size(); ++operand)
      if (Taint own = warp.taint_of(step.operands[operand], lane); own.bits != 0)
        taint =
            std::max(taint, own.kind() == Taint::Kind::undefined ? own : Taint::of(Taint::Kind::inexact, own.step()));
    set_result(warp, lane, step, value);
    if (checks_) warp.set_taint(step.result, lane, taint);
  }
}

void Machine::find_in_surface(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  for (int lane : LanesOf(lanes)) {
    auto operand = [&](size_t index) { return sign_extend(warp.values[step.operands[index]][lane], 32); };
    const Texture surface = texture_at(warp, lane, step);
    auto [byte, row, slice] = std::array{operand(2), operand(3), operand(4) + operand(1)};
    if (std::min({byte, row, slice}) < 0 || std::cmp_greater(byte + step.target, surface.row_bytes) ||
        std::cmp_greater_equal(row, surface.lengths[1]) || std::cmp_greater_equal(slice, surface.lengths[2]))
      fail(step.is_strict ? Fault::Kind::out_of_bounds : Fault::Kind::unsupported, warp, lane, step,
           sformat("uses byte {} of row {} of slice {}, outside its surface", byte, row, slice));
    set_result(warp, lane, step, address_in(surface, byte, row, slice));
  }
}

}  // namespace ptxlab::cpu
