#pragma once

#include <map>
#include <mutex>

#include "model/workload.hpp"

namespace ptxlab::infer {

// How far the corner blocks of one launch touch.
struct LaunchReach {
  std::map<size_t, int64_t> buffer_bytes;
  int64_t shared_bytes = 0;
  bool is_complete = true;
  bool depends_on_data = false;
  bool fails_assertion = false;
};

// Most plans for a kernel, and all those beside one baseline, ask about the same launches.
class ReachMemo {
 public:
  LaunchReach of(const Launch& launch, const auto& trace) {
    Key key{launch.kernel,         launch.grid,       launch.block,   launch.cluster,
            launch.is_cooperative, launch.parameters, launch.pointers};
    if (std::scoped_lock lock(mutex_); known_.contains(key)) return known_.at(key);
    LaunchReach reach = trace();
    std::scoped_lock lock(mutex_);
    return known_[key] = reach;
  }

 private:
  using Key = std::tuple<KernelRef, Shape, Shape, Shape, bool, std::string, std::vector<Pointer>>;

  std::mutex mutex_;
  std::map<Key, LaunchReach> known_;
};

}  // namespace ptxlab::infer
