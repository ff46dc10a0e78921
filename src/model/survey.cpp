#include "model/survey.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <span>

#include "base/parallel.hpp"

namespace ptxlab {
namespace {

template <class Word>
Word word_at(std::string_view bytes, uint64_t index) {
  Word word = 0;
  std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

// By their bits, for a type of one or two bytes.
std::vector<double> all_values_of(Scalar type) {
  std::vector<double> values(size_t{1} << 8 * size_of(type));
  for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = static_cast<double>(decode(type, bits));
  return values;
}

// Calls use(a word of the type's width, a quick way from its bits to its value).
void with_decoder(Scalar type, const auto& use) {
  const int bytes = size_of(type);
  const std::vector<double> table = bytes <= 2 ? all_values_of(type) : std::vector<double>{};
  auto from_table = [&](uint16_t bits) { return table[bits]; };
  auto decoded = [&](uint64_t bits) { return static_cast<double>(decode(type, bits)); };
  if (type == Scalar::f32)
    use(uint32_t{}, [](uint32_t bits) { return double{std::bit_cast<float>(bits)}; });
  else if (type == Scalar::f64)
    use(uint64_t{}, [](uint64_t bits) { return std::bit_cast<double>(bits); });
  else if (bytes == 1)
    use(uint8_t{}, from_table);
  else if (bytes == 2)
    use(uint16_t{}, from_table);
  else if (bytes == 4)
    use(uint32_t{}, decoded);
  else
    use(uint64_t{}, decoded);
}

// The values that one core takes at a time.
constexpr uint64_t share = 1 << 16;

}  // namespace

double scale_of_start(const Layout& element, std::string_view first, std::string_view second) {
  long double mean = 0;
  int64_t count = 0;
  auto size = std::min<uint64_t>({first.size(), second.size(), std::max(start_bytes, element.size)});
  element.each_scalar(size, [&](uint64_t offset, const Field& field) {
    long double value = std::min(std::fabs(decode(field.type, read_scalar(first, offset, field.type))),
                                 std::fabs(decode(field.type, read_scalar(second, offset, field.type))));
    if (is_float(field.type) && std::isfinite(value)) mean += (value - mean) / static_cast<long double>(++count);
  });
  return static_cast<double>(mean);
}

long double sum_of_sizes(Scalar type, std::string_view values) {
  const uint64_t count = is_float(type) ? values.size() / size_of(type) : 0;
  std::vector<long double> sums((count + share - 1) / share);
  with_decoder(type, [&]<class Word>(Word, const auto& value_of) {
    parallel_for(sums.size(), [&](size_t part) {
      // Doubles could overflow a double.
      std::conditional_t<sizeof(Word) == 8, long double, double> sum = 0;
      for (uint64_t index = part * share; index < std::min(count, (part + 1) * share); ++index)
        if (double value = value_of(word_at<Word>(values, index)); std::isfinite(value)) sum += std::fabs(value);
      sums[part] = sum;
    });
  });
  return std::reduce(sums.begin(), sums.end());
}

std::optional<Scalar> type_to_survey(const Buffer& buffer) {
  const std::vector<Field> fields = buffer.element.with_gaps().fields;
  bool is_uniform = !fields.empty() && std::ranges::all_of(fields, [&](const Field& field) {
    return field.type == fields[0].type && !field.is_gap && !field.is_pointer;
  });
  return is_uniform && buffer.size % buffer.element.size == 0 ? std::optional(fields[0].type) : std::nullopt;
}

Surveyor::Surveyor(const Buffer& buffer, const Tolerance& tolerance, const Scales& scales)
    : type_(type_to_survey(buffer).value()),
      is_float_(is_float(type_)),
      bytes_(size_of(type_)),
      tolerance_(tolerance),
      scales_(scales) {
  if (buffer.is_poisoned && bytes_ > 1) poison_ = read_scalar(repeat_to(buffer.pattern, bytes_), 0, type_);
}

[[gnu::always_inline]] inline void Surveyor::enter(Tally& tally, const Excerpt& place, double a, double b) const {
  auto note = [&](Measure measure, double amount = 1) {
    if (!(amount > tally.greatest[measure])) return;
    tally.greatest[measure] = amount;
    tally.places[measure] = place;
  };
  note(size_of_baseline, std::isnan(a) ? HUGE_VAL : std::fabs(a));
  if (!std::isfinite(b)) note(first_not_finite);
  if (std::isnan(a) && std::isnan(b)) {
    note(first_of_two_nans);
    return;
  }
  bool is_unwritten = place.bits[0] == poison_ || place.bits[1] == poison_;
  bool is_finite = std::isfinite(a) && std::isfinite(b);
  double error = is_finite ? std::fabs(a - b) : HUGE_VAL;
  uint64_t steps = 0;
  if (is_float_ && !std::isnan(a) && !std::isnan(b)) {
    uint64_t sign = uint64_t{1} << (8 * bytes_ - 1);
    auto first = static_cast<int64_t>(place.bits[0] & ~sign);
    auto second = static_cast<int64_t>(place.bits[1] & ~sign);
    steps = ((place.bits[0] ^ place.bits[1]) & sign) != 0 ? static_cast<uint64_t>(first) + second
                                                          : std::abs(first - second);
    bool has_margin = is_finite && (tolerance_.absolute != 0 || tolerance_.relative != 0);
    if (!is_unwritten && ((tolerance_.ulp > 0 && steps <= tolerance_.ulp) ||
                          (has_margin && error <= tolerance_.absolute + tolerance_.relative * std::fabs(a)))) {
      note(first_tolerated);
      return;
    }
  }
  ++tally.mismatches;
  note(first_mismatch);
  double larger = std::max(std::fabs(a), std::fabs(b));
  double gap = !is_float_ || !is_finite ? 1 : error == 0 ? 0 : error / std::max(larger, scales_.of_baseline);
  if (is_unwritten || !is_float_ || !is_finite || error > widest_rounding(bytes_) * std::max(larger, scales_.of_start))
    note(first_beyond_rounding);
  if (is_finite && gap > gross_gap) {
    ++tally.gross_gaps;
    note(first_gross);
  }
  note(scaled_error, gap);
  if (is_unwritten) {
    note(first_unwritten);
    return;
  }
  note(absolute_error, error);
  note(relative_error, is_finite ? error / larger : error);
  note(steps_apart, static_cast<double>(steps));
}

template <class Word, class Decode>
void Surveyor::add_as(uint64_t offset, std::string_view first, std::string_view second, Decode value_of) {
  const uint64_t count = first.size() / sizeof(Word);
  std::vector<Tally> tallies((count + share - 1) / share);
  parallel_for(tallies.size(), [&](size_t part) {
    Tally tally;
    const uint64_t end = std::min(count, (part + 1) * share);
    // With no branch, since which values differ cannot be foreseen.
    std::array<uint64_t, 256> differing{};
    for (uint64_t start = part * share; start < end; start += differing.size()) {
      size_t found = 0;
      for (uint64_t index = start; index < std::min(end, start + differing.size()); ++index) {
        differing[found] = index;
        found += word_at<Word>(first, index) != word_at<Word>(second, index) ? 1 : 0;
      }
      for (uint64_t index : std::span(differing).first(found)) {
        auto a = word_at<Word>(first, index);
        auto b = word_at<Word>(second, index);
        enter(tally, {offset + index * sizeof(Word), {a, b}}, value_of(a), value_of(b));
      }
    }
    tallies[part] = tally;
  });
  for (const Tally& tally : tallies) {
    total_.mismatches += tally.mismatches;
    total_.gross_gaps += tally.gross_gaps;
    for (size_t measure = 0; measure < measure_count; ++measure) {
      if (tally.greatest.at(measure) <= total_.greatest.at(measure)) continue;
      total_.greatest.at(measure) = tally.greatest.at(measure);
      total_.places.at(measure) = tally.places.at(measure);
    }
  }
}

void Surveyor::add(uint64_t offset, std::string_view first, std::string_view second) {
  with_decoder(type_, [&]<class Word>(Word, const auto& value_of) { add_as<Word>(offset, first, second, value_of); });
}

Survey Surveyor::finish() const {
  std::map<uint64_t, Excerpt> by_offset;
  for (size_t measure = 0; measure < measure_count; ++measure)
    if (total_.greatest.at(measure) > 0) by_offset[total_.places.at(measure).offset] = total_.places.at(measure);
  Survey survey{total_.mismatches, total_.gross_gaps, scales_};
  for (const auto& [offset, excerpt] : by_offset) survey.excerpts.push_back(excerpt);
  return survey;
}

}  // namespace ptxlab
