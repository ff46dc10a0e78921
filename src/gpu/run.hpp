#pragma once

#include "gpu/context.hpp"

namespace ptxlab::gpu {

// Thrown when a kernel stored just outside a buffer, where no page boundary was close enough to stop it.
class Overrun : public std::runtime_error {
 public:
  Overrun(std::string buffer, const std::string& message) : std::runtime_error(message), buffer_(std::move(buffer)) {}
  const std::string& buffer() const { return buffer_; }

 private:
  std::string buffer_;
};

RunResult run_once(Context& context, const RunRequest& request);

}  // namespace ptxlab::gpu
