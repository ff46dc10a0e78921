#include "analysis/prove/testing.hpp"
#include "base/error.hpp"

namespace ptxlab::prove {

std::string domain_of_agreement(PairRunner& runner, const std::vector<int64_t>& agreed, int64_t failed,
                                bool allows_rounding) {
  constexpr double most_seconds = 2;
  Stopwatch watch;
  bool is_cut_short = false;
  auto agrees = [&](int64_t n) {
    is_cut_short |= watch.seconds() > most_seconds;
    if (is_cut_short) return false;
    Inputs inputs = make_inputs(runner.space(), n, ValueMix::plain, n);
    auto difference = runner.conform(inputs) ? runner.run(inputs) : std::nullopt;
    return difference && (allows_rounding ? !difference->is_gross : !difference->exists());
  };
  int64_t below = std::ranges::max(agreed);
  if (failed > below) {
    for (int64_t above = failed; above - below > 1;) {
      int64_t middle = (below + above) / 2;
      (agrees(middle) ? below : above) = middle;
    }
    bool is_threshold = !agrees(2 * below) && agrees(below / 2 + 1);
    return is_threshold && !is_cut_short ? sformat("the same up to n = {}", below) : "";
  }
  for (int64_t step = 2; step <= agreed[0]; step *= 2)
    if (failed % step != 0 && agrees(step) && agrees(3 * step) && (runner.space().degree > 1 || agrees(5 * step)))
      return !agrees(step + step / 2) && !agrees(2 * step + step / 2) && !is_cut_short
                 ? sformat("the same when n is a multiple of {}", step)
                 : "";
  return {};
}

}  // namespace ptxlab::prove
