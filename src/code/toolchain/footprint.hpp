#pragma once

#include "code/toolchain/steps.hpp"

namespace ptxlab::toolchain {

// Every path that a run of nvcc read, or looked for in vain. While none of them is written, made or removed, the same
// command in the same environment does the same again.
struct Footprint {
  Strings folders;  // that the preprocessor searches
  Strings names;    // that it may have sought in each
  Strings paths;

  struct State {
    Digest digest;
    int64_t last_change = 0;  // in nanoseconds since 1970
  };
  State state() const;
};

// `verbose` is what the preprocessor prints under -v. There is none if the result may depend on more than files.
std::optional<Footprint> footprint_of(const Steps& steps, std::string_view verbose, const Strings& files_read,
                                      const std::string& folder, const std::string& scratch);

}  // namespace ptxlab::toolchain
