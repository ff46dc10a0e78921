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
  PTXLAB_ASSERT(threads > 0 && threads <= 32 * loads_.warps.size());
  block_start_ = barrier_time_ = tick();
  for (Clocks* clocks : {&loads_, &stores_}) clocks->lanes.resize((threads + 31) / 32 * 32);
}

void Ordering::sync_warp(size_t warp, uint32_t lanes, bool is_whole_warp, bool orders_stores) {
  loads_.sync(warp, lanes, is_whole_warp, tick());
  if (orders_stores) stores_.sync(warp, lanes, is_whole_warp, now_);
}

void Ordering::Clocks::sync(size_t warp, uint32_t members, bool is_whole_warp, uint32_t now) {
  if (is_whole_warp) {
    warps.at(warp) = now;
    return;
  }
  LaneTimes heard{};
  for (int lane : LanesOf(members))
    std::ranges::transform(heard, lanes[32 * warp + lane], heard.begin(), std::ranges::max);
  for (int lane : LanesOf(members)) heard.at(lane) = now;
  for (int lane : LanesOf(members)) lanes[32 * warp + lane] = heard;
}

Ordering::LaneTimes Ordering::lanes_before(uint32_t thread) const {
  LaneTimes times = stores_.lanes[thread];
  for (uint32_t& time : times) time = std::max(time, stores_.warps.at(thread / 32));
  times.at(thread % 32) = now_;
  return times;
}

}  // namespace ptxlab::semantics
