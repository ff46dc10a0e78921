#include "analysis/diff/identity.hpp"
#include "code/load/kernel.hpp"
#include "target.hpp"

void parse_input(const std::string& input) {
  auto module = std::make_shared<ptxlab::load::Module>(ptxlab::Bytes("input", input));
  ptxlab::diff::exports_of(*module);
  for (const auto& kernel : kernels_of(module)) {
    resources_of(kernel);
    ptxlab::diff::Identifier(*module).sections_to_decode(*kernel.function, true);
    module->source_of(kernel.function->section, 0);
  }
}
