#pragma once

#include <cstdint>

namespace ptxlab {

// SplitMix64. The standard distributions differ between libraries, and a seed must give the same inputs everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  // A bound of 0 stands for 2^64.
  uint64_t below(uint64_t bound) { return bound == 0 ? next() : next() % bound; }
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace ptxlab
