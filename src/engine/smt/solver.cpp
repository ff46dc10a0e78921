#include "engine/smt/solver.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"

namespace ptxlab::smt {
namespace {

// A solver that objects to any part of the script says so first, and that is no answer.
bool is_answer(std::string_view reply) { return reply.starts_with("unsat") || reply.starts_with("sat"); }

// The reply lists `(expression value)`. An expression may hold literals of its own, but only at a greater depth.
std::vector<uint64_t> values_in(std::string_view reply) {
  std::vector<uint64_t> values;
  int depth = 0;
  for (size_t at = 0; at + 2 < reply.size(); ++at) {
    depth += reply[at] == '(' ? 1 : reply[at] == ')' ? -1 : 0;
    if (reply[at] == '#' && depth == 2)
      std::from_chars(&reply[at + 2], reply.data() + reply.size(), values.emplace_back(),
                      reply[at + 1] == 'x' ? 16 : 2);
  }
  return values;
}

}  // namespace

Answer Solver::solve(const Script& script, double seconds) {
  if (!replies_.contains(script.text)) {
    if (!exists() || seconds <= 0) return {};
    if (!folder_) folder_.emplace(tools_.temporary_prefix());
    std::string path = *folder_ / "query.smt2";
    write_file(path, script.text);
    // Their own limits end them should we be killed first.
    auto limit = static_cast<int64_t>(std::ceil(seconds)) + 1;
    std::vector<Strings> commands;
    if (!cvc5_.empty()) commands.push_back({cvc5_, "--fp-exp", sformat("--tlimit={}", 1000 * limit), path});
    if (!cvc5_.empty() && script.has_arithmetic && !script.has_floats)
      commands.push_back({cvc5_, "--solve-bv-as-int=sum", sformat("--tlimit={}", 1000 * limit), path});
    if (!z3_.empty()) commands.push_back({z3_, sformat("-T:{}", limit), "-memory:4096", path});
    auto reply = race_processes(commands, seconds, is_answer, tools_.stop());
    if (!reply) return {};
    replies_[script.text] = *reply;
  }
  const std::string& reply = replies_[script.text];
  if (reply.starts_with("unsat")) return {Outcome::impossible};
  std::vector<uint64_t> values = values_in(reply);
  if (values.size() != script.inputs.size()) return {};
  Answer answer{Outcome::possible};
  for (size_t index = 0; index < values.size(); ++index) answer.values[script.inputs[index]] = values[index];
  return answer;
}

Answer Solver::solve(const term::Terms& conditions, double seconds) {
  if (std::ranges::any_of(conditions, [](term::Term condition) { return condition.is_constant(0); }))
    return {Outcome::impossible};
  if (std::ranges::all_of(conditions, [](term::Term condition) { return condition.is_constant(); }))
    return {Outcome::possible};
  Stopwatch watch;
  Script exact = write_script(conditions, Precision::exact);
  if (exact.can_be_abstracted &&
      solve(write_script(conditions, Precision::abstract), seconds / 3).outcome == Outcome::impossible)
    return {Outcome::impossible};
  return solve(exact, seconds - watch.seconds());
}

}  // namespace ptxlab::smt
