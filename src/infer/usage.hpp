#pragma once

#include "infer/subject.hpp"

namespace ptxlab::infer {

// What a kernel does with one slot.
enum Role : uint32_t {
  // A pointer's.
  read = 1 << 0,
  written = 1 << 1,
  atomic = 1 << 2,
  escapes = 1 << 3,  // handed to a function, or to an instruction whose reach we do not follow
  indexed_by_data = 1 << 4,
  // A scalar's, or for a pointer those of the values loaded through it.
  bound = 1 << 5,  // the thread index is compared with it
  stride = 1 << 6,
  in_address = 1 << 7,
  in_shared_address = 1 << 8,
  loop_count = 1 << 9,
  divisor = 1 << 10,
  shift_count = 1 << 11,
};

struct SlotUsage {
  uint32_t roles = 0;
  std::optional<launch::Scalar> accessed_as;

  bool has(uint32_t any_of) const { return (roles & any_of) != 0; }
};

// By slot. Without PTX every pointer counts as read and written, and nothing else is known.
std::vector<SlotUsage> find_usage(const Subject& subject, const std::vector<Slot>& slots);

}  // namespace ptxlab::infer
