#pragma once

#include "analysis/bench/speed.hpp"
#include "analysis/cost/expression.hpp"
#include "analysis/diff/code.hpp"
#include "analysis/explain/explanation.hpp"
#include "analysis/prove/results.hpp"
#include "analysis/tune/results.hpp"
#include "code/load/kernel.hpp"

namespace ptxlab::report {

// Goes up only when an older ptxlab would misread a document; new fields do not raise it.
constexpr int current_format = 1;

struct ParameterEntry {
  std::string name;
  std::string type;
  std::string space = "constant";
  int64_t offset = 0;  // in constant bank 0
  int64_t size = 0;
  std::optional<std::vector<explain::ParameterRead>> reads;
};

// A kernel's part in a recorded program.
struct ProgramShare {
  int64_t launches = 0;
  int64_t shapes = 0;
  double threads = 0;             // in all those launches
  std::optional<double> seconds;  // likewise, if they were timed
};

struct KernelEntry {
  std::string name;
  std::string symbol;
  std::string origin;  // its variant or file, where the name alone is not enough
  std::string arch;
  load::Resources resources;
  std::vector<ParameterEntry> parameters;
  // What a command did not look into is absent.
  std::optional<explain::RegisterUsage> register_usage;
  std::optional<std::vector<explain::StackPart>> stack;
  std::optional<explain::Occupancy> occupancy;
  std::optional<std::vector<explain::Finding>> findings;
  std::vector<explain::SweepRow> sweep;
  std::optional<explain::Listings> listings;
  std::optional<cost::ExpressionCost> cost;
  std::optional<ProgramShare> in_program;

  std::string label() const { return origin.empty() ? name : name + " (" + origin + ")"; }
};

// The recorded launch at which a pair was compared.
struct RecordedUse {
  int64_t number = 1;           // among the kernel's
  int64_t shapes = 1;           // how many those are
  int64_t launches = 1;         // that the program made with this shape
  std::optional<double> share;  // of the GPU time of all recorded launches, if they were timed
};

struct Comparison {
  std::string baseline;
  std::string candidate;
  std::string arch;
  std::optional<size_t> baseline_index;  // among the report's kernels
  std::optional<size_t> candidate_index;
  diff::PtxComparison ptx;
  diff::CodeComparison code;
  std::optional<prove::Results> results;
  std::optional<bench::Speed> speed;
  std::vector<Choice> launch;
  Strings why;                // the registers or the stack moved
  bool has_new_name = false;  // or new parameter types; `diff` only
  std::optional<RecordedUse> recorded;

  // Of a pair that an earlier comparison has too.
  bool is_further_launch() const { return recorded && recorded->number > 1; }
  bool is_change() const { return code.verdict != CodeVerdict::identical || has_new_name; }
};

struct InputEntry {
  std::string path;
  std::string origin;
  Strings flags;
};

struct ToolEntry {
  std::string name;
  std::string path;  // empty if it is missing
  std::string version;
  std::string remedy;
};

struct SourceText {
  SourceLine place;
  std::string text;
};

struct Breach {
  std::string kernel;
  std::string arch;
  std::string message;
};

struct BufferEntry {
  std::string name;
  std::string type;
  int64_t count = 0;
  bool is_changed = false;
  Strings values;                // the first ones, a field at a time
  std::vector<int64_t> inexact;  // among those
};

enum class RunOutcome { finished, unsafe, unknown };
constexpr const char* enum_names(RunOutcome /*tag*/) { return "finished unsafe unknown"; }

// What is known of a whole program's run, or a recording's, beyond that of one launch.
struct ProgramRun {
  int64_t launches = 0;
  std::optional<int> exit_status;
  std::string failure;    // how it ended, unless well
  std::string recording;  // the file that was written
  int64_t launches_kept = 0;
  bool was_checked = false;  // for races and uninitialised values
  // Launches that were held against what they did in the program, and those that left the same bytes.
  int64_t launches_compared = 0;
  int64_t launches_reproduced = 0;
};

struct Run {
  RunOutcome outcome = RunOutcome::unknown;
  DeviceKind device = DeviceKind::cpu;
  std::string card;
  int64_t n = 0;
  std::vector<Choice> launch;
  std::string reason;
  std::optional<Fault> hazard;
  std::vector<BufferEntry> buffers;
  std::string printed;
  std::string inexact;
  bool is_all_inexact = false;
  double seconds = 0;
  std::optional<ProgramRun> program;
};

// All that a command found. Every output is made from this alone.
struct Report {
  int format = current_format;
  std::string command;
  std::string version;
  std::vector<InputEntry> inputs;
  std::vector<ToolEntry> toolchain;
  std::optional<DeviceInfo> device;
  std::vector<DeviceInfo> devices;  // for `doctor`, and those that --on led to
  uint64_t seed = 0;
  std::vector<Question> questions;
  std::vector<KernelEntry> kernels;
  std::vector<Comparison> comparisons;
  std::optional<Run> run;
  std::vector<tune::Point> points;
  std::optional<tune::Tuning> tuning;
  std::optional<cost::Profile> profile;
  std::map<std::string, int64_t> summary;  // kernels by code verdict
  std::vector<Breach> breaches;            // of budgets
  std::string unreadable;                  // why part of a diff has no answer, if so
  std::string cannot_launch;               // why ptxas refused a kernel that was judged all the same, if so
  Strings unfinished;                      // what a lost machine left undone
  Strings notes;
  std::vector<SourceText> sources;  // the lines that the rest refers to, in order

  bool asks(Question question) const { return std::ranges::count(questions, question) > 0; }
  std::string source_text(const SourceLine& place) const;
};

std::string to_json(const Report& report);
// `name` locates errors.
Report from_json(std::string_view text, const std::string& name);

// For the cache, which only the same build reads.
std::string to_json(const prove::Results& results);
prove::Results results_from_json(std::string_view text);

// A row for each comparison or point, and size; for a report without those, a row for each kernel or tool.
std::string to_csv(const Report& report);

}  // namespace ptxlab::report
