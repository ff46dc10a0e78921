#include "workload/host/stream_order.hpp"

#include <algorithm>

namespace ptxlab::host {
namespace {

void learn(std::vector<size_t>& clock, const std::vector<size_t>& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t stream = 0; stream < other.size(); ++stream) clock[stream] = std::max(clock[stream], other[stream]);
}

}  // namespace

uint64_t StreamOrder::create_stream(bool is_blocking) {
  streams_.push_back({is_blocking});
  return streams_.size() - 1;
}

StreamOrder::Clock& StreamOrder::advance(uint64_t stream) {
  Stream& own = streams_.at(stream);
  learn(own.clock, host_);
  if (own.is_blocking) learn(own.clock, streams_[0].clock);
  for (size_t other = 1; stream == 0 && other < streams_.size(); ++other)
    if (streams_[other].is_blocking) learn(own.clock, streams_[other].clock);
  return own.clock;
}

std::vector<size_t> StreamOrder::submit(uint64_t stream) {
  Clock& clock = advance(stream);
  clock.resize(streams_.size());
  std::vector<size_t> unordered;
  for (size_t other = 0; other < streams_.size(); ++other) {
    const std::vector<size_t>& operations = streams_[other].operations;
    unordered.insert(unordered.end(), std::ranges::lower_bound(operations, clock[other]), operations.end());
  }
  streams_[stream].operations.push_back(submitted_++);
  clock[stream] = submitted_;
  return unordered;
}

void StreamOrder::record_event(uint64_t stream, uint64_t event) { events_[event] = advance(stream); }
void StreamOrder::wait_for_event(uint64_t stream, uint64_t event) { learn(advance(stream), events_[event]); }
void StreamOrder::finish_stream(uint64_t stream) { learn(host_, advance(stream)); }
void StreamOrder::finish_event(uint64_t event) { learn(host_, events_[event]); }
void StreamOrder::finish_all() { host_.assign(streams_.size(), submitted_); }

size_t StreamOrder::first_unfinished() const {
  size_t first = submitted_;
  for (size_t stream = 0; stream < streams_.size(); ++stream) {
    const std::vector<size_t>& operations = streams_[stream].operations;
    auto open = std::ranges::lower_bound(operations, stream < host_.size() ? host_[stream] : 0);
    if (open != operations.end()) first = std::min(first, *open);
  }
  return first;
}

}  // namespace ptxlab::host
