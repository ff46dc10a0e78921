// How a few blocks stand for a whole grid.
//
// A product of 4,096 x 4,096 has 16,384 blocks of 32 x 32 on one side, and 1,024 of 128 x 128 on the other. Cut both
// grids into 32 x 32 parts, and run only the first part of each, with the part's number as an unknown. Suppose that:
//
//   - no thread's path depends on that number,
//   - on both sides, all addresses in one buffer grow with it by the same slopes,
//   - each buffer holds unknowns, or a pattern that such a move leaves as it is,
//   - no part leaves a buffer, or touches what another part writes.
//
// Then every part computes what the first does, from inputs with other names, so a proof for the first is one for all.
#include "engine/cpu/footprints.hpp"

#include <numeric>

namespace ptxlab::cpu {
namespace {

// With fewer, a cut that fails would cost about as much as one that works saves.
constexpr int64_t fewest_parts = 4;

const Launch* independent_blocks(const Side& side, const Programs& programs) {
  const Launch* launch = side.operations.size() == 1 ? std::get_if<Launch>(side.operations.data()) : nullptr;
  if (!launch || launch->is_cooperative || volume(launch->cluster_shape()) > 1) return nullptr;
  const semantics::Program& program = *programs.at(launch->kernel);
  using enum Step::Kind;
  bool has_unseen_accesses = std::ranges::any_of(std::array{bulk_load, bulk_store, texel, surface_address},
                                                 [&](Step::Kind kind) { return program.has(kind); });
  return has_unseen_accesses || program.uses_clusters || program.grid_workspace || program.polls || program.has_fences
             ? nullptr
             : launch;
}

}  // namespace

std::vector<std::array<GridCut, 2>> ways_to_cut(const Workload& workload, const Programs& programs) {
  const Launch* first = independent_blocks(workload.sides[0], programs);
  const Launch* second = independent_blocks(workload.sides[1], programs);
  std::vector<std::array<GridCut, 2>> ways;
  if (!first || !second) return ways;
  // One side's x may be the other's y.
  for (std::array<size_t, 3> axes : {std::array<size_t, 3>{0, 1, 2}, {1, 0, 2}}) {
    std::array<GridCut, 2> cuts = {GridCut{}, GridCut{.axes = axes}};
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      int64_t count = std::gcd(first->grid.at(axes.at(axis)), second->grid.at(axis));
      cuts[0].counts.at(axes.at(axis)) = cuts[1].counts.at(axes.at(axis)) = count;
      cuts[0].part.at(axes.at(axis)) = first->grid.at(axes.at(axis)) / count;
      cuts[1].part.at(axis) = second->grid.at(axis) / count;
    }
    if (volume(cuts[0].counts) >= fewest_parts) ways.push_back(cuts);
  }
  return ways;
}

Footprints::Footprints(const Workload& workload, const std::vector<size_t>& unknown_buffers, const Shape& counts)
    : workload_(workload), unknown_buffers_(unknown_buffers), counts_(counts) {
  for (auto& footprints : footprints_) footprints.resize(workload.buffers.size());
}

bool Footprints::agree_on(size_t buffer, const Slopes& slopes) {
  const Buffer& moved = workload_.buffers[buffer];
  bool is_unknown = std::ranges::count(unknown_buffers_, buffer) > 0;
  auto period = static_cast<int64_t>(is_unknown ? moved.element.size : moved.pattern.size());
  bool repeats = !moved.is_variable && moved.pointers.empty() && (is_unknown || moved.patches.empty()) &&
                 std::ranges::all_of(slopes, [&](int64_t slope) { return period > 0 && slope % period == 0; });
  std::scoped_lock lock(mutex_);
  return (repeats || slopes == Slopes{}) && agreed_.try_emplace(buffer, slopes).first->second == slopes;
}

bool Footprints::note(size_t side, const Access& access) {
  const auto& [buffer, offset, bytes, slopes, writes] = access;
  auto number = static_cast<size_t>(buffer - workload_.buffers.data());
  Footprint& own = footprints_.at(side).at(number);
  if (!own.slopes) {
    if (!agree_on(number, slopes)) return false;
    own.slopes = slopes;
    if (buffer->role != Buffer::Role::input) own.is_touched.resize(buffer->size);
  }
  if (slopes != own.slopes || offset > buffer->size || bytes > buffer->size - offset) return false;
  own.begin = std::min(own.begin, offset);
  own.end = std::max(own.end, offset + bytes);
  own.is_written |= writes;
  if (own.is_touched.empty()) return !writes;
  std::fill_n(own.is_touched.begin() + static_cast<ptrdiff_t>(offset), bytes, true);
  return true;
}

bool Footprints::are_parts_apart(size_t buffer) const {
  const Footprint& a = footprints_[0][buffer];
  const Footprint& b = footprints_[1][buffer];
  const Slopes& slopes = agreed_.at(buffer);
  uint64_t begin = std::min(a.begin, b.begin);
  uint64_t end = std::max(a.end, b.end);
  uint64_t size = workload_.buffers[buffer].size;
  if (extremes_of(begin, slopes, counts_).lowest < 0 || extremes_of(end, slopes, counts_).highest > __int128_t{size})
    return false;
  if (!a.is_written && !b.is_written) return true;
  // The two sides count as one, since a byte must belong to the same part on both.
  std::vector<uint64_t> touched;
  for (uint64_t at = begin; at < end; ++at)
    if ((a.slopes && a.is_touched[at]) || (b.slopes && b.is_touched[at])) touched.push_back(at);
  std::vector<bool> is_taken(size);
  for (int64_t part = 0; part < volume(counts_); ++part) {
    Shape place = position_in(counts_, part);
    auto shift = static_cast<uint64_t>(std::inner_product(place.begin(), place.end(), slopes.begin(), int64_t{0}));
    for (uint64_t at : touched) {
      if (is_taken[at + shift]) return false;
      is_taken[at + shift] = true;
    }
  }
  return true;
}

bool Footprints::are_parts_apart() const {
  return std::ranges::all_of(agreed_, [&](const auto& buffer) { return are_parts_apart(buffer.first); });
}

}  // namespace ptxlab::cpu
