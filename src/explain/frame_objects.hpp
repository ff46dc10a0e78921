#pragma once

#include "ptx/module.hpp"

namespace ptxlab::explain {

// Something that a function's PTX keeps in local memory. ptxas may yet find it a better place.
struct FrameObject {
  int64_t bytes = 0;
  std::optional<size_t> parameter;   // of which it is a copy
  bool is_read_at_run_time = false;  // at an index that is no constant
  bool is_written = false;           // other than by the copy that sets it up
  std::string passed_to;             // the function that is given its address
  SourceLine source;                 // of the use that keeps it in memory
};

std::vector<FrameObject> frame_objects(const ptx::Module& module, const ptx::Function& function);

}  // namespace ptxlab::explain
