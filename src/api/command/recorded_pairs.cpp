// Which recorded launches a pair of kernels is compared at.
#include "api/command/compare.hpp"
#include "base/error.hpp"
#include "workload/addresses.hpp"

namespace ptxlab::command {
namespace {

using RecordedAt = std::pair<load::Kernel, const load::RecordedLaunch*>;

// The parameters, with nothing left of the pointers.
std::string scalars_of(const RecordedAt& at) {
  const load::Recording& recording = *at.first.module->recording;
  AddressMap map;
  for (const load::RecordedMemory& memory : at.second->memory)
    map.add(0, memory.address, recording.size_of(memory.content));
  std::string parameters = recording.content(at.second->parameters);
  for (const Pointer& pointer : map.pointers_in(parameters)) write_scalar(parameters, pointer.position, Scalar::u64, 1);
  return parameters;
}

// A framework may have compiled several kernels under one name.
std::vector<RecordedAt> launches_like(const load::Kernel& kernel, const std::string& scalars,
                                      const std::vector<load::Kernel>& kernels) {
  std::vector<RecordedAt> found;
  for (const load::Kernel& other : kernels)
    if (other.module->recording == kernel.module->recording && other.name.demangled == kernel.name.demangled)
      for (const load::RecordedLaunch* launch : recorded_launches(other))
        if (scalars_of({other, launch}) == scalars) found.emplace_back(other, launch);
  std::ranges::sort(found, {}, &RecordedAt::second);
  return found;
}

// A kernel that was compiled at run time is often good for just the launch that it was compiled for. So a recorded
// candidate brings its own: the one that has the same scalars, and the same place among those that do.
void find_candidates_launch(Pair& pair, const std::vector<load::Kernel>& kernels) {
  std::string scalars = scalars_of({pair.kernels[0], pair.recorded});
  auto first = launches_like(pair.kernels[0], scalars, kernels);
  auto second = launches_like(pair.kernels[1], scalars, kernels);
  if (first.size() == second.size())
    std::tie(pair.kernels[1], pair.candidates_launch) =
        second.at(std::ranges::find(first, pair.recorded, &RecordedAt::second) - first.begin());
  else if (pair.kernels[1].module->recording->modules().at(pair.kernels[1].module->number_in_recording).is_built)
    pair.doubt =
        "the candidate's recording has no launch that answers to this one, and the kernel may have been compiled for "
        "other arguments";
}

}  // namespace

std::vector<Pair> at_recorded_launches(const std::vector<Pair>& pairs, const std::vector<load::Kernel>& kernels) {
  std::vector<Pair> all;
  for (const Pair& pair : pairs) {
    auto launches = recorded_launches(pair.kernels.at(pair.kernels[0].module->recording ? 0 : 1));
    if (launches.empty()) launches = {nullptr};
    for (const load::RecordedLaunch* launch : launches) {
      Pair& at_launch = all.emplace_back(Pair{.kernels = pair.kernels, .recorded = launch});
      if (pair.kernels[0].module->recording && pair.kernels[1].module->recording)
        find_candidates_launch(at_launch, kernels);
    }
  }
  return all;
}

}  // namespace ptxlab::command
