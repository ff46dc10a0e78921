#include "workload/guessed.hpp"

#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab {
namespace {

std::vector<Variation> variations_from(const std::vector<infer::Overturn>& overturns,
                                       const std::shared_ptr<const std::vector<infer::KernelInterface>>& interfaces) {
  std::vector<Variation> variations;
  variations.reserve(overturns.size());
  for (const infer::Overturn& overturn : overturns)
    variations.push_back({overturn.kind, overturn.description, overturn.lengthens_loops,
                          [interfaces, overturn]() -> std::unique_ptr<WorkloadSource> {
                            try {
                              return std::make_unique<GuessedSource>(
                                  work_out(*interfaces, overturn.options, overturn.presets).plan);
                            } catch (const Error&) {
                              // A value of ours that does not suit its type, as 300 does not suit a char.
                              return nullptr;
                            }
                          }});
  return variations;
}

}  // namespace

std::unique_ptr<GuessedSource> guess_source(const std::vector<infer::KernelInterface>& interfaces,
                                            const LaunchOptions& options) {
  infer::Inference inference = work_out(interfaces, options);
  if (!inference.plan.obstacle.empty()) return std::make_unique<GuessedSource>(std::move(inference.plan));
  auto kept = std::make_shared<const std::vector<infer::KernelInterface>>(interfaces);
  auto variations = variations_from(overturns_of(inference), kept);
  auto rivals = variations_from(rivals_of(inference), kept);
  return std::make_unique<GuessedSource>(std::move(inference.plan), std::move(variations), std::move(rivals));
}

}  // namespace ptxlab
