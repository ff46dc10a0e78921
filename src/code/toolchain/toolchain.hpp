#pragma once

#include "base/cache.hpp"
#include "base/process.hpp"

namespace ptxlab::toolchain {

// Finds and runs the programs that ptxlab uses, and holds the cache of what they produced.
class Toolchain {
 public:
  // Tools are also sought where an installation puts them, near `program`, which is ptxlab's.
  explicit Toolchain(Cache cache = Cache(), std::string program = {},
                     std::string temporary_prefix = new_temporary_prefix(), std::stop_token stop = {})
      : cache_(std::move(cache)),
        program_(std::move(program)),
        temporary_prefix_(std::move(temporary_prefix)),
        stop_(std::move(stop)) {}
  Toolchain without_cache() const { return Toolchain(Cache(), program_, temporary_prefix_, stop_); }

  const Cache& cache() const { return cache_; }
  const std::string& temporary_prefix() const { return temporary_prefix_; }
  const std::stop_token& stop() const { return stop_; }
  ProcessResult run(const Strings& command, const std::string& folder = {}, const Strings& environment = {}) const {
    return run_process(command, stop_, folder, environment);
  }

  // Empty if the tool is missing.
  std::string find(const std::string& tool) const;
  std::string require(const std::string& tool) const;
  static std::string how_to_install(const std::string& tool);
  // "13.0.88"; empty if the tool is missing.
  std::string version(const std::string& tool) const;

 private:
  Cache cache_;
  std::string program_;
  std::string temporary_prefix_;
  std::stop_token stop_;
};

// Changes whenever the program at this path is replaced.
Digest program_identity(const std::string& path);

}  // namespace ptxlab::toolchain
