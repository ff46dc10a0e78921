#pragma once

#include <optional>

#include "base/files.hpp"
#include "code/toolchain/toolchain.hpp"
#include "model/term/graph.hpp"

namespace ptxlab::smt {

enum class Precision {
  exact,
  // Floats, and products and quotients of unknowns, are functions of which nothing is known. Only "impossible" holds.
  abstract,
};

// The SMT-LIB text that asks whether the conditions can all hold. It does not depend on what the terms are called, so
// the same question about other elements of a buffer is the same text.
struct Script {
  std::string text;
  term::Terms inputs;  // the variables and reads whose values it asks for, in order
  bool has_floats = false;
  bool has_arithmetic = false;  // multiplications or divisions that are hard as circuits
  bool can_be_abstracted = false;
};

Script write_script(const term::Terms& conditions, Precision precision);

enum class Outcome { possible, impossible, unknown };

struct Answer {
  Outcome outcome = Outcome::unknown;
  term::TermMap<uint64_t> values;  // of the variables and reads that matter, if it is possible
};

// cvc5 and Z3, run side by side as child processes: each is quick where the other may take minutes.
class Solver {
 public:
  // It uses those of the named ones that are installed.
  explicit Solver(const toolchain::Toolchain& tools, const Strings& names = {"cvc5", "z3"})
      : tools_(tools),
        cvc5_(has(names, "cvc5") ? tools.find("cvc5") : ""),
        z3_(has(names, "z3") ? tools.find("z3") : "") {}

  bool exists() const { return !cvc5_.empty() || !z3_.empty(); }
  // Whether the conditions can all hold.
  Answer solve(const term::Terms& conditions, double seconds);
  Answer solve(const Script& script, double seconds);

 private:
  const toolchain::Toolchain& tools_;
  std::string cvc5_;
  std::string z3_;
  std::optional<TemporaryFolder> folder_;
  std::map<std::string, std::string> replies_;  // by script
};

}  // namespace ptxlab::smt
