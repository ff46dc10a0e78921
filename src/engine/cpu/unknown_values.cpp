#include "engine/cpu/unknown_values.hpp"

namespace ptxlab::cpu {

Word UnknownValues::make(Unknown value, int bits) {
  if (free_.empty()) {
    if (values_.size() > UINT32_MAX / 8) throw std::bad_alloc();
    free_.push_back(static_cast<uint32_t>(values_.size()));
    values_.emplace_back();
  }
  uint32_t number = free_.back();
  free_.pop_back();
  values_[number] = std::move(value);
  Word word;
  for (int byte = 0; 8 * byte < bits; ++byte) word.tags[byte] = 8 * number + byte;
  return word;
}

Tag UnknownValues::lose(const char* reason, const semantics::Program* program, const Step* step) {
  Tag& tag = lost_[{step, reason}];
  if (tag != 0) return tag;
  tag = make({.detail = static_cast<uint32_t>(reasons_.size())}, 8).tags[0];
  reasons_.push_back({reason, program, step});
  return tag;
}

Tag UnknownValues::lost_in(const Word& word) const {
  for (Tag tag : word.tags)
    if (tag != 0 && at(tag).kind == Unknown::Kind::lost) return tag;
  return 0;
}

std::string UnknownValues::reason_for(Tag lost) const {
  auto [text, program, step] = reasons_.at(at(lost).detail);
  return step ? sformat("{} at {}", text, program->place_of(*step)) : text;
}

bool UnknownValues::is_same_byte(const Word& a, const UnknownValues& owner_of_b, const Word& b, size_t byte) {
  Tag first = a.tags[byte];
  Tag second = b.tags[byte];
  if (first == 0 || second == 0) return first == second && ((a.bits ^ b.bits) >> 8 * byte & 0xff) == 0;
  const Unknown& own = at(first);
  const Unknown& other = owner_of_b.at(second);
  return own.kind != Unknown::Kind::lost && own.kind == other.kind && own.format == other.format &&
         byte_of(first) == byte_of(second) && reals_.are_equal(own.real, other.real);
}

void UnknownValues::sweep(uint64_t holders) {
  for (const auto& [cause, tag] : lost_) mark(tag);
  free_.clear();
  for (auto number = static_cast<uint32_t>(values_.size()); number-- > 1;)
    if (!std::exchange(values_[number].is_marked, false)) free_.push_back(number);
  next_collection_ = std::max(next_collection_, 2 * (values_.size() - free_.size()) + holders / 8);
}

}  // namespace ptxlab::cpu
