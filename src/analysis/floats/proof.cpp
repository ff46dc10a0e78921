#include "analysis/floats/proof.hpp"

#include "analysis/prove/on_unknowns.hpp"

namespace ptxlab::floats {

void prove_over_reals(const WorkloadSource& source, const InputSpace& space, const std::vector<int64_t>& sizes,
                      const cpu::Programs& programs, const ComparisonOptions& options, const std::stop_token& stop,
                      prove::Math& math) {
  prove::LaunchProof proof = prove::prove_on_unknowns(
      source, space, sizes, programs, {options.seed, {options.results.proof_seconds, options.limits.steps}}, stop);
  size_t proved = proof.sizes.size();
  bool may_stop_short = proof.is_too_large && math.verdict == MathVerdict::tested;
  if (proved == 0 || (proved < sizes.size() && !may_stop_short)) {
    if (!proof.obstacle.empty())
      math.reason += sformat("; not proved{}, because {}", proved == 0 ? "" : " at n = " + short_count(sizes[proved]),
                             proof.obstacle);
    return;
  }
  math.verdict = MathVerdict::bounded;
  math.reason = "equal as real numbers for every input, " + proof.scope;
  math.proved_sizes = proof.sizes;
  math.error_bound = proof.error_bound;
  math.assumptions = {
      {"finite", "the inputs are finite, no float overflows, and the sign of a zero decides nothing", false},
      {"defined", "nothing is divided by zero, and each function is used where it is defined", false}};
  std::ranges::copy(proof.assumptions, std::back_inserter(math.assumptions));
}

}  // namespace ptxlab::floats
