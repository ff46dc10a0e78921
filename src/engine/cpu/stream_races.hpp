// Two operations race if no stream, event or wait orders them, and one writes a byte that the other uses. So each
// operation's bytes are noted as it runs, and held against those of the operations that it did not wait for. Two
// atomics do not race.
#pragma once

#include <map>

#include "engine/cpu/byte_ranges.hpp"
#include "model/workload.hpp"

namespace ptxlab::cpu {

// The bytes of buffers that one operation used.
class AccessSet {
 public:
  enum class Use { read, write, atomic };

  void add(const Address& start, uint64_t bytes, Use use);
  // Of a copy or a fill.
  void add(const Operation& operation);
  // Throws a FaultError if it races with the earlier one. `what` and `earlier_what` name the two.
  void check_against(const AccessSet& earlier, const std::string& what, const std::string& earlier_what,
                     const std::vector<Buffer>& buffers) const;

 private:
  std::map<std::pair<size_t, Use>, ByteRanges> ranges_;  // by buffer
};

}  // namespace ptxlab::cpu
