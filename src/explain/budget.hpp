#pragma once

#include "binary/names.hpp"
#include "explain/occupancy.hpp"

namespace ptxlab::explain {

// Limits that a project sets on its kernels.
struct Budget {
  std::string kernel = "*";
  std::vector<binary::Arch> archs;
  std::optional<int64_t> registers;
  std::optional<int64_t> spills;  // bytes stored and loaded
  std::optional<int64_t> stack;
  std::optional<int64_t> shared;
  std::optional<double> occupancy;  // the least, from 0 to 1
  int block = 0;
  std::string place;
};

// In words; empty if the kernel keeps to it. What cannot be known breaks a budget too.
Strings breaches(const Budget& budget, binary::Arch arch, const load::Resources& resources);

}  // namespace ptxlab::explain
