#pragma once

#include <set>

#include "engine/symbolic/thread.hpp"

namespace ptxlab::symbolic {

// Proves loops of unknown length by induction, the k-th of one kernel in step with the k-th of the other.
class Induction : public LoopPolicy {
 public:
  explicit Induction(SymbolicInputs& symbols) : LoopPolicy(0), symbols_(symbols) {}

  void start_run() { rounds_ = {}; }
  // After both kernels have run. Returns true if a guess failed, and they must run again.
  bool refine();
  bool is_needed() const { return !rounds_[0].empty() || !rounds_[1].empty(); }
  void require_same_rounds(std::array<Trace*, 2> traces, Obligations& obligations) const;
  // The variables that stand for a multiple of this term, the number of rounds so far.
  Terms multiples_of(Term step) const;
  // That no index that strides over the grid wraps round.
  Terms indices_stay_in_range(Term blocks) const;

  std::optional<size_t> enter(Thread& thread, Path& path, const semantics::Loop& loop) override;
  void end_round(Thread& thread, const Path& path, size_t summary) override;
  bool repeats(Thread& thread, const semantics::Position& head, int rounds) override;
  void note_store(Thread& thread, const Array& array) override;

 private:
  // What we take a register to hold at the head of the loop.
  struct Guess {
    Term step;  // its first value, plus this much a round; if none, the unknown that its class shares
    int revisions = 0;
    size_t kind = 0;
  };
  struct Carried {
    Slot slot = 0;
    Guess* guess = nullptr;
    Term first;
    Term value;
    Term next;
  };
  struct Round {
    Term is_entered;
    Term is_repeated;
    Memory at_entry;
    Memory at_end;
    std::vector<Carried> carried;
  };

  Term value_in_round(size_t summary, const Carried& carried);
  static bool refine_steps(size_t summary, Round& round);
  bool refine_classes(size_t summary);
  std::vector<const Carried*> unknowns_of(size_t summary) const;

  SymbolicInputs& symbols_;
  std::array<std::set<semantics::Position>, 2> heads_;
  std::map<std::tuple<size_t, size_t, Slot>, Guess> guesses_;     // by kernel, summary and slot
  std::map<size_t, std::map<std::string, const Array*>> stored_;  // by summary
  std::map<std::pair<Term, size_t>, Term> multiples_;
  std::array<std::vector<Round>, 2> rounds_;
};

}  // namespace ptxlab::symbolic
