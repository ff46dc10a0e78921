// What each command is asked. A field means what the option in its comment does, and is written in the same way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ptxlab {

using Strings = std::vector<std::string>;

struct BuildOptions {
  Strings kernels;           // -k
  Strings archs;             // --arch, one in each; by default the GPU's, else sm_90
  Strings flags;             // for nvcc
  std::string build_folder;  // -p
  std::string keep_folder;   // --keep
};

// Each overrides a guess. Each of grid, block and shared is `VALUE`, or `KERNEL=VALUE` for some kernels only.
struct LaunchOptions {
  std::vector<int64_t> sizes;  // --size
  Strings grid;
  Strings block;
  Strings shared;
  Strings arguments;  // --arg
  Strings cluster;

  bool gives_shape() const { return !grid.empty() || !block.empty() || !shared.empty() || !cluster.empty(); }
};

struct RunLimits {
  double seconds = 10;                 // --timeout, for one launch
  uint64_t steps = uint64_t{1} << 28;  // --max-steps, for one block on the interpreter
};

// Floats are equal if they are within any one of these. With none, only if their bits are, or both are NaN.
struct Tolerance {
  uint64_t ulp = 0;
  double relative = 0;
  double absolute = 0;

  bool is_exact() const { return ulp == 0 && relative == 0 && absolute == 0; }
};

struct ResultsOptions {
  Tolerance tolerance;
  Strings assumed;            // --assume
  double proof_seconds = 10;  // --proof-time
  double error_factor = 4;    // --error-factor
};

enum class TimingMethod { graph, cold, loop };
constexpr const char* enum_names(TimingMethod /*tag*/) { return "graph cold loop"; }

struct TimingOptions {
  TimingMethod method = TimingMethod::graph;
  double threshold = 0.005;   // the least change that counts, as a fraction
  double seconds_a_size = 1;  // --max-time
};

enum class Question { code, results, speed };
constexpr const char* enum_names(Question /*tag*/) { return "code results speed"; }

// How two sides are held against each other.
struct ComparisonOptions {
  std::vector<Question> questions = {Question::code, Question::results, Question::speed};  // --only
  ResultsOptions results;
  TimingOptions timing;
  RunLimits limits;
  uint64_t seed = 1;
  bool times_identical = false;
  std::string reproducer_path;
  std::string profile_path;  // to estimate from

  bool asks(Question wanted) const {
    for (Question question : questions)  // NOLINT(readability-use-anyofallof): this header stays light.
      if (question == wanted) return true;
    return false;
  }
};

// Limits that a project sets on its kernels, as a [[budget]] in ptxlab.toml does.
struct Budget {
  std::string kernel = "*";
  Strings archs;
  std::optional<int64_t> registers;
  std::optional<int64_t> spills;  // bytes stored and loaded
  std::optional<int64_t> stack;
  std::optional<int64_t> shared;
  std::optional<double> occupancy;  // the least, from 0 to 1
  int block = 0;
  std::string place;  // where it was written, for messages
};

struct CompareSettings {
  Strings files;  // one or two
  Strings pairs;  // --pair
  Strings variants;
  BuildOptions build;
  LaunchOptions launch;
  ComparisonOptions comparison;
};

struct TuneSettings {
  Strings files;         // a source; or a recording, and a source
  Strings parameters;    // --param
  Strings conditions;    // --where
  std::string baseline;  // by default the first point
  BuildOptions build;
  LaunchOptions launch;  // its expressions may use the parameters
  ComparisonOptions comparison{.results = {.proof_seconds = 1}};
};

struct ExprSettings {
  Strings expressions;                // the first is the baseline
  std::string variable_type = "int";  // --type
  Strings variables;                  // --var
  Strings headers;                    // --include
  BuildOptions build;
  LaunchOptions launch;
  ComparisonOptions comparison;
};

struct RunSettings {
  std::string file;
  BuildOptions build;
  LaunchOptions launch;
  RunLimits limits;
  uint64_t seed = 1;
  Strings saves;  // --save
  bool runs_checks = true;
  bool lists_all_values = false;
  bool timeout_follows_size = true;  // the interpreter gets that time for each 32 MB of buffers; --timeout ends this
  // For a file with a main().
  Strings more_files;
  Strings program_arguments;  // --args
};

struct RecordSettings {
  Strings files;              // the first has main()
  std::string recording;      // -o
  BuildOptions build;         // its `kernels` are those whose launches are kept
  Strings program_arguments;  // --args
  std::string command;        // --exec: for a shell, in place of `files`
  // These count the launches of each kernel and shape.
  int64_t skip = 0;
  int64_t keep = 1;
  uint64_t reach_bytes = uint64_t{256} << 20;  // --reach: the most of an allocation to keep on each side of a pointer
};

struct ExplainSettings {
  std::string file;
  Strings variants;
  BuildOptions build;
  Strings block;
  Strings shared;
  std::vector<Budget> budgets;
  bool sweeps_registers = false;
};

struct ShowSettings {
  std::string file;
  Strings variants;
  BuildOptions build;
};

struct DiffSettings {
  Strings files;          // OLD and NEW; with a git range, the files to build
  std::string git_range;  // --git
  BuildOptions build;
  std::vector<Budget> budgets;
  std::string baseline_to_save;
  bool lists_unchanged = false;  // --all
  // The kernels that changed are compared in this recording's launches.
  std::string with_recording;  // --with
  LaunchOptions launch;
  ComparisonOptions comparison;
};

struct ProbeSettings {
  std::string profile_to_save;
};

}  // namespace ptxlab
