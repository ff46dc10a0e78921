#pragma once

#include "engine/cpu/unknown_floats.hpp"

namespace ptxlab::cpu {

// A grid as a whole number of equal parts. The parts are numbered along three axes that both sides share.
struct GridCut {
  Shape part{1, 1, 1};                  // its blocks, by axis of the grid
  Shape counts{1, 1, 1};                // by shared axis
  std::array<size_t, 3> axes{0, 1, 2};  // the shared one, by axis of the grid
};

// How much a value grows from one part to the next, by shared axis.
using Slopes = std::array<int64_t, 3>;

struct Extremes {
  __int128_t lowest = 0;
  __int128_t highest = 0;
};

// Of a value that is `first` in the first part.
Extremes extremes_of(__int128_t first, const Slopes& slopes, const Shape& counts);

// Integers that are a linear function of the part, as `blockIdx.x * 256 + threadIdx.x` is. Such a one is an unknown
// whose bits are its value in the first part. Any step that is not followed here treats it as it does the data.
class AffineValues {
 public:
  AffineValues(UnknownValues& values, const GridCut& cut) : values_(values), cut_(cut) {}

  Word block_index(size_t axis, uint64_t in_first_part);
  // Zeros for a known word, and nothing for one that is not affine.
  std::optional<Slopes> slopes_of(const Word& word, int bits) const;
  // Nothing unless the result is known or affine. `plain` is what the step gives in the first part.
  std::optional<Word> apply(const term::Primitive& primitive, const Words& operands, uint64_t plain);

 private:
  // The value in a part is `first` plus the slopes times the part's numbers, modulo 2^bits.
  struct Affine {
    uint64_t first = 0;
    Slopes slopes{};
    int bits = 0;

    bool is_constant() const { return slopes == Slopes{}; }
  };

  Word make(Affine value);
  std::optional<Extremes> unless_it_wraps(const Affine& value, bool is_signed) const;
  std::optional<Extremes> gap_between(const Affine& a, const Affine& b, bool is_signed) const;
  std::optional<Slopes> slopes_of_quotient(const Affine& dividend, uint64_t divisor, bool is_signed) const;
  std::optional<Slopes> slopes_after_mask(term::Op op, const Affine& value, uint64_t mask) const;
  std::optional<Slopes> slopes_after_choice(term::Op op, const Affine& a, const Affine& b) const;
  std::optional<Slopes> slopes_after(const term::Primitive& primitive, const Affine& a, const Affine& b) const;

  UnknownValues& values_;
  GridCut cut_;
  std::vector<std::pair<Slopes, algebra::Real>> known_slopes_{1};  // by Unknown::detail
  std::map<Slopes, uint32_t> numbers_;
};

}  // namespace ptxlab::cpu
