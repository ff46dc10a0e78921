#pragma once

#include "command/settings.hpp"
#include "report/report.hpp"

namespace ptxlab::command {

// Holds kernels against the budgets of ptxlab.toml.
class BudgetCheck {
 public:
  BudgetCheck(const Settings& settings, report::Report& report)
      : settings_(settings), report_(report), used_(settings.budgets.size()) {}

  void check(const std::string& symbol, binary::Arch arch, const load::Resources& resources);
  void note_unused_budgets();

 private:
  const Settings& settings_;
  report::Report& report_;
  std::vector<bool> used_;
};

}  // namespace ptxlab::command
