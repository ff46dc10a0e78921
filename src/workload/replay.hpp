// Running a recorded launch again just as it was, to hold it against what the program's own launch did.
#pragma once

#include "code/load/recording.hpp"
#include "model/device.hpp"
#include "workload/addresses.hpp"

namespace ptxlab {

// Adds a module that ptxlab compiled, and returns its number.
size_t record_compiled(const load::Module& module, load::RecordingWriter& writer, const toolchain::Toolchain& tools);

// In the recorded shape. Its pointers are still to be found.
Launch launch_as_recorded(KernelRef kernel, const load::RecordedLaunch& recorded, std::string parameters);

// A run of a recorded launch. Its buffers lay at other addresses than in the program.
class Replayed {
 public:
  // `addresses` are the program's, by buffer.
  Replayed(const Workload& workload, const RunResult& run, std::vector<uint64_t> addresses);

  // What the run left in a buffer, with the program's addresses back in the pointers that it held before.
  std::string content(size_t buffer) const;
  // The first byte at which the program's launch left something else. `outcome` is empty if that changed nothing. Bytes
  // that the interpreter cannot vouch for are passed over.
  std::optional<uint64_t> first_difference(size_t buffer, std::string_view outcome) const;

 private:
  uint64_t in_program(uint64_t value) const;

  const Workload& workload_;
  const RunResult& run_;
  std::vector<uint64_t> addresses_;
  AddressMap in_run_;
};

}  // namespace ptxlab
