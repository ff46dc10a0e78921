#pragma once

#include "code/load/recording.hpp"
#include "workload/host/runtime.hpp"

namespace ptxlab::host {

// Keeps the first launch of each kernel and shape, with the memory that it can reach, and a few more whose parameters
// differ in kind. It counts the rest.
class Recorder {
 public:
  using ContentOf = std::function<std::string_view(size_t allocation)>;

  Recorder(const Program& program, const toolchain::Toolchain& tools, load::RecordingWriter& writer, Strings patterns)
      : program_(program), tools_(tools), writer_(writer), patterns_(std::move(patterns)) {}

  // Before it runs.
  void record(const Launch& launch, Runtime& runtime, const ContentOf& content_of);

 private:
  size_t module_number(const load::Kernel& kernel, const DeviceKernel& on_device);

  const Program& program_;
  const toolchain::Toolchain& tools_;
  load::RecordingWriter& writer_;
  Strings patterns_;
  std::map<const load::Module*, size_t> modules_;
  // Their numbers in the recording, by shape and then by the kind of their parameters.
  std::map<std::tuple<KernelRef, Shape, Shape, int64_t>, std::map<std::string, size_t>> launches_;
};

}  // namespace ptxlab::host
