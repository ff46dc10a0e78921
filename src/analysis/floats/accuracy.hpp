#pragma once

#include "analysis/floats/errors.hpp"
#include "analysis/floats/trials.hpp"

namespace ptxlab::floats {

// "12x"
std::string times_text(double ratio);

// Measures both sides' errors, one family of inputs at a time.
class AccuracyMeter {
 public:
  AccuracyMeter(Trials& trials, double factor) : trials_(trials), factor_(factor) {}

  // Starts from this trial, and makes more like it until one lucky rounding cannot decide.
  void measure(const Family& family, Trial first);
  // Keeps a loss that was measured at another launch.
  void take_over(const AccuracyMeter& other, const std::string& description);
  prove::Accuracy verdict() const;
  const std::optional<prove::Caveat>& caveat() const { return caveat_; }

 private:
  bool add_samples(const Trial& trial, size_t run, ErrorPool& pool);
  bool loses(const ErrorSummary& summary, size_t side) const;
  prove::Accuracy describe_loss(const Family& family, const Trial& trial, const ErrorSummary& summary) const;
  prove::Accuracy describe_failure(const Family& family, const Trial& trial, const ErrorSummary& summary) const;
  std::string place_of_error(const Workload& workload, const std::vector<Place>& places) const;

  Trials& trials_;
  double factor_;
  std::vector<prove::FamilyErrors> errors_;
  std::optional<prove::Accuracy> worse_;
  bool has_failure_ = false;
  std::string better_;
  std::string approximation_;  // the first that the interpreter had to guess
  bool rests_on_approximation_ = false;
  std::optional<prove::Caveat> caveat_;
};

}  // namespace ptxlab::floats
