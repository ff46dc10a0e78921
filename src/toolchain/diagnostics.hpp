#pragma once

#include "support/error.hpp"
#include "support/process.hpp"
#include "toolchain/sources.hpp"

namespace ptxlab::toolchain {

// The compiler ran to its end, and rejected the code or the flags.
struct Rejected : Error {
  using Error::Error;
};

// Throws for a tool that failed. `stand_in` is the path by which it knew the job's file.
[[noreturn]] void fail(const CompileJob& job, std::string_view tool, const ProcessResult& result,
                       const std::string& stand_in, const std::vector<Source>& sources = {});

}  // namespace ptxlab::toolchain
