#include "explain/budget.hpp"

#include "support/format.hpp"

namespace ptxlab::explain {

Strings breaches(const Budget& budget, binary::Arch arch, const load::Resources& resources) {
  Strings found;
  auto check = [&](std::optional<int64_t> limit, int64_t used, const char* what) {
    if (limit && used > *limit) found.push_back(sformat("{} {}, over the budget of {}", used, what, *limit));
  };
  check(budget.registers, resources.registers, "registers");
  check(budget.spills, resources.spill_bytes(), "bytes of spills");
  check(budget.stack, resources.stack_bytes, "bytes of stack");
  check(budget.shared, resources.shared_bytes, "bytes of shared memory");
  if (budget.spills && !resources.spill_store_bytes)
    found.emplace_back("it has a stack, and a cubin from before CUDA 13 does not say whether that holds spills");
  if (!budget.occupancy) return found;
  auto occupancy = occupancy_of(arch, resources, budget.block);
  if (!occupancy)
    found.push_back("its occupancy on " + arch.name() + " is not known");
  else if (occupancy->fraction() < *budget.occupancy - 1e-9)
    found.push_back(sformat("{:.3g}% occupancy, under the budget of {:.3g}%", 100 * occupancy->fraction(),
                            100 * *budget.occupancy));
  return found;
}

}  // namespace ptxlab::explain
