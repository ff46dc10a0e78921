#include "engine/cpu/stream_races.hpp"

#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

void AccessSet::add(const Address& start, uint64_t bytes, Use use) {
  auto offset = static_cast<uint64_t>(start.offset);
  ranges_[{start.buffer, use}].add(ByteRange(offset, offset + bytes));
}

void AccessSet::add(const Operation& operation) {
  if (const auto* fill = std::get_if<Fill>(&operation)) add(fill->to, fill->bytes, Use::write);
  if (const auto* copy = std::get_if<Copy>(&operation)) {
    add(copy->from, copy->bytes, Use::read);
    add(copy->to, copy->bytes, Use::write);
  }
}

void AccessSet::check_against(const AccessSet& earlier, const std::string& what, const std::string& earlier_what,
                              const std::vector<Buffer>& buffers) const {
  auto verb = [](Use use) { return use == Use::read ? "reads" : use == Use::write ? "writes" : "updates"; };
  for (const auto& [key, ranges] : ranges_) {
    auto [index, use] = key;
    for (Use other : {Use::write, Use::atomic, Use::read}) {
      auto theirs = earlier.ranges_.find({index, other});
      if ((use == other && use != Use::write) || theirs == earlier.ranges_.end()) continue;
      ByteRanges both = ranges & theirs->second;
      if (both.empty()) continue;
      const Buffer& buffer = buffers.at(index);
      uint64_t offset = both.begin()->lower();
      throw FaultError(
          {.kind = Fault::Kind::race,
           .message = sformat("{} {} {}, which {} {} on another stream, and nothing orders the two", what, verb(use),
                              place_in(buffer, static_cast<int64_t>(offset)), earlier_what, verb(other)),
           .is_of_host = true});
    }
  }
}

void AccessRecorder::see(const Warp& warp, uint32_t lanes, const Step& step, size_t /*index*/) {
  if (!step.effects().accesses_memory()) return;
  bool is_copy = step.kind == Step::Kind::async_copy;
  auto use = step.kind == Step::Kind::store    ? AccessSet::Use::write
             : step.kind == Step::Kind::atomic ? AccessSet::Use::atomic
                                               : AccessSet::Use::read;
  // Neighbouring lanes mostly use neighbouring bytes, and are entered as one range.
  Address start;
  uint64_t length = 0;
  for (int lane : LanesOf(lanes)) {
    uint64_t address =
        warp.values[step.operands[is_copy ? 1 : 0]][lane] + (is_copy ? 0 : static_cast<uint64_t>(step.offset));
    uint64_t bytes = is_copy ? std::min<uint64_t>(warp.values[step.operands[2]][lane], step.bytes) : step.bytes;
    auto place = launched_.run.memory.buffer_at(address, launched_.program);
    if (!place) continue;
    if (place->buffer != start.buffer || place->offset != start.offset + static_cast<int64_t>(length)) {
      if (length > 0) accesses_.add(start, length, use);
      start = *place;
      length = 0;
    }
    length += bytes;
  }
  if (length > 0) accesses_.add(start, length, use);
}

}  // namespace ptxlab::cpu
