#pragma once

#include "prove/results.hpp"

namespace ptxlab::prove {

struct CompiledKernel {
  std::string name;
  std::string_view cubin;
  std::string_view ptx;  // may be empty
  std::vector<uint32_t> parameter_offsets;
};

bool is_reproducer(std::string_view text);

// A CUDA program that needs nothing else, runs both kernels on the witness, and exits with 1 if they differ there.
std::string reproducer(const Results& results, const std::array<CompiledKernel, 2>& kernels);

}  // namespace ptxlab::prove
