// Two sides may differ in millions of values, of which a verdict needs only the first, the worst and their number.
#pragma once

#include "model/workload.hpp"
#include "ptxlab/settings.hpp"

namespace ptxlab {

// One value of a buffer, as each side left it.
struct Excerpt {
  uint64_t offset = 0;
  std::array<uint64_t, 2> bits{};
};

// A sum that cancels is small beside its rounding error, so a gap is held against the usual size in its buffer too.
struct Scales {
  double of_start = 0;     // the mean of the smaller side, in the first values
  double of_baseline = 0;  // the mean of all
};
constexpr uint64_t start_bytes = 1 << 14;
double scale_of_start(const Layout& element, std::string_view first, std::string_view second);
// Of the finite floats.
long double sum_of_sizes(Scalar type, std::string_view values);

// A gap between two floats is relative to the larger, or to a scale if that is more. Rounding explains none that is
// past the first of these by the start's scale, and past the second, by the baseline's, the two have nothing in common.
constexpr double widest_rounding(int bytes) { return bytes == 2 ? 0.05 : 1e-3; }
constexpr double gross_gap = 0.25;

struct Survey {
  int64_t mismatches = 0;  // beyond the tolerance, and not both NaNs
  int64_t gross_gaps = 0;  // between finite floats, or any between integers
  Scales scales;
  // In order. They hold the first difference of each kind, and the greatest by each measure.
  std::vector<Excerpt> excerpts;
};

// Nothing unless the buffer holds values of just one type.
std::optional<Scalar> type_to_survey(const Buffer& buffer);

// Is given the parts in which two sides' contents of such a buffer differ, in order.
class Surveyor {
 public:
  Surveyor(const Buffer& buffer, const Tolerance& tolerance, const Scales& scales);

  void add(uint64_t offset, std::string_view first, std::string_view second);
  Survey finish() const;

 private:
  enum Measure : uint8_t {
    first_mismatch,
    first_beyond_rounding,
    first_gross,
    first_unwritten,
    first_tolerated,
    first_of_two_nans,
    first_not_finite,
    size_of_baseline,
    absolute_error,
    relative_error,
    scaled_error,
    steps_apart,
    measure_count,
  };
  struct Tally {
    int64_t mismatches = 0;
    int64_t gross_gaps = 0;
    std::array<double, measure_count> greatest{};
    std::array<Excerpt, measure_count> places{};
  };

  template <class Word, class Decode>
  void add_as(uint64_t offset, std::string_view first, std::string_view second, Decode value_of);
  void enter(Tally& tally, const Excerpt& place, double a, double b) const;

  Scalar type_;
  bool is_float_;
  int bytes_;
  Tolerance tolerance_;
  std::optional<uint64_t> poison_;
  Scales scales_;
  Tally total_;
};

}  // namespace ptxlab
