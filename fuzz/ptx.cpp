#include "analysis/diff/ptx_form.hpp"
#include "code/ptx/module.hpp"
#include "target.hpp"

void parse_input(const std::string& input) {
  auto module = ptxlab::ptx::parse(input, "input");
  for (const auto& function : module.functions) ptxlab::diff::ptx_form(module, function);
}
