#pragma once

#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

// Blocks that must run at the same time because they wait for each other: a cluster, or all of a cooperative launch.
// They take turns on one thread. Any other block is a group of its own.
class BlockGroup {
 public:
  static Shape shape_for(const RunningLaunch& launched);

  explicit BlockGroup(const RunningLaunch& launched);
  BlockGroup(const BlockGroup&) = delete;
  BlockGroup& operator=(const BlockGroup&) = delete;
  ~BlockGroup() = default;

  // Runs the group that holds this block. With `shows_others` false, the launch's observer sees that block alone.
  void run(const Shape& block, bool shows_others = true);
  std::string take_printed() { return std::exchange(common_.printed, {}); }

 private:
  void take_turns();

  const RunningLaunch& launched_;
  Shape shape_;
  GroupState common_;
  std::deque<Cluster> clusters_;
  std::deque<Machine> machines_;
};

}  // namespace ptxlab::cpu
