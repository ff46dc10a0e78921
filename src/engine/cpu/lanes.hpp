#pragma once

#include "model/term/evaluate.hpp"

// Compiles a function for each width of vector registers. The loader picks the widest that the processor has.
#ifdef __x86_64__
#define PTXLAB_VECTORISED [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define PTXLAB_VECTORISED
#endif

// Loops over all the lanes of a warp, with no branch for any one of them.
namespace ptxlab::cpu {

uint32_t true_lanes(const term::Lanes& conditions);
void copy_lanes(term::Lanes& to, const term::Lanes& from, uint32_t lanes);

// Lane i gets first + i * stride, within the mask.
void fill_line(term::Lanes& values, uint64_t first, uint64_t stride, uint64_t mask);

// Of some lanes' offsets into a region. The other lanes count as the first of these.
struct Spread {
  uint64_t highest = 0;
  uint64_t all_bits = 0;
  bool is_consecutive = false;  // all 32 lanes take part, and each follows the one before
};

// Sets `offsets` to the addresses plus `shift`, modulo 2^64.
Spread find_offsets(term::Lanes& offsets, const term::Lanes& addresses, uint64_t shift, uint32_t lanes, uint64_t bytes);

// 32 words, one after another.
void load_consecutive(term::Lanes& values, const char* data, uint64_t bytes);
void store_consecutive(const term::Lanes& values, char* data, uint64_t bytes);

}  // namespace ptxlab::cpu
