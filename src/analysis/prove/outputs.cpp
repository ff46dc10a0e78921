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

bool rests_on_inexact(const RunResult& run, size_t buffer, uint64_t offset, Scalar type) {
  return run.inexact.affects_all || run.buffers[buffer].is_inexact(offset, type);
}

void compare_buffer(const Buffer& buffer, size_t index, std::array<const RunResult*, 2> runs,
                    const Tolerance& tolerance, Difference& difference) {
  std::string original;
  auto content = [&](const BufferResult* result) -> const std::string& {
    return result->content.empty() ? original = buffer.initial_content() : result->content;
  };
  const std::string& first = content(&runs[0]->buffers[index]);
  const std::string& second = content(&runs[1]->buffers[index]);
  uint64_t size = std::min(first.size(), second.size());
  for (const auto& field : buffer.element.fields)
    difference.mismatches.compared += static_cast<int64_t>(size / buffer.element.size * field.count);
  if (first == second) return;
  auto is_poison = [&](const std::string& bytes, uint64_t offset, Scalar type) {
    return buffer.is_poison(std::string_view(bytes).substr(offset, size_of(type)));
  };
  buffer.element.each_scalar(size, [&](uint64_t offset, const Field& field) {
    uint64_t a = read_scalar(first, offset, field.type);
    uint64_t b = read_scalar(second, offset, field.type);
    // Two modules keep their variables at different addresses.
    if (a == b || (field.is_pointer && buffer.is_variable)) return;
    // Poison looks like a tiny float, which no tolerance should take for a computed zero.
    bool is_unwritten = is_poison(first, offset, field.type) || is_poison(second, offset, field.type);
    if (!is_unwritten && is_close(field.type, a, b, tolerance)) {
      difference.needed_tolerance |= !is_close(field.type, a, b, {});
      return;
    }
    if (rests_on_inexact(*runs[0], index, offset, field.type) ||
        rests_on_inexact(*runs[1], index, offset, field.type)) {
      if (difference.inexact_count++ == 0 && !difference.exists())
        difference.output = buffer.name + buffer.element.path_at(offset);
      return;
    }
    if (!is_unwritten) note_error(difference.mismatches, field.type, a, b);
    if (difference.mismatches.count++ > 0) return;
    difference.output = buffer.name + buffer.element.path_at(offset);
    difference.place = {index, offset, static_cast<uint64_t>(size_of(field.type))};
    difference.baseline = named_value(difference.output, field.type, a);
    difference.candidate = named_value(difference.output, field.type, b);
    if (is_unwritten)
      (is_poison(first, offset, field.type) ? difference.baseline : difference.candidate).value = "unwritten";
  });
}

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

Difference compare_outputs(const Workload& workload, const RunResult& baseline, const RunResult& candidate,
                           const Tolerance& tolerance) {
  Difference difference{.inexact = {baseline.inexact, candidate.inexact}};
  for (size_t index = 0; index < workload.buffers.size(); ++index) {
    const auto& first = baseline.buffers.at(index);
    const auto& second = candidate.buffers.at(index);
    const Buffer& buffer = workload.buffers[index];
    // A variable that only one module has is no output of the other.
    bool is_one_sided = buffer.is_variable && first.content.size() != second.content.size();
    if ((!first.changed && !second.changed) || is_one_sided || buffer.role == Buffer::Role::scratch) continue;
    difference.wrote_anything = true;
    compare_buffer(buffer, index, {&baseline, &candidate}, tolerance, difference);
  }
  compare_printed(baseline.printed, candidate.printed, baseline.inexact.affects_all || candidate.inexact.affects_all,
                  difference);
  return difference;
}

}  // namespace ptxlab::prove
