#pragma once

#include "code/load/recording.hpp"
#include "model/source.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab {

// One recorded launch, with each of some kernels in its place. The data is first the recorded one. Further tests vary
// only the buffers whose values steer no address and no loop.
class RecordedSource : public WorkloadSource {
 public:
  // `recorded` made the launch. --grid, --block and --shared apply to the last of two sides.
  RecordedSource(const load::Kernel& recorded, const load::RecordedLaunch& launch,
                 const std::vector<infer::KernelInterface>& sides, const LaunchOptions& options);

  const InputSpace& space() const override { return space_; }
  Workload workload(const Inputs& inputs) const override;
  std::vector<KernelRef> kernels() const override;

 private:
  class Builder;

  InputSpace space_;
  std::vector<std::vector<Pointer>> pointers_;  // by argument: those in it
  std::vector<Side> sides_;
};

}  // namespace ptxlab
