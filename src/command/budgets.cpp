#include "command/budgets.hpp"

#include "load/catalogue.hpp"
#include "support/format.hpp"

namespace ptxlab::command {

void BudgetCheck::check(const std::string& symbol, binary::Arch arch, const load::Resources& resources) {
  if (settings_.budgets.empty() || arch.is_ptx) return;
  binary::KernelName name(symbol);
  for (size_t index = 0; index < used_.size(); ++index) {
    const explain::Budget& budget = settings_.budgets[index];
    if (!name.matches(budget.kernel) || !load::is_wanted(arch, budget.archs)) continue;
    used_[index] = true;
    for (auto& message : breaches(budget, arch, resources))
      report_.breaches.push_back({name.name, arch.name(), std::move(message)});
  }
}

void BudgetCheck::note_unused_budgets() {
  for (size_t index = 0; index < used_.size() && settings_.kernels.empty(); ++index)
    if (!used_[index])
      report_.notes.push_back(sformat("{}: the budget for '{}' matches no kernel", settings_.budgets[index].place,
                                      settings_.budgets[index].kernel));
}

}  // namespace ptxlab::command
