#pragma once

#include "analysis/floats/families.hpp"
#include "analysis/floats/same_math.hpp"

namespace ptxlab::floats {

// Both sides on one input: with shadows, and then for real.
struct Trial {
  Inputs inputs;
  Workload workload;
  ExactRuns exact;
  std::vector<Place> places;
  MathFinding math;

  uint64_t work() const { return exact[0].work + exact[1].work; }
};

// Whether a family decides its values, and not the user or a guess at its structure.
bool holds_free_floats(const Argument& argument);

// Makes trials of one source, and keeps what they show of the mathematics.
class Trials {
 public:
  Trials(const prove::Setup& setup, const WorkloadSource& source, const ExactPair& pair)
      : setup_(setup), source_(source), space_(source.space()), pair_(pair) {}

  const prove::Setup& setup() const { return setup_; }
  const InputSpace& space() const { return space_; }
  const WorkloadSource& source() const { return source_; }
  const ExactPair& pair() const { return pair_; }

  // Nothing if no input fits --assume, or a side has a fault, or the mathematics is not the same.
  std::optional<Trial> attempt(const Family& family, int64_t n);
  std::optional<Trial> attempt(const Family& family, Inputs inputs);
  // The same for the witness of other bits. Returns false if it cannot be run.
  bool attempt(const prove::Example& example, const prove::Witness& witness);
  // Of the latest attempt.
  const std::optional<Fault>& fault() const { return fault_; }
  const std::string& fault_text() const { return fault_text_; }

  // Of the inputs, to follow "on".
  std::string describe(const Family& family) const;
  bool has_difference() const { return math_.verdict == MathVerdict::differ; }
  void leave_open(const std::string& reason);
  void take_over(const Trials& other, const std::string& description);
  prove::Math verdict() const;
  uint64_t work() const { return work_; }

 private:
  std::optional<Trial> run(Inputs inputs, const Family& family, bool may_grow);
  void keep_difference(Trial trial, const Family& family);

  const prove::Setup& setup_;
  const WorkloadSource& source_;
  InputSpace space_;
  const ExactPair& pair_;
  prove::Math math_{MathVerdict::tested};
  std::optional<Fault> fault_;
  std::string fault_text_;
  uint64_t attempts_ = 0;
  uint64_t work_ = 0;
  int64_t runs_ = 0;
  int64_t agreed_ = 0;
  std::set<int64_t> sizes_;
  bool needed_constants_ = false;
  bool met_singularity_ = false;
};

// Both sides on the device, with every buffer's contents. Nothing if one has a fault.
std::optional<std::array<RunResult, 2>> run_for_real(Device& device, const Workload& workload, uint64_t noise = 0);

}  // namespace ptxlab::floats
