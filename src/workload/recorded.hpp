#pragma once

#include "code/load/recording.hpp"
#include "model/source.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab {

// What a second recording says of the candidate.
struct RecordedCandidate {
  const load::RecordedLaunch* launch = nullptr;  // whose shape it keeps
  std::string doubt;                             // why a difference might say nothing of the kernels
};

// One recorded launch, with each of some kernels in its place. The data is first the recorded one. Further tests vary
// only the buffers whose values steer no address and no loop.
class RecordedSource : public WorkloadSource {
 public:
  // `recorded` made the launch. --grid, --block and --shared apply to the last of two sides.
  RecordedSource(const load::Kernel& recorded, const load::RecordedLaunch& launch,
                 const std::vector<infer::KernelInterface>& sides, const LaunchOptions& options,
                 const RecordedCandidate& candidate = {});

  const InputSpace& space() const override { return space_; }
  Workload workload(const Inputs& inputs) const override;
  std::vector<KernelRef> kernels() const override;

  // Where a run on the recorded data left something else than the program's own launch did; empty if nowhere.
  std::string difference_from_program(const Workload& workload, const RunResult& run) const;

 private:
  class Builder;

  InputSpace space_;
  std::vector<std::vector<Pointer>> pointers_;  // by argument: those in it
  std::vector<Side> sides_;
  std::shared_ptr<const load::Recording> recording_;
  std::vector<const load::RecordedMemory*> memory_;  // of the first arguments
};

}  // namespace ptxlab
