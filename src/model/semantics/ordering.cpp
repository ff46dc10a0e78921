#include "model/semantics/ordering.hpp"
#include "base/error.hpp"

#include <algorithm>

namespace ptxlab::semantics {

bool Position::operator<(const Position& other) const {
  auto place = [](const Position& of, size_t depth) { return depth < of.callers.size() ? of.callers[depth] : of.step; };
  for (size_t depth = 0; depth <= std::min(callers.size(), other.callers.size()); ++depth)
    if (place(*this, depth) != place(other, depth)) return place(*this, depth) < place(other, depth);
  return callers.size() < other.callers.size();
}

void Ordering::start_block(size_t threads) {
  PTXLAB_ASSERT(threads > 0 && threads <= 32 * warp_times_.size());
  block_start_ = barrier_time_ = ++now_;
  lane_times_.resize((threads + 31) / 32 * 32);
}

void Ordering::sync_warp(size_t warp, uint32_t lanes, bool is_whole_warp) {
  ++now_;
  if (is_whole_warp) {
    warp_times_.at(warp) = now_;
    return;
  }
  std::array<uint32_t, 32> heard{};
  for (int lane : LanesOf(lanes))
    std::ranges::transform(heard, lane_times_[32 * warp + lane], heard.begin(), std::ranges::max);
  for (int lane : LanesOf(lanes)) heard.at(lane) = now_;
  for (int lane : LanesOf(lanes)) lane_times_[32 * warp + lane] = heard;
}

}  // namespace ptxlab::semantics
