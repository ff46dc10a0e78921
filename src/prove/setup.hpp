#pragma once

#include "exec/device.hpp"
#include "prove/assumed.hpp"
#include "prove/results.hpp"

namespace ptxlab::prove {

// Where and how a pair is run.
struct Setup {
  exec::Device& device;
  exec::Device* interpreter = nullptr;  // may be the device itself; null without PTX
  Tolerance tolerance;
  uint64_t seed = 1;
  const Assumed* assumed = nullptr;
  double seconds = 1.5;  // of interpreting, after which no further test is started
  bool wants_only_faults = false;
};

}  // namespace ptxlab::prove
