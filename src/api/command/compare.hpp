// The parts of `compare`.
#pragma once

#include "api/command/workspace.hpp"
#include "code/load/recording.hpp"
#include "workload/guessed.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::command {

// A baseline and a candidate, on their way through the questions.
struct Pair {
  std::array<load::Kernel, 2> kernels;
  std::vector<infer::KernelInterface> interfaces;
  report::Comparison* comparison = nullptr;  // in the report, where the answers go
  std::string title;
  const load::RecordedLaunch* recorded = nullptr;           // at which they are compared
  const load::RecordedLaunch* candidates_launch = nullptr;  // whose shape a recorded candidate keeps
  std::string doubt;                                        // why a difference might say nothing of the kernels
  bool needs_results = false;
  bool needs_speed = false;
  // Only if one of those is needed.
  std::unique_ptr<WorkloadSource> source;
  std::vector<Device*> gpus;
  std::string timing_obstacle;
  std::unique_ptr<bench::Sweep> sweep;
};

// `names` holds, by symbol, what to call kernels whose own names would mean nothing to the user.
report::Report compare_named(Context& context, const CompareSettings& settings,
                             const std::map<std::string, std::string>& names);

// Which kernels to compare, given the kernels of each input. Kernels that are left out are named in the report's notes.
std::vector<Pair> choose_pairs(const CompareSettings& settings, Workspace& workspace,
                               const std::vector<std::vector<load::Kernel>>& kernels);

// Each pair once for each launch that a recording has of it. `kernels` are those of all inputs.
std::vector<Pair> at_recorded_launches(const std::vector<Pair>& pairs, const std::vector<load::Kernel>& kernels);

// BASELINE:CANDIDATE.
std::array<std::string, 2> split_pair(const std::string& text);

bool is_host_function(const std::string& name, const std::vector<load::Kernel>& kernels);
void refuse_shape_for_host_functions(const LaunchOptions& launch);
// What host code is told of the GPU.
DeviceInfo card_for_host_code(Context& context, binary::Arch arch);
bool names_host_functions(const CompareSettings& settings, const Workspace& workspace,
                          const std::vector<std::vector<load::Kernel>>& kernels);
// Each with its comparison, which has the verdict on code, and its source.
std::vector<Pair> host_function_pairs(Context& context, const CompareSettings& settings, Workspace& workspace,
                                      const std::vector<std::vector<load::Kernel>>& kernels);

// Throws if --reproducer would replace some other file.
void check_reproducer_path(const ComparisonOptions& options);

// Gives the answers that follow from the code alone, and notes which are still open.
void note_open_questions(const ComparisonOptions& options, const report::Report& report, Pair& pair, bool is_same);

// For `diff --with`. `changed` holds, by comparison of the report, the old and the new kernel where there are both.
void compare_in_recording(Context& context, const DiffSettings& settings,
                          const std::map<size_t, std::array<load::Kernel, 2>>& changed, report::Report& report);

// The verdicts on results, mathematics and accuracy. With no device, on this machine's interpreter.
void compare_results_of(const Context& context, const ComparisonOptions& options, Pair& pair, Device* device);

// Answers what is still open of each pair.
void run_experiments(Context& context, const ComparisonOptions& options, std::vector<Pair>& pairs,
                     report::Report& report);

// Adds what the interpreter's counts say to a speed that was measured. One that had no GPU is estimated from them, if
// there is a profile.
void add_counts(const Pair& pair, const std::string& profile_path);

// Why the sides took the times that they did at one size, on this card.
Strings causes_at(const Pair& pair, const bench::Point& measured, const std::string& card,
                  const std::string& profile_path);

// Bank conflicts and uncoalesced accesses, at the launch that would be guessed.
std::vector<explain::Finding> access_findings(const load::Kernel& kernel, const LaunchOptions& launch);

}  // namespace ptxlab::command
