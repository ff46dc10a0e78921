#include "workload/guessed.hpp"

#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab {
namespace {

using Interfaces = std::shared_ptr<const std::vector<infer::KernelInterface>>;

// `finish` makes the source, once the overturn has been worked out.
template <class Finish>
std::vector<Variation> variations_from(const std::vector<infer::Overturn>& overturns, const Interfaces& interfaces,
                                       const Finish& finish) {
  std::vector<Variation> variations;
  variations.reserve(overturns.size());
  for (const infer::Overturn& overturn : overturns)
    variations.push_back({overturn.kind, overturn.description, overturn.lengthens_loops,
                          [interfaces, overturn, finish]() -> std::unique_ptr<WorkloadSource> {
                            try {
                              return finish(work_out(*interfaces, overturn.options, overturn.presets));
                            } catch (const Error&) {
                              // A value of ours that does not suit its type, as 300 does not suit a char.
                              return nullptr;
                            }
                          }});
  return variations;
}

std::vector<Variation> variations_of(const infer::Inference& inference, const Interfaces& interfaces) {
  if (!inference.plan.obstacle.empty()) return {};
  return variations_from(overturns_of(inference), interfaces, [](infer::Inference varied) {
    return std::make_unique<GuessedSource>(std::move(varied.plan));
  });
}

}  // namespace

std::unique_ptr<GuessedSource> guess_source(const std::vector<infer::KernelInterface>& interfaces,
                                            const LaunchOptions& options) {
  infer::Inference inference = work_out(interfaces, options);
  if (!inference.plan.obstacle.empty()) return std::make_unique<GuessedSource>(std::move(inference.plan));
  auto kept = std::make_shared<const std::vector<infer::KernelInterface>>(interfaces);
  auto variations = variations_of(inference, kept);
  auto rivals = variations_from(rivals_of(inference), kept, [kept](const infer::Inference& rival) {
    return std::make_unique<GuessedSource>(rival.plan, variations_of(rival, kept));
  });
  return std::make_unique<GuessedSource>(std::move(inference.plan), std::move(variations), std::move(rivals));
}

}  // namespace ptxlab
