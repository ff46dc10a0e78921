// The keys of a profile, for base/json.hpp.
#pragma once

#include "analysis/cost/profile.hpp"
#include "model/device_fields.hpp"

namespace ptxlab::cost {

void fields(auto& v, InstructionCost& x) {
  v("form", x.form);
  v("sass", x.sass);
  v("latency_cycles", x.latency_cycles);
  v("results_per_clock", x.results_per_clock);
  v("pipe", x.pipe);
}

void fields(auto& v, MemoryLevel& x) {
  v("name", x.name);
  v("latency_cycles", x.latency_cycles);
  v("bytes_per_second", x.bytes_per_second);
}

void fields(auto& v, Profile& x) {
  v("format", x.format);
  v("device", x.device);
  v("clock_hz", x.clock_hz);
  v("launch_seconds", x.launch_seconds);
  v("block_seconds", x.block_seconds);
  v("memory", x.memory);
  v("instructions", x.instructions);
}

}  // namespace ptxlab::cost
