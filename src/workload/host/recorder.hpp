#pragma once

#include "code/load/recording.hpp"
#include "workload/host/runtime.hpp"

namespace ptxlab::host {

// Keeps the selected launches of each kernel and shape, with the memory that they can reach, and a few more whose
// parameters differ in kind. It counts the rest.
class Recorder {
 public:
  using ContentOf = std::function<std::string_view(size_t allocation)>;

  Recorder(const Program& program, const toolchain::Toolchain& tools, load::RecordingWriter& writer,
           load::LaunchSelection selection)
      : program_(program), tools_(tools), writer_(writer), selection_(std::move(selection)) {}

  // Before it runs.
  void record(const Launch& launch, Runtime& runtime, const ContentOf& content_of);

 private:
  size_t module_number(const load::Module& module);

  const Program& program_;
  const toolchain::Toolchain& tools_;
  load::RecordingWriter& writer_;
  load::LaunchSelection selection_;
  std::map<const load::Module*, size_t> modules_;
  struct Seen {
    int64_t launches = 0;
    std::map<std::string, size_t> kept;  // their numbers in the recording, by the kind of their parameters
  };
  std::map<std::tuple<KernelRef, Shape, Shape, Shape, int64_t>, Seen> shapes_;
};

}  // namespace ptxlab::host
