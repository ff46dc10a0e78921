#pragma once

#include "api/command/context.hpp"
#include "api/report/report.hpp"
#include "base/location.hpp"
#include "code/load/inputs.hpp"
#include "code/sass/listing.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::command {

// What every command that reads kernels does: build the inputs, and gather a report.
class Workspace {
 public:
  Workspace(Context& context, const std::string& command, const Strings& files, const Strings& variants,
            const BuildOptions& build);

  const Context& context() const { return context_; }
  const toolchain::Toolchain& tools() const { return tools_; }
  report::Report& report() { return report_; }

  // Each file, once for each variant.
  const std::vector<load::Input>& inputs() const { return inputs_; }
  // The kernels of each input, before -k. Of a built file, only those near a kernel that -k names, unless `needs_all`.
  std::vector<std::vector<load::Kernel>> load(bool needs_all = false);
  // The same. If ptxas refuses a kernel only for its shared memory, all are built for a GPU that allows more, and the
  // report says so.
  std::vector<std::vector<load::Kernel>> load_even_if_refused(bool needs_all);
  // Decodes these kernels and all that they may call, and meanwhile finds the live registers of those in `analysed`.
  void decode(const std::vector<load::Kernel>& kernels, const std::vector<load::Kernel>& analysed = {});
  // Decodes them only if some identity depends on it.
  void prepare_identities(const std::vector<load::Kernel>& kernels);
  const diff::Identity& identity(const load::Kernel& kernel);
  // Of what an unlinked (-rdc) kernel uses from the other objects of its input.
  Digest linked_digest(const load::Kernel& kernel);
  explain::RegisterUsage register_usage(const load::Kernel& kernel);

  // Its place among the report's kernels.
  size_t add_kernel(const load::Kernel& kernel);
  // To their entries, while they hold no more instructions than this in all.
  void add_listings(const std::vector<load::Kernel>& kernels, size_t most_instructions = 20'000);
  void keep_files(const std::vector<load::Kernel>& kernels);
  report::Report finish();

 private:
  Context& context_;
  const toolchain::Toolchain& tools_;
  Strings files_;
  bool has_variants_;
  BuildOptions build_;
  std::vector<load::Input> inputs_;
  std::vector<load::Modules> modules_;       // by input
  std::map<size_t, diff::Exports> exports_;  // by input, once needed
  report::Report report_;
  std::map<const binary::Function*, size_t> added_;
  std::map<const binary::Function*, diff::Identity> identities_;
  std::map<const binary::Function*, sass::Liveness> liveness_;
  SourceFiles sources_;
};

// Source is built as the recorded kernel that it names was, and else for the recording's card.
binary::Arch arch_beside(const std::string& recording, const std::string& other);
// The input once for each way in which the build compiles it, with those flags first; as it is if there is no database.
std::vector<load::Input> with_build_flags(const load::Input& input, const toolchain::CompileDatabase* database,
                                          const toolchain::Toolchain& tools, Strings& notes);
// Both sides get the same flags, so one of two checkouts may read the other's headers. Throws if its own are different.
void require_own_headers(const std::string& input, const std::string& other_input, const Strings& files_read);
// Writes a module's PTX and cubin, and this listing, under a name that no earlier one in `stems` has.
void keep_module(const std::string& folder, const std::string& name, const load::Module& module,
                 const std::string& listing, Strings& stems);
// Reads the source lines that the report refers to into it.
void attach_sources(report::Report& report, SourceFiles& files);

// Holds kernels against the budgets of ptxlab.toml.
class BudgetCheck {
 public:
  BudgetCheck(const std::vector<Budget>& budgets, report::Report& report)
      : budgets_(budgets), report_(report), used_(budgets.size()) {}

  void check(const std::string& symbol, binary::Arch arch, const load::Resources& resources);
  void note_unused_budgets();

 private:
  const std::vector<Budget>& budgets_;
  report::Report& report_;
  std::vector<bool> used_;
};

}  // namespace ptxlab::command
