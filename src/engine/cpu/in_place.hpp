// Launches on memory that a running program owns, and that lasts from one launch to the next.
#pragma once

#include <stop_token>

#include "engine/cpu/stream_races.hpp"
#include "model/device.hpp"

namespace ptxlab::cpu {

// Where one buffer lies.
struct Resident {
  uint64_t address = 0;  // in the buffer's own window; 0 if there is no such buffer
  char* data = nullptr;
  ByteRanges unwritten;
};

// The workload describes the buffers, which `residents` hold, and its one side is the launch. That may use any of
// them, so its parameters hold plain addresses. Returns what it printed. With checks, it updates what is unwritten,
// and fills `accesses` unless that is null. Throws FaultError.
std::string run_in_place(const Workload& workload, std::vector<Resident>& residents, bool checks,
                         const RunLimits& limits, const std::stop_token& stop, AccessSet* accesses);

}  // namespace ptxlab::cpu
