#include <cmath>

#include "analysis/faults.hpp"
#include "analysis/prove/testing.hpp"
#include "base/error.hpp"

namespace ptxlab::prove {
namespace {

void note_error(Mismatches& mismatches, Scalar type, uint64_t a, uint64_t b) {
  long double first = decode(type, a);
  long double second = decode(type, b);
  bool is_finite = std::isfinite(first) && std::isfinite(second);
  long double error = is_finite ? std::fabs(first - second) : HUGE_VALL;
  long double relative = !is_finite ? error : error == 0 ? 0 : error / std::max(std::fabs(first), std::fabs(second));
  mismatches.max_absolute = std::max(mismatches.max_absolute, static_cast<double>(error));
  mismatches.max_relative = std::max(mismatches.max_relative, static_cast<double>(relative));
  if (is_float(type) && !std::isnan(first) && !std::isnan(second))
    mismatches.max_ulp = std::max(mismatches.max_ulp.value_or(0), distance(type, a, b));
}

// Compares one buffer byte for byte. Its type only says how to show a value, and what counts as rounding.
class BufferComparison {
 public:
  BufferComparison(const Buffer& buffer, size_t index, const PairOutputs& outputs, const Tolerance& tolerance,
                   Difference& difference)
      : buffer_(buffer), index_(index), outputs_(outputs), tolerance_(tolerance), difference_(difference) {}

  void run() {
    if (outputs_.runs[0].buffers[index_].is_held) {
      count_compared(buffer_.size);
      read_survey(outputs_.runs[1].buffers[index_].survey);
      return;
    }
    const std::string& first = content(outputs_.runs[0]);
    const std::string& second = content(outputs_.runs[1]);
    uint64_t size = std::min(first.size(), second.size());
    count_compared(size);
    if (first == second) return;
    scale_ = scale_of_start(buffer_.element, first, second);
    buffer_.element.with_gaps().each_scalar(size, [&](uint64_t offset, const Field& field) {
      std::array bits = {read_scalar(first, offset, field.type), read_scalar(second, offset, field.type)};
      // Two modules keep their variables at different addresses.
      if (bits[0] != bits[1] && !(field.is_pointer && buffer_.is_variable)) compare(offset, field, bits);
    });
  }

 private:
  using Bits = std::array<uint64_t, 2>;

  void count_compared(uint64_t size) {
    for (const auto& field : buffer_.element.fields)
      difference_.mismatches.compared += static_cast<int64_t>(size / buffer_.element.size * field.count);
  }

  void read_survey(const Survey& survey) {
    scale_ = survey.scales.of_start;
    int64_t& count = difference_.mismatches.count;
    int64_t before = count;
    for (const Excerpt& excerpt : survey.excerpts) compare(excerpt.offset, buffer_.element.fields[0], excerpt.bits);
    if (count > before) count = std::max(count, before + survey.mismatches);
  }

  const std::string& content(const RunResult& run) {
    const std::string& own = run.buffers[index_].content;
    if (own.empty() && original_.empty()) original_ = buffer_.initial_content();
    return own.empty() ? original_ : own;
  }

  bool is_beyond_rounding(Scalar type, const Bits& bits) const {
    long double a = decode(type, bits[0]);
    long double b = decode(type, bits[1]);
    long double share = widest_rounding(size_of(type));
    return !is_float(type) || !std::isfinite(a) || !std::isfinite(b) ||
           std::fabs(a - b) > share * std::max({std::fabs(a), std::fabs(b), scale_});
  }

  bool is_marked(const RunResult& run, Inexactness kind, uint64_t offset, Scalar type) const {
    return run.buffers[index_].is(kind, offset, type);
  }

  // Only NaNs that arithmetic made count as one. Any other is somebody's bits.
  bool nans_count_as_one(uint64_t offset, Scalar type, const Bits& bits) {
    if (!tolerance_.is_exact()) return true;
    auto is_open = [&](size_t side) {
      const RunResult& run = outputs_.marks->at(side);
      return run.inexact.affects_all || run.buffers[index_].is_inexact(offset, type) ||
             is_marked(run, Inexactness::which_nan, offset, type);
    };
    auto is_computed = [&](size_t side) { return is_open(side) || bits.at(side) == usual_nan(format_of(type)); };
    if (outputs_.marks && is_computed(0) && is_computed(1)) return true;
    bool is_unknown = !outputs_.marks || (outputs_.marks == &outputs_.runs && (is_open(0) || is_open(1)));
    difference_.met_open_nan |= is_unknown;
    return is_unknown;
  }

  // Whether the two stay far apart beside how much noise moves either.
  bool exceeds_errors(uint64_t offset, Scalar type, const Bits& bits) {
    if (is_float(type) && !is_beyond_rounding(type, bits) &&
        distance(type, bits[0], bits[1]) <= (size_of(type) == 2 ? 4U : 256U))
      return false;
    difference_.may_exceed_errors = true;
    long double spread = 0;
    for (size_t side : {0, 1}) {
      if (outputs_.noisy.at(side).empty()) return false;
      long double own = decode(type, bits.at(side));
      for (const RunResult& run : outputs_.noisy.at(side)) {
        long double moved = decode(type, read_scalar(content(run), offset, type));
        if (moved != own && !(std::isnan(moved) && std::isnan(own)))
          spread += std::fabs(moved - own) / static_cast<long double>(outputs_.noisy.at(side).size());
      }
    }
    long double first = decode(type, bits[0]);
    long double gap = std::fabs(first - decode(type, bits[1]));
    long double allowed = is_float(type) ? tolerance_.absolute + tolerance_.relative * std::fabs(first) : 0;
    return std::isfinite(spread) && (spread == 0 || !std::isfinite(gap) || gap > allowed + 16 * spread);
  }

  bool is_certain(uint64_t offset, Scalar type, const Bits& bits) {
    bool is_approximate = false;
    for (const RunResult& run : outputs_.runs) {
      bool is_open = is_marked(run, Inexactness::inexact, offset, type) ||
                     (!is_float(type) && is_marked(run, Inexactness::which_nan, offset, type));
      if (is_open || (run.inexact.affects_all && !run.inexact.has_error_bound)) return false;
      is_approximate |= run.inexact.affects_all || is_marked(run, Inexactness::approximate, offset, type);
    }
    return !is_approximate || exceeds_errors(offset, type, bits);
  }

  void compare(uint64_t offset, const Field& field, const Bits& bits) {
    Scalar type = field.type;
    auto is_poison = [&](size_t side) { return buffer_.is_poison(bits.at(side), type); };
    // Poison looks like a tiny float, which no tolerance should take for a computed zero.
    bool is_unwritten = is_poison(0) || is_poison(1);
    bool are_nans = is_float(type) && is_nan(format_of(type), bits[0]) && is_nan(format_of(type), bits[1]);
    if (are_nans ? nans_count_as_one(offset, type, bits)
                 : !is_unwritten && is_close(type, bits[0], bits[1], tolerance_)) {
      difference_.needed_tolerance |= !are_nans;
      return;
    }
    if (!is_certain(offset, type, bits)) {
      if (difference_.inexact_count++ == 0 && !difference_.exists())
        difference_.output = buffer_.name + buffer_.element.path_at(offset);
      return;
    }
    if (!is_unwritten && !are_nans) note_error(difference_.mismatches, type, bits[0], bits[1]);
    bool is_gross = !are_nans && (is_unwritten || is_beyond_rounding(type, bits));
    bool is_worse = (is_gross && !difference_.is_gross) || (!are_nans && difference_.is_of_nan_bits) ||
                    (!field.is_gap && is_gross && difference_.is_in_padding);
    if (difference_.mismatches.count++ > 0 && !is_worse) return;
    difference_.is_gross = is_gross;
    difference_.is_of_nan_bits = are_nans;
    difference_.is_in_padding = field.is_gap;
    difference_.output = buffer_.name + buffer_.element.path_at(offset);
    difference_.place = {index_, offset, static_cast<uint64_t>(size_of(type))};
    difference_.baseline = named_value(difference_.output, type, bits[0]);
    difference_.candidate = named_value(difference_.output, type, bits[1]);
    if (is_unwritten) (is_poison(0) ? difference_.baseline : difference_.candidate).value = "unwritten";
  }

  const Buffer& buffer_;
  size_t index_;
  const PairOutputs& outputs_;
  const Tolerance& tolerance_;
  Difference& difference_;
  std::string original_;
  long double scale_ = 0;
};

// Threads print in any order, and the driver drops lines once its buffer is full.
void compare_printed(const std::string& baseline, const std::string& candidate, bool is_inexact,
                     Difference& difference) {
  constexpr size_t most_lines = 2048;
  auto first = lines_of(baseline);
  auto second = lines_of(candidate);
  if (std::max(first.size(), second.size()) > most_lines ||
      std::max(baseline.size(), candidate.size()) > 64 * most_lines)
    return;
  difference.wrote_anything |= !first.empty() || !second.empty();
  std::ranges::sort(first);
  std::ranges::sort(second);
  auto [a, b] = std::ranges::mismatch(first, second);
  difference.mismatches.compared += std::ssize(first);
  if ((a == first.end() && b == second.end()) || difference.exists()) return;
  ++(is_inexact ? difference.inexact_count : difference.mismatches.count);
  difference.is_gross = !is_inexact;
  difference.output = "a printed line";
  difference.baseline = {difference.output, a == first.end() ? "nothing" : sformat("\"{}\"", a->substr(0, 100))};
  difference.candidate = {difference.output, b == second.end() ? "nothing" : sformat("\"{}\"", b->substr(0, 100))};
}

}  // namespace

bool is_close(Scalar type, uint64_t a, uint64_t b, const Tolerance& tolerance) {
  if (a == b || !is_float(type)) return a == b;
  long double first = decode(type, a);
  long double second = decode(type, b);
  if (std::isnan(first) || std::isnan(second)) return std::isnan(first) && std::isnan(second);
  if (tolerance.ulp > 0 && distance(type, a, b) <= tolerance.ulp) return true;
  if (std::isinf(first) || std::isinf(second) || (tolerance.relative == 0 && tolerance.absolute == 0)) return false;
  return std::fabs(first - second) <= tolerance.absolute + tolerance.relative * std::fabs(first);
}

NamedValue named_value(std::string name, Scalar type, uint64_t bits) {
  return {std::move(name), value_text(type, bits), sformat("0x{:0{}x}", bits, 2 * size_of(type))};
}

Difference compare_outputs(const Workload& workload, const PairOutputs& outputs, const Tolerance& tolerance) {
  const auto& [baseline, candidate] = outputs.runs;
  Difference difference{.inexact = {baseline.inexact, candidate.inexact}};
  for (size_t index = 0; index < workload.buffers.size(); ++index) {
    const auto& first = baseline.buffers.at(index);
    const auto& second = candidate.buffers.at(index);
    const Buffer& buffer = workload.buffers[index];
    // A variable that only one module has is no output of the other.
    bool is_one_sided = buffer.is_variable && first.content.size() != second.content.size();
    if ((!first.changed && !second.changed) || is_one_sided || buffer.role == Buffer::Role::scratch) continue;
    difference.wrote_anything = true;
    BufferComparison(buffer, index, outputs, tolerance, difference).run();
  }
  compare_printed(baseline.printed, candidate.printed, baseline.inexact.affects_all || candidate.inexact.affects_all,
                  difference);
  return difference;
}

}  // namespace ptxlab::prove
