#include "workload/guessed.hpp"

#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab {

std::unique_ptr<GuessedSource> guess_source(const std::vector<infer::KernelInterface>& interfaces,
                                            const LaunchOptions& options) {
  infer::Inference inference = work_out(interfaces, options);
  std::vector<Variation> variations;
  auto kept = std::make_shared<const std::vector<infer::KernelInterface>>(interfaces);
  for (const infer::Overturn& overturn :
       inference.plan.obstacle.empty() ? overturns_of(inference) : std::vector<infer::Overturn>{})
    variations.push_back({overturn.kind, overturn.description, overturn.lengthens_loops,
                          [kept, overturn]() -> std::unique_ptr<WorkloadSource> {
                            try {
                              return std::make_unique<GuessedSource>(
                                  work_out(*kept, overturn.options, overturn.presets).plan);
                            } catch (const Error&) {
                              // A value of ours that does not suit its type, as 300 does not suit a char.
                              return nullptr;
                            }
                          }});
  return std::make_unique<GuessedSource>(std::move(inference.plan), std::move(variations));
}

}  // namespace ptxlab
