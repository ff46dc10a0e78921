#include "code/load/kernel.hpp"

#include <set>

#include "base/error.hpp"
#include "code/load/recording.hpp"

namespace ptxlab::load {

const sass::Listing* Module::listing(uint32_t section) const {
  auto found = decoded.find(section);
  return found != decoded.end() && found->second.problem.empty() ? &found->second.listing : nullptr;
}

SourceLine Module::source_of(uint32_t section, uint64_t offset) {
  if (!source_lines_) source_lines_.emplace(cubin);
  return source_lines_->find(section, offset);
}

void Module::read_stored_ptx() {
  if (ptx || !stored_ptx) return;
  Bytes unpacked = stored_ptx->unpack();
  std::string text(unpacked.view().substr(0, unpacked.view().find('\0')));
  try {
    ptx = ptx::parse(text, unpacked.place());
    ptx_text = std::move(text);
  } catch (const Error&) {
    // PTX that is too new for us leaves a cubin that a GPU can still run.
    stored_ptx.reset();
  }
}

std::shared_ptr<const ModuleCode> Module::code() {
  std::call_once(has_code_, [this] {
    code_ = std::make_shared<ModuleCode>(ModuleCode{std::string(cubin.elf().image().view()), ptx_text});
  });
  return code_;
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
  if (module->recording) std::erase_if(kernels, [](const Kernel& kernel) { return recorded_launches(kernel).empty(); });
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

namespace {

// ptxas: "Function properties for NAME", then "16 bytes stack frame, 32 bytes spill stores, 32 bytes spill loads".
bool read_logged_spills(std::string_view log, std::string_view name, Resources& resources) {
  std::string heading = sformat("Function properties for {}\n", name);
  size_t start = log.find(heading);
  if (start == std::string_view::npos) return false;
  log.remove_prefix(start + heading.size());
  Strings words = split_words(log.substr(0, log.find('\n')));
  if (words.size() < 9) return false;
  resources.spill_store_bytes = parse_integer(words[4]);
  resources.spill_load_bytes = parse_integer(words[8]);
  return true;
}

}  // namespace

Resources resources_of(const Module& module, const binary::Function& function) {
  const Bytes& code = module.cubin.section(function.section).data;
  // Before sm_70 a quarter of the 8-byte words hold scheduling bits.
  size_t count =
      module.cubin.arch().has_wide_instructions() ? sass::instruction_count(code.view()) : code.size() / 8 * 3 / 4;
  Resources resources{
      static_cast<int64_t>(count), function.registers, function.shared_bytes, function.stack_bytes, {}, {},
      function.max_threads,        function.barriers};
  if (read_logged_spills(module.assembler_log, function.name, resources)) return resources;
  if (function.stack_bytes > 0 && !module.cubin.marks_spills()) return resources;
  resources.spill_store_bytes = resources.spill_load_bytes = 0;
  for (uint32_t offset : function.spill_offsets) {
    auto word = code.read<sass::Word>(offset);
    *(word.is_local_store() ? resources.spill_store_bytes : resources.spill_load_bytes) += word.local_access_bytes();
  }
  return resources;
}

namespace {

// The module's names that the kernel reaches, starting with its own.
Strings names_reached(const ptx::Module& module, const ptx::Function& kernel) {
  Strings reached = {kernel.name};
  std::set<std::string> seen = {kernel.name};
  auto note = [&](const std::string& name) {
    if ((module.find_variable(name) || module.find_function(name)) && seen.insert(name).second) reached.push_back(name);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (size_t next = 0; next < reached.size(); ++next) {
    if (const auto* variable = module.find_variable(reached[next])) {
      if (variable->initialiser) variable->initialiser->each_name(note);
      continue;
    }
    for (const auto& instruction : module.find_function(reached[next])->body) {
      for (const auto& operand : instruction.operands) operand.each_name(note);
      if (!instruction.opcode.starts_with(".callprototype")) continue;
      // An indirect call may reach any function.
      for (const auto& other : module.functions)
        if (!other.is_kernel) note(other.name);
    }
  }
  return reached;
}

}  // namespace

Strings ptx_variables_used(const ptx::Module& module, const ptx::Function& kernel) {
  Strings names = names_reached(module, kernel);
  std::erase_if(names, [&](const std::string& name) { return !module.find_variable(name); });
  return names;
}

std::vector<const ptx::Function*> ptx_functions_used(const ptx::Module& module, const ptx::Function& kernel) {
  std::vector<const ptx::Function*> functions;
  for (const auto& name : names_reached(module, kernel))
    if (const auto* function = module.find_function(name)) functions.push_back(function);
  return functions;
}

}  // namespace ptxlab::load
