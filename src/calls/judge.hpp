#pragma once

#include <set>

#include "analysis/floats/families.hpp"
#include "calls/kernels.hpp"
#include "calls/outputs.hpp"

namespace ptxlab::calls {

using floats::Family;

constexpr Family given_inputs = {"given", "the given inputs", ValueMix::recorded};
// Those of the test before, but for a few. An answer that is looked up by a sample of the values is then wrong.
constexpr Family nearly_the_same = {"nearly the same", "inputs from -4 to 4, right after nearly the same ones"};

// Gathers the verdicts on results, mathematics and accuracy. rounding.cpp says how.
class Judge {
 public:
  // `kernels` is null if launches cannot be watched.
  Judge(Callables& callables, Kernels* kernels, const Conditions& conditions, const ComparisonOptions& options)
      : callables_(callables), kernels_(kernels), conditions_(conditions), options_(options) {}

  // Returns whether the candidate is the less accurate there. An exception of either side is passed on only at the
  // first call, and a kernel's fault never.
  bool try_family(Subject& subject, const Family& family);
  // Runs the kernels that have PTX on the interpreter. Keep the subject small.
  void look_for_hazards(Subject& subject);
  // With no rounding, to tell other mathematics from a loss of accuracy. Likewise small.
  void try_shadows(Subject& subject);
  void note_fault(size_t side, const std::string& circumstances, const Fault& fault);

  bool has_float64() const { return has_float64_ != false; }
  bool is_settled() const { return results_.verdict == ResultsVerdict::unsafe || math_ || !obstacle_.empty(); }
  bool has_lost_gpu() const { return has_lost_gpu_; }
  prove::Results conclusion() const;

 private:
  struct Run;

  ValueSet values_for(Subject& subject, const Family& family);
  std::optional<Outcome> call(Subject& subject, size_t side, const Family& family);
  // False once there is nothing more to learn from this family.
  bool compare(Run& run, floats::ErrorPool& pool, size_t number);
  bool have_same_structure(const Run& run);
  void note_bits(const Run& run, size_t output, const BitDifference& bits);
  bool is_plainly_different(const Run& run, size_t output, const BitDifference& bits);
  bool is_random(const Run& run, size_t output);
  std::optional<ValueSet> precise_values(Subject& subject, const Outcome& baseline, const std::vector<size_t>& wanted);
  void judge_output(Run& run, size_t output, const Values* precise, floats::ErrorPool& pool, size_t number);
  void judge_outliers(Run& run, size_t output, const Values& precise, double baseline_error);
  void note_outlier(Run& run, size_t output, const Values& precise, const Outlier& worst);
  std::vector<Outlier> unexplained(const Run& run, size_t output, const Values& precise, std::vector<Outlier> outliers);
  bool judge_errors(const Run& run, const floats::ErrorPool& pool);
  void note_loss(const Run& run, prove::Accuracy loss, double relative_error, size_t output, bool is_failure);
  int64_t other_size_agreed_at(const Run& run) const;
  void note_difference(const Run& run, size_t output, int64_t index, std::string reason);

  Callables& callables_;
  Kernels* kernels_;
  const Conditions& conditions_;
  const ComparisonOptions& options_;
  prove::Results results_{ResultsVerdict::tested};
  std::optional<prove::Math> math_;  // once it differs
  std::optional<prove::Accuracy> worse_;
  bool is_worse_by_failure_ = false;
  std::string better_;
  std::vector<prove::FamilyErrors> errors_;
  std::string obstacle_;             // why there are no verdicts
  std::string doubt_;                // why the mathematics is not known, whatever shadows say
  std::vector<Family> unexplained_;  // whose large errors only shadows could put down to rounding
  bool has_outputs_ = false;
  bool has_varied_ = false;  // any argument, beyond what the user drew
  bool had_precise_ = false;
  bool was_shadowed_ = false;
  bool met_threshold_ = false;
  bool has_lost_gpu_ = false;
  bool is_steady_ = false;  // the baseline has been seen to repeat itself
  std::optional<bool> has_float64_;
  std::string float64_failure_;
  std::map<size_t, double> ordinary_sizes_;  // of each output
  std::map<ValueMix, int64_t> agreed_at_;    // the first size at which they did
  std::set<Digest> answers_;                 // of the candidate, in which it was right
  uint64_t draws_ = 0;
};

}  // namespace ptxlab::calls
