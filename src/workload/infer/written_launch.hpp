#pragma once

#include "workload/infer/planner.hpp"

namespace ptxlab::infer {

// One `kernel<<<grid, block, shared>>>(...)`, in expressions over the kernel's parameters. A part is empty if it could
// not be worked out.
struct WrittenLaunch {
  std::string grid;
  std::string block;
  std::string shared;
  int line = 0;
};

// Nothing unless the text launches the kernel, and always alike. `parameters` has an empty name for each one that is
// no number. `definitions` are those of -D, as NAME or NAME=VALUE.
std::optional<WrittenLaunch> find_written_launch(std::string_view source, const std::string& kernel,
                                                 const Strings& parameters, const Strings& definitions = {});

// The options, with the launches that the source has for both kernels where the user gave none. `remark` says what was
// taken.
LaunchOptions with_written_launches(const std::array<load::Kernel, 2>& kernels,
                                    const std::vector<KernelInterface>& interfaces, LaunchOptions options,
                                    std::string& remark);

}  // namespace ptxlab::infer
