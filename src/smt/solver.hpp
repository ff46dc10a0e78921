#pragma once

#include <optional>

#include "smt/script.hpp"
#include "support/files.hpp"

namespace ptxlab::smt {

enum class Outcome { possible, impossible, unknown };

struct Answer {
  Outcome outcome = Outcome::unknown;
  term::TermMap<uint64_t> values;  // of the variables and reads that matter, if it is possible
};

// cvc5 and Z3, run side by side as child processes: each is quick where the other may take minutes.
class Solver {
 public:
  // An empty path for one that is missing.
  Solver(std::string cvc5, std::string z3) : cvc5_(std::move(cvc5)), z3_(std::move(z3)) {}

  bool exists() const { return !cvc5_.empty() || !z3_.empty(); }
  // Whether the conditions can all hold.
  Answer solve(const term::Terms& conditions, double seconds);
  Answer solve(const Script& script, double seconds);

 private:
  std::string cvc5_;
  std::string z3_;
  std::optional<TemporaryFolder> folder_;
  std::map<std::string, std::string> replies_;  // by script
};

}  // namespace ptxlab::smt
