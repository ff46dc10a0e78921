#include "model/survey.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <map>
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

}  // namespace

std::optional<Scalar> type_to_survey(const Buffer& buffer) {
  const std::vector<Field> fields = buffer.element.with_gaps().fields;
  bool is_uniform = !fields.empty() && std::ranges::all_of(fields, [&](const Field& field) {
    return field.type == fields[0].type && !field.is_gap && !field.is_pointer;
  });
  return is_uniform && buffer.size % buffer.element.size == 0 ? std::optional(fields[0].type) : std::nullopt;
}

Surveyor::Surveyor(const Buffer& buffer, const Tolerance& tolerance)
    : type_(type_to_survey(buffer).value()), is_float_(is_float(type_)), bytes_(size_of(type_)), tolerance_(tolerance) {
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
  double gap = !is_float_ || !is_finite ? 1 : error == 0 ? 0 : error / std::max(larger, *scale_);
  if (is_unwritten || gap > widest_rounding(bytes_)) note(first_beyond_rounding);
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
  constexpr uint64_t samples = 1 << 14;
  constexpr uint64_t share = 1 << 16;
  const uint64_t count = first.size() / sizeof(Word);
  if (!scale_) {
    double mean = 0;
    // An odd step meets every column of a matrix.
    for (uint64_t index = 0, taken = 0; is_float_ && index < count; index += count / samples | 1) {
      double size =
          std::min(std::fabs(value_of(word_at<Word>(first, index))), std::fabs(value_of(word_at<Word>(second, index))));
      if (std::isfinite(size)) mean += (size - mean) / static_cast<double>(++taken);
    }
    scale_ = mean;
  }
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
  const std::vector<double> table = bytes_ <= 2 ? all_values_of(type_) : std::vector<double>{};
  auto from_table = [&](uint16_t bits) { return table[bits]; };
  auto decoded = [&](uint64_t bits) { return static_cast<double>(decode(type_, bits)); };
  if (type_ == Scalar::f32)
    add_as<uint32_t>(offset, first, second, [](uint32_t bits) { return double{std::bit_cast<float>(bits)}; });
  else if (type_ == Scalar::f64)
    add_as<uint64_t>(offset, first, second, [](uint64_t bits) { return std::bit_cast<double>(bits); });
  else if (bytes_ == 1)
    add_as<uint8_t>(offset, first, second, from_table);
  else if (bytes_ == 2)
    add_as<uint16_t>(offset, first, second, from_table);
  else if (bytes_ == 4)
    add_as<uint32_t>(offset, first, second, decoded);
  else
    add_as<uint64_t>(offset, first, second, decoded);
}

Survey Surveyor::finish() const {
  std::map<uint64_t, Excerpt> by_offset;
  for (size_t measure = 0; measure < measure_count; ++measure)
    if (total_.greatest.at(measure) > 0) by_offset[total_.places.at(measure).offset] = total_.places.at(measure);
  Survey survey{total_.mismatches, total_.gross_gaps, scale_.value_or(0)};
  for (const auto& [offset, excerpt] : by_offset) survey.excerpts.push_back(excerpt);
  return survey;
}

}  // namespace ptxlab
