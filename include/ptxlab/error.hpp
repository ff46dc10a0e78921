#pragma once

#include <stdexcept>

// The library hides every symbol that these headers do not mark.
#define PTXLAB_PUBLIC __attribute__((visibility("default")))

namespace ptxlab {

// A command could not be carried out: bad input, a missing tool, or a machine that cannot be reached. The message
// starts with the place in the input, where there is one. A kernel that faults is a result, and no error.
struct PTXLAB_PUBLIC CommandError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The session's stop token ended the command.
struct PTXLAB_PUBLIC Cancelled : std::exception {
  const char* what() const noexcept override { return "cancelled"; }
};

}  // namespace ptxlab
