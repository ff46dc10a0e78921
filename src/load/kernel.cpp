#include "load/kernel.hpp"

#include "support/error.hpp"

namespace ptxlab::load {

const sass::Listing* Module::listing(uint32_t section) const {
  auto found = decoded.find(section);
  return found != decoded.end() && found->second.problem.empty() ? &found->second.listing : nullptr;
}

SourceLine Module::source_of(uint32_t section, uint64_t offset) {
  if (!source_lines_) source_lines_.emplace(cubin);
  return source_lines_->find(section, offset);
}

const DebugFunction* Kernel::debug() const {
  if (!module->debug) return nullptr;
  auto found = module->debug->functions.find(binary::stable_symbol(function->name));
  return found == module->debug->functions.end() ? nullptr : &found->second;
}

std::vector<Kernel> kernels_of(const std::shared_ptr<Module>& module) {
  std::vector<Kernel> kernels;
  for (const auto& [section, function] : module->cubin.functions())
    if (function.is_kernel) kernels.push_back({module, &function, binary::KernelName(function.name)});
  // ptxas writes the sections last kernel first.
  std::ranges::reverse(kernels);
  if (module->ptx) std::ranges::stable_sort(kernels, {}, &Kernel::ptx);
  return kernels;
}

std::vector<Kernel> select(const std::vector<Kernel>& kernels, const Strings& patterns) {
  if (patterns.empty()) return kernels;
  std::vector<Kernel> chosen;
  std::vector<bool> taken(kernels.size());
  for (const auto& pattern : patterns) {
    bool matched = false;
    for (size_t index = 0; index < kernels.size(); ++index) {
      if (!kernels[index].name.matches(pattern)) continue;
      matched = true;
      if (!taken[index]) chosen.push_back(kernels[index]);
      taken[index] = true;
    }
    if (matched) continue;
    Strings names;
    for (const auto& kernel : kernels)
      if (names.size() < 1000) add_once(names, kernel.name.bare);
    throw Error("no kernel matches '{}'; there {} {}", pattern, names.size() == 1 ? "is" : "are", listed(names, 12));
  }
  return chosen;
}

void decode(const toolchain::Toolchain& tools, std::vector<SectionRef> sections) {
  std::erase_if(sections, [](const SectionRef& section) { return section.first->decoded.contains(section.second); });
  std::vector<toolchain::Code> code;
  code.reserve(sections.size());
  for (auto [module, section] : sections)
    code.push_back({module->cubin.arch(), module->cubin.section(section).data.view()});
  auto results = disassemble(tools, code);
  for (size_t index = 0; index < sections.size(); ++index)
    sections[index].first->decoded[sections[index].second] = std::move(results[index]);
}

}  // namespace ptxlab::load
