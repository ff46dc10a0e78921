#include "calls/outputs.hpp"

#include <cfloat>
#include <cmath>
#include <mutex>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace ptxlab::calls {
namespace {

constexpr int64_t stretch_elements = 1 << 14;
constexpr int64_t most_samples = 4096;

// On all cores. It leaves out the stretches in which the two have the same bits.
void each_unequal_stretch(const Values& a, const Values& b, const std::function<void(int64_t, int64_t)>& visit) {
  constexpr int64_t share = 16 * stretch_elements;
  int64_t total = a.count();
  auto bytes = [](const Values& values, int64_t first, int64_t count) {
    return values.view().substr(first * size_of(values.type), count * size_of(values.type));
  };
  parallel_for((total + share - 1) / share, [&](size_t job) {
    auto start = static_cast<int64_t>(job) * share;
    for (int64_t first = start; first < std::min(total, start + share); first += stretch_elements)
      if (int64_t count = std::min(stretch_elements, total - first);
          a.type != b.type || bytes(a, first, count) != bytes(b, first, count))
        visit(first, count);
  });
}

std::vector<double> numbers_of(const Values& values, int64_t first, int64_t count) {
  std::vector<double> numbers(count);
  values.numbers(first, count, numbers.data());
  return numbers;
}

std::vector<int64_t> sampled_places(int64_t count) {
  Random random(count);
  std::vector<int64_t> places(std::min(count, most_samples));
  for (int64_t number = 0; int64_t& place : places)
    place = count <= most_samples ? number++ : static_cast<int64_t>(random.below(count));
  return places;
}

// Beyond this an honest result may overflow, and poison lies there too.
double largest_counted(Scalar type) {
  return is_float(type)
             ? static_cast<double>(decode(type, infinity(format_of(type)) - 1)) / (type == Scalar::f16 ? 2 : 1e3)
             : HUGE_VAL;
}

// That, or else the size of a mask such as -1e9: the largest, many times over, and far from all others.
double largest_counted(const Values& precise, Scalar as_type) {
  double limit = largest_counted(as_type);
  std::map<double, int> sizes;
  for (int64_t place : sampled_places(precise.count()))
    if (double size = std::fabs(precise.number(place)); size < limit && size > 0) ++sizes[size];
  auto top = sizes.rbegin();
  return sizes.size() > 1 && top->second > 1 && top->first > 1e3 * std::next(top)->first ? top->first / 2 : limit;
}

bool is_poison(const Values& values, int64_t index) {
  uint64_t bits = values.bits(index);
  return std::ranges::any_of(poisons,
                             [&](uint8_t byte) { return bits == byte * (low_bits(8 * size_of(values.type)) / 0xff); });
}

// Where a value is too large to measure errors by, as a mask is, a side is only right or wrong.
bool misses_large_value(double value, double exact, Scalar type) {
  double largest = largest_counted(type);
  bool are_both_huge = std::signbit(value) == std::signbit(exact) && std::fabs(value) > 1.8 * largest &&
                       std::fabs(exact) > 1.8 * largest;
  return value != exact && !are_both_huge &&
         !(std::fabs(value - exact) <= std::fabs(exact) / 8 && std::isfinite(exact));
}

// To flush a subnormal float is to make one rounding at this size.
double smallest_counted(Scalar type) {
  if (!is_float(type)) return 0;
  auto smallest = static_cast<double>(decode(type, smallest_normal(format_of(type))));
  return type == Scalar::f16 ? smallest : std::ldexp(smallest, fraction_bits(type));
}

void note_mismatch(BitDifference& own, const Values& values, int64_t index, const std::array<uint64_t, 2>& bits,
                   double a, double b) {
  double gap = std::isfinite(a - b) ? std::fabs(a - b) : HUGE_VAL;
  if (own.mismatches.count++ == 0 || gap > own.mismatches.max_absolute) own.worst = index;
  own.mismatches.max_absolute = std::max(own.mismatches.max_absolute, gap);
  double relative = gap == 0 || std::isinf(gap) ? gap : gap / std::max(std::fabs(a), std::fabs(b));
  if (relative > own.mismatches.max_relative / 2 && is_float(values.type) && values.fp8 == Fp8::none &&
      !std::isnan(a - b))
    own.mismatches.max_ulp = std::max(own.mismatches.max_ulp.value_or(0), distance(values.type, bits[0], bits[1]));
  own.mismatches.max_relative = std::max(own.mismatches.max_relative, relative);
}

void note_errors(Outliers& outliers, int64_t index, std::array<double, 2> errors, double size, double limit) {
  for (double& error : errors) error = std::isnan(error) ? HUGE_VAL : error;
  for (size_t side : {0, 1}) {
    if (errors.at(side) <= limit * size || !(errors.at(side) > 4 * errors.at(1 - side))) continue;
    ++outliers.counts.at(side);
    if (side == 1) outliers.worst.push_back({index, errors[1], errors[1] / size});
  }
}

void merge(BitDifference& all, const BitDifference& own) {
  auto rank = [](const BitDifference& each) { return std::pair(each.mismatches.max_absolute, -each.worst); };
  if (own.worst >= 0 && (all.worst < 0 || rank(own) > rank(all))) all.worst = own.worst;
  all.mismatches.count += own.mismatches.count;
  all.mismatches.max_absolute = std::max(all.mismatches.max_absolute, own.mismatches.max_absolute);
  all.mismatches.max_relative = std::max(all.mismatches.max_relative, own.mismatches.max_relative);
  all.mismatches.max_ulp = std::max(all.mismatches.max_ulp, own.mismatches.max_ulp);
  for (size_t side : {0, 1}) all.unwritten.at(side) = std::max(all.unwritten.at(side), own.unwritten.at(side));
  all.needed_tolerance |= own.needed_tolerance;
}

}  // namespace

BitDifference compare_bits(const Values& baseline, const Values& candidate, const std::array<uint8_t, 2>& found,
                           const Tolerance& tolerance) {
  Scalar type = baseline.type;
  int size = size_of(type);
  bool has_floats = is_float(type);
  std::array<uint64_t, 2> poisoned{};
  for (size_t side : {0, 1}) poisoned.at(side) = found.at(side) * (low_bits(8 * size) / 0xff);
  BitDifference all{{.compared = baseline.count()}};
  std::mutex mutex;
  each_unequal_stretch(baseline, candidate, [&](int64_t first, int64_t count) {
    std::array numbers = {numbers_of(baseline, first, count), numbers_of(candidate, first, count)};
    BitDifference own;
    for (int64_t at = 0; at < count; ++at) {
      double a = numbers[0][at];
      double b = numbers[1][at];
      if ((a == b && has_floats && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b))) continue;
      std::array bits = {baseline.bits(first + at), candidate.bits(first + at)};
      std::array is_left = {bits[0] == poisoned[0], bits[1] == poisoned[1]};
      if (bits[0] == bits[1] || (is_left[0] && is_left[1])) continue;
      // Poison is a rare value, but half has few, and a byte fewer.
      for (size_t side : {0, 1})
        if (is_left.at(side) && size > 1 &&
            !(std::fabs(numbers.at(1 - side)[at]) > std::fabs(numbers.at(side)[at]) / 4))
          own.unwritten.at(side) = first + at;
      if (!tolerance.is_exact() && prove::is_close(type, bits[0], bits[1], tolerance)) {
        own.needed_tolerance = true;
        continue;
      }
      note_mismatch(own, baseline, first + at, bits, a, b);
    }
    std::scoped_lock lock(mutex);
    merge(all, own);
  });
  return all;
}

double rounding_limit(const Values& values) {
  return values.rounding() * (values.type == Scalar::f32 || values.type == Scalar::f64 ? 512
                              : values.fp8 == Fp8::none                                ? 16
                                                                                       : 2);
}

double mean_size(const Values& precise, Scalar as_type) {
  double mean = 0;
  double largest = largest_counted(precise, as_type);
  for (int64_t count = 0; int64_t place : sampled_places(precise.count()))
    if (double size = std::fabs(precise.number(place)); size < largest)
      mean += (size - mean) / static_cast<double>(++count);
  return std::max(mean, smallest_counted(as_type));
}

double sample_errors(const Values& baseline, const Values& candidate, const Values& precise, size_t output, size_t run,
                     floats::ErrorPool& pool) {
  constexpr size_t parts = 4;
  auto places = sampled_places(baseline.count());
  double mean = mean_size(precise, baseline.type);
  double largest = largest_counted(precise, baseline.type);
  std::vector<double> errors = {0};
  for (size_t number = 0; number < places.size(); ++number) {
    int64_t place = places[number];
    double exact = precise.number(place);
    if (!(std::fabs(exact) < largest)) continue;
    // A large array is evidence enough by itself, so its parts count as runs of their own.
    size_t part = places.size() >= 64 * parts ? number % parts : 0;
    pool.add({parts * run + part,
              {output, static_cast<uint64_t>(place), baseline.type},
              {exact},
              {baseline.bits(place), candidate.bits(place)}});
    double error = std::fabs(baseline.number(place) - exact) / std::max(std::fabs(exact), mean);
    errors.push_back(std::isnan(error) ? HUGE_VAL : error);
  }
  // The very worst may lie at a threshold.
  auto usual = errors.end() - 1 - std::ssize(errors) / 100;
  std::ranges::nth_element(errors, usual);
  return *usual;
}

double bias_of(const Values& values, const Values& precise) {
  double largest = largest_counted(precise, values.type);
  double excess = 0;
  double total = 0;
  double mean = mean_size(precise, values.type);
  for (int64_t place : sampled_places(values.count())) {
    double exact = precise.number(place);
    double error = (values.number(place) - exact) / exact;
    if (!(std::fabs(exact) < largest) || std::fabs(exact) < mean / 2 || !(std::fabs(error) < 0.25)) continue;
    excess += error;
    ++total;
  }
  constexpr double enough = 256;
  return total < enough ? 0 : excess / total;
}

Outliers find_outliers(const Values& baseline, const Values& candidate, const Values& precise, double limit,
                       double least_size) {
  static constexpr size_t most_kept = 64;
  bool has_floats = is_float(baseline.type);
  double mean = std::max(mean_size(precise, baseline.type), least_size);
  double largest = largest_counted(precise, baseline.type);
  auto keep_worst = [](std::vector<Outlier>& outliers) {
    auto kept = outliers.begin() + static_cast<ptrdiff_t>(std::min(most_kept, outliers.size()));
    std::ranges::partial_sort(outliers, kept, {},
                              [](const Outlier& each) { return std::pair(-each.relative, each.index); });
    outliers.erase(kept, outliers.end());
  };
  Outliers all;
  std::mutex mutex;
  each_unequal_stretch(baseline, candidate, [&](int64_t first, int64_t count) {
    std::array numbers = {numbers_of(baseline, first, count), numbers_of(candidate, first, count),
                          numbers_of(precise, first, count)};
    Outliers own;
    for (int64_t at = 0; at < count; ++at) {
      double exact = numbers[2][at];
      if (!(std::fabs(exact) < largest)) {
        if (std::isnan(exact) || misses_large_value(numbers[0][at], exact, baseline.type) ||
            !misses_large_value(numbers[1][at], exact, baseline.type) || is_poison(baseline, first + at))
          continue;
        ++own.counts[1];
        own.worst.push_back(
            {first + at, std::isnan(numbers[1][at]) ? HUGE_VAL : std::min(std::fabs(exact), DBL_MAX), 1});
        continue;
      }
      double size = std::max(std::fabs(exact), mean);
      std::array errors = {std::fabs(numbers[0][at] - exact), std::fabs(numbers[1][at] - exact)};
      // A double does not hold every 64-bit integer.
      if (!has_floats)
        errors = {static_cast<double>(baseline.bits(first + at) != precise.bits(first + at)),
                  static_cast<double>(candidate.bits(first + at) != precise.bits(first + at))};
      note_errors(own, first + at, errors, has_floats ? size : 1, has_floats ? limit : 0);
    }
    keep_worst(own.worst);
    std::scoped_lock lock(mutex);
    all.worst.insert(all.worst.end(), own.worst.begin(), own.worst.end());
    keep_worst(all.worst);
    for (size_t side : {0, 1}) all.counts.at(side) += own.counts.at(side);
  });
  return all;
}

}  // namespace ptxlab::calls
