#pragma once

#include "api/command/settings.hpp"
#include "api/report/report.hpp"
#include "base/location.hpp"
#include "code/load/inputs.hpp"
#include "code/sass/listing.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::command {

// What every command that reads kernels does: build the inputs, and gather a report.
class Workspace {
 public:
  Workspace(const Settings& settings, const std::string& command);

  const toolchain::Toolchain& tools() const { return tools_; }
  report::Report& report() { return report_; }

  // Each file, once for each variant.
  const std::vector<load::Input>& inputs() const { return inputs_; }
  // The kernels of each input, before -k.
  std::vector<std::vector<load::Kernel>> load(binary::Arch default_arch);
  // Decodes these kernels and all that they may call, and meanwhile finds the live registers of those in `analysed`.
  void decode(const std::vector<load::Kernel>& kernels, const std::vector<load::Kernel>& analysed = {});
  // Decodes them only if some identity depends on it.
  void prepare_identities(const std::vector<load::Kernel>& kernels);
  const diff::Identity& identity(const load::Kernel& kernel);
  explain::RegisterUsage register_usage(const load::Kernel& kernel);

  // Its place among the report's kernels.
  size_t add_kernel(const load::Kernel& kernel);
  // To their entries, while they hold no more instructions than this in all.
  void add_listings(const std::vector<load::Kernel>& kernels, size_t most_instructions = 20'000);
  void keep_files(const std::vector<load::Kernel>& kernels);
  report::Report finish();

 private:
  const Settings& settings_;
  toolchain::Toolchain tools_;
  std::vector<load::Input> inputs_;
  report::Report report_;
  std::map<const binary::Function*, size_t> added_;
  std::map<const binary::Function*, diff::Identity> identities_;
  std::map<const binary::Function*, sass::Liveness> liveness_;
  SourceFiles sources_;
};

// The input once for each way in which the build compiles it, with those flags first; as it is if there is no database.
std::vector<load::Input> with_build_flags(const load::Input& input, const toolchain::CompileDatabase* database,
                                          Strings& notes);
// Writes a module's PTX and cubin, and this listing, under a name that no earlier one in `stems` has.
void keep_module(const std::string& folder, const std::string& name, const load::Module& module,
                 const std::string& listing, Strings& stems);
// Reads the source lines that the report refers to into it.
void attach_sources(report::Report& report, SourceFiles& files);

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
