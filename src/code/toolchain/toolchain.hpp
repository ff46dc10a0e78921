#pragma once

#include "base/cache.hpp"

namespace ptxlab::toolchain {

// Finds NVIDIA's tools, and holds the cache of what they produced.
class Toolchain {
 public:
  explicit Toolchain(Cache cache) : cache_(std::move(cache)) {}

  const Cache& cache() const { return cache_; }
  // Empty if the tool is missing.
  static std::string find(const std::string& tool);
  static std::string require(const std::string& tool);
  static std::string how_to_install(const std::string& tool);
  // "13.0.88"; empty if the tool is missing.
  std::string version(const std::string& tool) const;

 private:
  Cache cache_;
};

// Changes whenever the program at this path is replaced.
Digest program_identity(const std::string& path);

}  // namespace ptxlab::toolchain
