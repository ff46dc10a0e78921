#include "api/command/workspace.hpp"

#include <future>
#include <set>

#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/version.hpp"
#include "code/load/catalogue.hpp"
#include "code/load/recording.hpp"
#include "code/sass/liveness.hpp"
#include "code/toolchain/disassemble.hpp"
#include "code/toolchain/flags.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {
namespace {

std::vector<load::Input> variants_of(const Strings& texts, const Strings& flags) {
  std::vector<load::Input> variants;
  // A lone variant is held against the plain build.
  if (texts.size() < 2) variants.push_back({.flags = flags, .origin = texts.empty() ? "" : "default"});
  for (const auto& text : texts) {
    size_t equals = text.find('=');
    std::string name = text.substr(0, equals);
    if (equals == std::string::npos || name.empty() || name.starts_with('-'))
      throw Error("--variant {}: write it as NAME=FLAGS, as in fast=--use_fast_math", text);
    if (std::ranges::count(variants, name, &load::Input::origin) > 0)
      throw Error("--variant {}: there is already a variant named {}", text, name);
    load::Input& variant = variants.emplace_back(load::Input{.flags = flags, .origin = name});
    for (auto& flag : split_words(text.substr(equals + 1))) variant.flags.push_back(std::move(flag));
  }
  return variants;
}

std::string file_origin(const Strings& files, size_t index) {
  if (files.size() < 2) return {};
  if (files[0] == files[1]) return sformat("{} #{}", file_name(files[index]), index + 1);
  if (file_name(files[0]) != file_name(files[1])) return file_name(files[index]);
  // From the folder at which the two paths part.
  auto shared = static_cast<size_t>(std::ranges::mismatch(files[0], files[1]).in1 - files[0].begin());
  return files[index].substr(files[0].substr(0, shared).rfind('/') + 1);
}

std::string safe_file_name(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c) && c != '.' && c != '-'; }, '_');
  return name;
}

report::KernelEntry entry_for(const load::Kernel& kernel) {
  report::KernelEntry entry{kernel.name.name, kernel.name.symbol, kernel.module->origin, kernel.arch().name(),
                            resources_of(kernel)};
  for (const auto& parameter : infer::parameters_of(kernel))
    entry.parameters.push_back({.name = parameter.name,
                                .type = parameter.type.name,
                                .offset = kernel.function->parameter_base + parameter.offset,
                                .size = static_cast<int64_t>(parameter.type.size)});
  return entry;
}

}  // namespace

binary::Arch arch_beside(const std::string& recording, const std::string& other) {
  std::string text =
      is_file(other) && load::kind_of_file(other) == load::FileKind::source ? read_file(other, most_source_bytes) : "";
  binary::Arch card;
  for (const load::Kernel& kernel : kernels_of(load::load_recording(recording), recording)) {
    if (contains(text, kernel.name.bare + "(")) return kernel.arch();
    card.number = std::max(card.number, kernel.arch().number);
  }
  return card;
}

Workspace::Workspace(Context& context, const std::string& command, const Strings& files, const Strings& variants,
                     const BuildOptions& build)
    : context_(context),
      tools_(context.tools()),
      files_(files),
      has_variants_(!variants.empty()),
      build_(build),
      report_{.command = command, .version = version(), .seed = 1} {
  std::optional<toolchain::CompileDatabase> database;
  if (!build.build_folder.empty()) database.emplace(build.build_folder);
  for (const load::Input& way : variants_of(variants, build.flags)) {
    const std::string& variant = way.origin;
    for (size_t index = 0; index < files.size(); ++index) {
      load::Input input =
          with_build_flags({files[index], way.flags}, database ? &*database : nullptr, tools_, report_.notes)[0];
      std::string file = file_origin(files, index);
      input.origin = file.empty() || variant.empty() ? file + variant : file + ", " + variant;
      inputs_.push_back(input);
      report_.inputs.push_back({input.path, input.origin, input.flags});
    }
  }
}

std::vector<std::vector<load::Kernel>> Workspace::load(bool needs_all) {
  binary::Arch default_arch = context_.default_arch(build_);
  for (size_t index = 0; index < inputs_.size() && inputs_.size() == 2; ++index)
    if (const std::string& path = inputs_[index].path;
        is_file(path) && load::kind_of_file(path) == load::FileKind::recording)
      default_arch = arch_beside(path, inputs_[1 - index].path);
  context_.progress("compiling " + listed(files_));
  for (const auto& input : inputs_)
    if (has_variants_ && (load::kind_of_file(input.path) == load::FileKind::built ||
                          load::kind_of_file(input.path) == load::FileKind::recording))
      throw Error("{} is already compiled, so --variant cannot apply to it", input.path);
  auto modules = load_inputs(
      tools_, inputs_,
      {parse_archs(build_.archs), default_arch, true, !needs_all && inputs_.size() == 1 ? build_.kernels : Strings{}});
  std::vector<std::vector<load::Kernel>> kernels;
  kernels.reserve(modules.size());
  for (size_t index = 0; index < modules.size(); ++index) {
    kernels.push_back(kernels_of(modules[index], inputs_[index].path));
    for (const auto& note : modules[index][0]->notes) add_once(report_.notes, note);
    if (files_.size() == 2)
      require_own_headers(files_[index % 2], files_[1 - index % 2], modules[index][0]->files_read);
  }
  modules_ = std::move(modules);
  return kernels;
}

std::vector<std::vector<load::Kernel>> Workspace::load_even_if_refused(bool needs_all) {
  try {
    return load(needs_all);
  } catch (const Error& refusal) {
    binary::Arch refused = context_.default_arch(build_);
    // From sm_90 on, the target with the suffix allows more. Source for an older one may have other branches of an #if.
    bool has_stand_in =
        (refused.number >= 90 && contains(refusal.what(), " for " + refused.name() + ":")) ||
        std::ranges::all_of(inputs_, [](const load::Input& input) { return extension_of(input.path) == ".ptx"; });
    if (!contains(refusal.what(), "uses too much shared data") || !has_stand_in || parse_archs(build_.archs).size() > 1)
      throw;
    build_.archs = {binary::Arch{std::max(refused.number, 90), 'a'}.name()};
    report_.cannot_launch =
        sformat("a kernel cannot launch, so both were judged as built for {}. {}", build_.archs[0], refusal.what());
    try {
      return load(needs_all);
    } catch (const Error&) {
      throw refusal;
    }
  }
}

Digest Workspace::linked_digest(const load::Kernel& kernel) {
  const Strings& externs = identity(kernel).externs;
  if (externs.empty() || !kernel.module->cubin.is_relocatable()) return {};
  auto input = std::ranges::find_if(
      modules_, [&](const load::Modules& modules) { return std::ranges::count(modules, kernel.module) != 0; });
  PTXLAB_ASSERT(input != modules_.end());
  auto [known, is_new] = exports_.try_emplace(input - modules_.begin());
  if (is_new)
    for (const auto& module : *input)
      if (module->cubin.is_relocatable()) known->second.merge(diff::exports_of(*module));
  return diff::linked_digest(known->second, kernel.arch(), externs);
}

void Workspace::decode(const std::vector<load::Kernel>& kernels, const std::vector<load::Kernel>& analysed) {
  std::vector<toolchain::FunctionRef> functions;
  functions.reserve(analysed.size());
  // nvdisasm's analysis takes the square of the length, and past this more than its start does.
  auto is_long = [](const load::Kernel& kernel) {
    return kernel.code().size() > size_t{3000} * sass::instruction_bytes;
  };
  for (const auto& kernel : analysed)
    if (!is_long(kernel)) functions.emplace_back(&kernel.module->cubin, kernel.function);
  auto analysis = std::async(std::launch::async, [&] { return live_registers(tools_, functions); });
  context_.progress("disassembling " + counted(std::ssize(kernels), "kernel"));
  std::set<load::SectionRef> sections;
  for (const auto& kernel : kernels)
    for (uint32_t section : diff::Identifier(*kernel.module).sections_to_decode(*kernel.function, true))
      sections.emplace(kernel.module.get(), section);
  load::decode(tools_, {sections.begin(), sections.end()});
  liveness_.merge(analysis.get());
  functions.clear();
  for (const auto& kernel : analysed) {
    if (!is_long(kernel)) continue;
    if (auto own = kernel.listing() ? sass::liveness_of(*kernel.listing()) : std::nullopt)
      liveness_[kernel.function] = std::move(*own);
    else
      functions.emplace_back(&kernel.module->cubin, kernel.function);
  }
  liveness_.merge(live_registers(tools_, functions));
}

void Workspace::prepare_identities(const std::vector<load::Kernel>& kernels) {
  auto needs_listing = [](const load::Kernel& kernel) {
    return !diff::Identifier(*kernel.module).sections_to_decode(*kernel.function, false).empty();
  };
  if (std::ranges::any_of(kernels, needs_listing)) decode(kernels);
}

explain::RegisterUsage Workspace::register_usage(const load::Kernel& kernel) {
  return explain::register_usage(kernel, liveness_[kernel.function], sources_);
}

void Workspace::add_listings(const std::vector<load::Kernel>& kernels, size_t most_instructions) {
  for (const auto& kernel : kernels) {
    report::KernelEntry& entry = report_.kernels[add_kernel(kernel)];
    if (entry.listings || std::cmp_greater(entry.resources.instructions, most_instructions)) continue;
    entry.listings = explain::listings_of(kernel, liveness_[kernel.function]);
    most_instructions -= entry.resources.instructions;
  }
}

const diff::Identity& Workspace::identity(const load::Kernel& kernel) {
  auto known = identities_.find(kernel.function);
  if (known == identities_.end())
    known = identities_.emplace(kernel.function, diff::Identifier(*kernel.module).identify(*kernel.function)).first;
  return known->second;
}

size_t Workspace::add_kernel(const load::Kernel& kernel) {
  auto [known, is_new] = added_.try_emplace(kernel.function, report_.kernels.size());
  if (is_new) report_.kernels.push_back(entry_for(kernel));
  return known->second;
}

void Workspace::keep_files(const std::vector<load::Kernel>& kernels) {
  if (build_.keep_folder.empty()) return;

  std::map<load::Module*, std::string> listings;
  std::vector<load::Module*> modules;
  std::set<const binary::Function*> seen;
  for (const auto& kernel : kernels) {
    if (!seen.insert(kernel.function).second) continue;
    if (!listings.contains(kernel.module.get())) modules.push_back(kernel.module.get());
    std::string& text = listings[kernel.module.get()] += kernel.name.demangled + ":\n";
    for (const auto& line : diff::sass_lines({kernel, identity(kernel)})) text += "    " + line.text + "\n";
  }
  Strings stems;
  for (load::Module* module : modules)
    keep_module(build_.keep_folder, module->origin.empty() ? file_name(files_[0]) : module->origin, *module,
                listings[module], stems);
}

void keep_module(const std::string& folder, const std::string& name, const load::Module& module,
                 const std::string& listing, Strings& stems) {
  make_folder(folder);
  std::string stem = folder + "/" + safe_file_name(name) + "." + module.cubin.arch().name();
  if (has(stems, stem)) stem += sformat(".{}", stems.size());
  stems.push_back(stem);
  if (module.ptx) write_file(stem + ".ptx", module.ptx_text);
  write_file(stem + ".cubin", module.cubin.elf().image().view());
  if (!listing.empty()) write_file(stem + ".sass", listing);
}

std::vector<load::Input> with_build_flags(const load::Input& input, const toolchain::CompileDatabase* database,
                                          const toolchain::Toolchain& tools, Strings& notes) {
  if (!database || (is_file(input.path) && load::kind_of_file(input.path) != load::FileKind::source)) return {input};
  // The user's own paths are relative to where the user is, not to where the build runs.
  Strings own_flags = toolchain::with_paths_changed(
      input.flags, {}, [](const std::string&, const std::string& path) { return absolute_path(path); });
  std::vector<load::Input> inputs;
  for (auto entry : database->entries_for(input.path)) {
    if (entry.file != real_path(input.path))
      add_once(notes,
               sformat("compile_commands.json has no entry for {}, so it got the flags of {}", file_name(input.path),
                       file_name(entry.file) == file_name(input.path) ? entry.file : file_name(entry.file)));
    if (std::string ours = tools.find("nvcc"); entry.compiler.starts_with('/') && is_file(entry.compiler) &&
                                               !ours.empty() && real_path(entry.compiler) != real_path(ours))
      add_once(notes, sformat("the build runs {}, but {} was used; PTXLAB_NVCC chooses another", entry.compiler, ours));
    entry.flags.insert(entry.flags.end(), own_flags.begin(), own_flags.end());
    inputs.push_back({absolute_path(input.path), entry.flags, input.origin, entry.folder});
  }
  return inputs;
}

void require_own_headers(const std::string& input, const std::string& other_input, const Strings& files_read) {
  std::string own_tree = real_path(input);
  std::string other_tree = real_path(other_input);
  while (own_tree != other_tree && file_name(own_tree) == file_name(other_tree)) {
    own_tree = folder_of(own_tree);
    other_tree = folder_of(other_tree);
  }
  bool is_inner = own_tree.starts_with(other_tree + "/");
  for (const auto& file : files_read) {
    std::string path = is_system_header(file) ? "" : real_path(file);
    if (!path.starts_with(other_tree + "/") || (is_inner && path.starts_with(own_tree + "/"))) continue;
    std::string own = own_tree + path.substr(other_tree.size());
    if (is_file(own) && read_file(own) != read_file(path) && !has(files_read, own))
      throw Error(
          "building {} read {} in place of its own {}, since both sides get the same flags; compare two real builds",
          input, path, own);
  }
}

report::Report Workspace::finish() {
  Strings used;
  for (const auto& input : inputs_)
    if (auto kind = is_file(input.path) ? load::kind_of_file(input.path) : load::FileKind::built;
        kind == load::FileKind::source || kind == load::FileKind::ptx)
      add_once(used, kind == load::FileKind::source ? "nvcc" : "ptxas");
  for (const auto& tool : used) report_.toolchain.push_back({tool, tools_.find(tool), tools_.version(tool)});
  // Asking nvdisasm for its version costs as much as a listing, so `doctor` alone does.
  report_.toolchain.push_back({"nvdisasm", tools_.find("nvdisasm")});
  attach_sources(report_, sources_);
  return std::move(report_);
}

namespace {

void add_lines_of(const report::KernelEntry& kernel, std::set<SourceLine>& wanted) {
  for (const auto& finding : kernel.findings.value_or(std::vector<explain::Finding>{})) wanted.insert(finding.source);
  if (kernel.register_usage)
    for (const auto& line : kernel.register_usage->pressure) wanted.insert(line.source);
  if (!kernel.listings) return;
  std::set<SourceLine> listed;
  for (const auto* listing : {&kernel.listings->ptx, &kernel.listings->sass})
    for (const auto& instruction : *listing) listed.insert(instruction.source);
  // The lines between two that made code are shown too, unless there are many.
  constexpr int longest_gap = 8;
  SourceLine previous;
  for (const SourceLine& line : listed) {
    bool is_near = line.file == previous.file && line.line - previous.line <= longest_gap;
    for (int number = is_near ? previous.line : line.line; number <= line.line; ++number)
      wanted.insert({line.file, number});
    previous = line;
  }
}

}  // namespace

void attach_sources(report::Report& report, SourceFiles& files) {
  std::set<SourceLine> wanted;
  for (const auto& comparison : report.comparisons)
    for (const auto* rows : {&comparison.ptx.rows, &comparison.code.rows})
      for (const auto& row : *rows) wanted.insert(row.source);
  for (const auto& kernel : report.kernels) add_lines_of(kernel, wanted);
  for (const auto& place : wanted)
    if (std::string text = files.line(place); !text.empty()) report.sources.push_back({place, std::move(text)});
}

void BudgetCheck::check(const std::string& symbol, binary::Arch arch, const load::Resources& resources) {
  if (budgets_.empty() || arch.is_ptx) return;
  binary::KernelName name(symbol);
  for (size_t index = 0; index < used_.size(); ++index) {
    const Budget& budget = budgets_[index];
    if (!name.matches(budget.kernel) || !load::is_wanted(arch, parse_archs(budget.archs))) continue;
    used_[index] = true;
    for (auto& message : explain::breaches(budget, arch, resources))
      report_.breaches.push_back({name.name, arch.name(), std::move(message)});
  }
}

void BudgetCheck::note_unused_budgets() {
  for (size_t index = 0; index < used_.size(); ++index)
    if (!used_[index])
      report_.notes.push_back(
          sformat("{}: the budget for '{}' matches no kernel", budgets_[index].place, budgets_[index].kernel));
}

}  // namespace ptxlab::command
