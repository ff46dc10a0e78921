#pragma once

#include "load/kernel.hpp"

namespace ptxlab::load {

struct Resources {
  int64_t instructions = 0;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t stack_bytes = 0;
  // Not known for a kernel with a stack in a cubin from before CUDA 13.
  std::optional<int64_t> spill_store_bytes;
  std::optional<int64_t> spill_load_bytes;
  int64_t max_threads = 0;
  int64_t barriers = 0;

  bool operator==(const Resources&) const = default;
  int64_t spill_bytes() const { return spill_store_bytes.value_or(0) + spill_load_bytes.value_or(0); }
};

Resources resources_of(const Module& module, const binary::Function& function);
inline Resources resources_of(const Kernel& kernel) { return resources_of(*kernel.module, *kernel.function); }

}  // namespace ptxlab::load
