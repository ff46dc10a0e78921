#include "engine/cpu/lanes.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ptxlab::cpu {
namespace {

using term::lane_count;
using term::Lanes;

// All ones for a lane that is among them.
[[gnu::always_inline]] inline uint64_t mask_of(uint64_t lanes, uint64_t lane) { return 0 - (lanes >> lane & 1); }

template <class Word>
[[gnu::always_inline]] inline void widen(Lanes& values, const char* data) {
  std::array<Word, lane_count> words{};
  std::memcpy(words.data(), data, sizeof words);
  for (int lane = 0; lane < lane_count; ++lane) values[lane] = words[lane];
}

template <class Word>
[[gnu::always_inline]] inline void narrow(const Lanes& values, char* data) {
  std::array<Word, lane_count> words{};
  for (int lane = 0; lane < lane_count; ++lane) words[lane] = static_cast<Word>(values[lane]);
  std::memcpy(data, words.data(), sizeof words);
}

}  // namespace

PTXLAB_VECTORISED uint32_t true_lanes(const Lanes& conditions) {
  uint64_t lanes = 0;
#pragma omp simd reduction(| : lanes)
  for (uint64_t lane = 0; lane < lane_count; ++lane) lanes |= (conditions[lane] & 1) << lane;
  return static_cast<uint32_t>(lanes);
}

PTXLAB_VECTORISED void copy_lanes(Lanes& to, const Lanes& from, uint32_t lanes) {
#pragma omp simd
  for (uint64_t lane = 0; lane < lane_count; ++lane) to[lane] ^= (to[lane] ^ from[lane]) & mask_of(lanes, lane);
}

PTXLAB_VECTORISED void fill_line(Lanes& values, uint64_t first, uint64_t stride, uint64_t mask) {
#pragma omp simd
  for (uint64_t lane = 0; lane < lane_count; ++lane) values[lane] = (first + lane * stride) & mask;
}

PTXLAB_VECTORISED Spread find_offsets(Lanes& offsets, const Lanes& addresses, uint64_t shift, uint32_t lanes,
                                      uint64_t bytes) {
  const uint64_t first = addresses[std::countr_zero(lanes)];
  const int width_shift = std::countr_zero(bytes);
  uint64_t highest = 0;
  uint64_t all_bits = 0;
  uint64_t gaps = 0;
#pragma omp simd reduction(max : highest) reduction(| : all_bits, gaps)
  for (uint64_t lane = 0; lane < lane_count; ++lane) {
    uint64_t address = first ^ ((first ^ addresses[lane]) & mask_of(lanes, lane));
    uint64_t offset = offsets[lane] = address + shift;
    highest = offset > highest ? offset : highest;
    all_bits |= offset;
    gaps |= address - first - (lane << width_shift);
  }
  return {highest, all_bits, gaps == 0};
}

PTXLAB_VECTORISED void load_consecutive(Lanes& values, const char* data, uint64_t bytes) {
  switch (bytes) {
    case 1: widen<uint8_t>(values, data); break;
    case 2: widen<uint16_t>(values, data); break;
    case 4: widen<uint32_t>(values, data); break;
    default: widen<uint64_t>(values, data);
  }
}

PTXLAB_VECTORISED void store_consecutive(const Lanes& values, char* data, uint64_t bytes) {
  switch (bytes) {
    case 1: narrow<uint8_t>(values, data); break;
    case 2: narrow<uint16_t>(values, data); break;
    case 4: narrow<uint32_t>(values, data); break;
    default: narrow<uint64_t>(values, data);
  }
}

}  // namespace ptxlab::cpu
