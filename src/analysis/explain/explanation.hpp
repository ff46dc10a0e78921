#pragma once

#include <optional>

#include "base/location.hpp"
#include "base/text.hpp"

namespace ptxlab::explain {

enum class ReadKind { operand, into_register, into_uniform, indexed, by_address, to_stack };
constexpr const char* enum_names(ReadKind /*tag*/) { return "operand register uniform indexed address stack"; }

struct ParameterRead {
  ReadKind kind = ReadKind::operand;
  std::string instruction;
  SourceLine source;
};

struct LinePressure {
  SourceLine source;
  int live = 0;
};

// Registers that hold one variable, or the unnamed values made on one line.
struct LiveValue {
  std::string name;  // empty if it is not known
  SourceLine made_at;
  std::vector<int> registers;
};

struct RegisterUsage {
  std::optional<int> source_variables;
  std::optional<int> virtual_registers;
  std::optional<int> peak_live;
  SourceLine peak_at;
  std::vector<LinePressure> pressure;
  std::vector<LiveValue> live_at_peak;
};

enum class StackCause { array, spill, parameter, callee };
constexpr const char* enum_names(StackCause /*tag*/) { return "array spill parameter callee"; }

struct StackPart {
  StackCause cause = StackCause::array;
  int64_t bytes = 0;
  std::string name;
  SourceLine source;
  bool is_written = false;  // of a parameter: the kernel changes its copy
};

struct OccupancyPoint {
  int block = 0;
  int warps = 0;
};

struct Occupancy {
  int block = 0;
  std::string block_reason;
  int64_t dynamic_shared_bytes = 0;
  int blocks = 0;  // resident on one SM
  int warps = 0;
  int most_warps = 0;
  Strings limits;  // registers, shared memory, block size, blocks, barriers
  // What one more resident block takes, where only registers and shared memory stand in its way.
  std::optional<int> next_warps;
  std::optional<int> registers_to_save;
  std::optional<int64_t> shared_bytes_to_save;
  std::vector<OccupancyPoint> curve;

  double fraction() const { return most_warps > 0 ? static_cast<double>(warps) / most_warps : 0; }
};

struct Finding {
  std::string kind;
  std::string message;
  std::string remedy;
  SourceLine source;
};

struct SweepRow {
  int limit = 0;
  int64_t registers = 0;
  int64_t spill_store_bytes = 0;
  int64_t spill_load_bytes = 0;
  int64_t instructions = 0;
  double occupancy = 0;
};

struct ListedInstruction {
  std::string text;
  SourceLine source;
  std::string meaning;
  std::optional<int64_t> offset;  // the rest is for SASS only
  std::optional<int> live;
  std::string schedule;
};

struct Listings {
  std::vector<ListedInstruction> ptx;
  std::vector<ListedInstruction> sass;
};

}  // namespace ptxlab::explain
