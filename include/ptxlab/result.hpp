#pragma once

#include <memory>

#include "ptxlab/error.hpp"
#include "ptxlab/settings.hpp"

namespace ptxlab {

// The manual says what each verdict claims. enum_names() spells them as the JSON does.
enum class CodeVerdict { identical, rescheduled, renamed, different, added, removed };
constexpr const char* enum_names(CodeVerdict /*tag*/) {
  return "identical rescheduled renamed different added removed";
}

enum class ResultsVerdict { identical, proved, bounded, tested, differ, unsafe, unknown };
constexpr const char* enum_names(ResultsVerdict /*tag*/) {
  return "identical proved bounded tested differ unsafe unknown";
}

enum class MathVerdict { proved, bounded, tested, differ, unknown };
constexpr const char* enum_names(MathVerdict /*tag*/) { return "proved bounded tested differ unknown"; }

enum class AccuracyVerdict { same, better, worse, unknown };
constexpr const char* enum_names(AccuracyVerdict /*tag*/) { return "same better worse unknown"; }

enum class SpeedVerdict { same_code, faster, slower, no_difference, inconclusive, not_measured };
constexpr const char* enum_names(SpeedVerdict /*tag*/) {
  return "same-code faster slower no-difference inconclusive not-measured";
}

enum class SpeedSource { measured, estimated };
constexpr const char* enum_names(SpeedSource /*tag*/) { return "measured estimated"; }

struct Verdicts {
  std::string baseline;
  std::string candidate;
  CodeVerdict code = CodeVerdict::different;
  ResultsVerdict results = ResultsVerdict::unknown;
  SpeedVerdict speed = SpeedVerdict::not_measured;
  std::optional<SpeedSource> speed_source;
  MathVerdict math = MathVerdict::unknown;
  AccuracyVerdict accuracy = AccuracyVerdict::unknown;
};

// What --fail-on names.
enum class FailOn { code, results, slower, unknown, spills, math, accuracy };
constexpr const char* enum_names(FailOn /*tag*/) { return "code results slower unknown spills math accuracy"; }

enum class OutputFormat { terminal, json, markdown, csv, html };

struct RenderOptions {
  bool is_full = false;            // whole diffs and tables, and the PTX diff beside the SASS one
  bool shows_whole_diffs = false;  // but not whole tables
  bool annotates = false;          // these three are for listings
  bool shows_live = false;
  bool shows_schedule = false;
  bool has_colour = false;  // these two are for the terminal
  size_t width = 120;
};

// All that one command found. Copies are cheap, and outlive the session.
class PTXLAB_PUBLIC Result {
 public:
  struct Data;
  explicit Result(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  // One that was saved as JSON.
  static Result read(const std::string& path);

  // One for each pair. The JSON holds the evidence.
  std::vector<Verdicts> verdicts() const;
  std::string render(OutputFormat format, const RenderOptions& options = {}) const;

  // False if part of the question has no answer, as when a machine was lost.
  bool is_complete() const;
  bool has_changed_kernels() const;
  bool exceeds_a_budget() const;
  bool has_any(const std::vector<FailOn>& findings) const;

 private:
  std::shared_ptr<const Data> data_;
};

}  // namespace ptxlab
