#pragma once

#include "command/settings.hpp"
#include "load/inputs.hpp"
#include "report/report.hpp"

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
  // Decodes these kernels and all that they may call.
  void decode(const std::vector<load::Kernel>& kernels) const;
  const diff::Identity& identity(const load::Kernel& kernel);

  // Its place among the report's kernels.
  size_t add_kernel(const load::Kernel& kernel);
  void keep_files(const std::vector<load::Kernel>& kernels);
  report::Report finish();

 private:
  const Settings& settings_;
  toolchain::Toolchain tools_;
  std::vector<load::Input> inputs_;
  report::Report report_;
  std::map<const binary::Function*, size_t> added_;
  std::map<const binary::Function*, diff::Identity> identities_;
};

report::KernelEntry entry_for(const load::Kernel& kernel);
// Reads the source lines that the report refers to into it.
void attach_sources(report::Report& report);

}  // namespace ptxlab::command
