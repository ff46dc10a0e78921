#pragma once

#include <optional>

#include "model/device.hpp"

namespace ptxlab::cost {

struct InstructionCost {
  std::string form;  // in PTX
  std::string sass;  // what it became: "FADD", or "2 IMAD + SHF"
  double latency_cycles = 0;
  double results_per_clock = 0;  // on one SM
  std::string pipe;
};

struct MemoryLevel {
  std::string name;  // L1, L2 or DRAM
  double latency_cycles = 0;
  double bytes_per_second = 0;  // of the whole GPU
};

// What `ptxlab probe` measured of one kind of GPU.
struct Profile {
  int format = 1;
  DeviceInfo device;
  double clock_hz = 0;
  double launch_seconds = 0;  // of an empty kernel in a graph
  double block_seconds = 0;   // that each further empty block adds
  std::vector<MemoryLevel> memory;
  std::vector<InstructionCost> instructions;
};

std::string to_json(const Profile& profile);

// From the file if one is named, and otherwise the one that ships. Nothing unless it is of this architecture.
std::optional<Profile> find_profile(const std::string& path, int capability);

}  // namespace ptxlab::cost
