#include "code/toolchain/targets.hpp"

#include "base/error.hpp"
#include "code/toolchain/sources.hpp"
#include "code/toolchain/steps.hpp"

namespace ptxlab::toolchain {
namespace {

using binary::Arch;

// Of the word that starts with this.
std::string rest_of(const Strings& words, std::string_view start) {
  auto found = std::ranges::find_if(words, [&](const std::string& word) { return word.starts_with(start); });
  return found == words.end() ? "" : found->substr(start.size());
}

class TargetReader {
 public:
  explicit TargetReader(const Steps& steps) : steps_(steps) {
    for (const std::string& command : steps.commands)
      if (arch_list_.empty()) arch_list_ = rest_of(split_words(command), "-D__CUDA_ARCH_LIST__=");
  }

  std::vector<Target> read() {
    std::string packed;
    for (const Strings& packing : steps_.runs_of("fatbinary")) packed += join(packing, "\n") + "\n";
    for (const Strings& compiling : steps_.runs_of("cicc")) {
      std::string ptx_file = word_after(compiling, "-o");
      for (const Strings& assembling : steps_.runs_of("ptxas"))
        if (has(assembling, ptx_file) && has(assembling, "-o"))
          add(compiling, Arch::parse(rest_of(assembling, "-arch=")), false);
      if (has(compiling, "-olto") || contains(packed, "file=" + ptx_file + "\n"))
        add(compiling, Arch::parse(word_after(compiling, "-arch")), true);
    }
    std::ranges::stable_sort(targets_, {}, &Target::machine);
    return std::move(targets_);
  }

 private:
  void add(const Strings& compiling, Arch machine, bool is_ptx) {
    machine.is_ptx = false;
    Target target{machine, Arch::parse(word_after(compiling, "-arch")), is_ptx};
    target.flags = {"-gencode", sformat("arch={},code={}", target.ptx.name(), machine.name())};
    if (has(compiling, "--device-c")) target.flags.emplace_back("-rdc=true");
    // CUB and Thrust choose their kernels, and name them, by this list of all the targets.
    if (contains(arch_list_, ","))
      target.flags.insert(target.flags.end(),
                          {host_option, "-U__CUDA_ARCH_LIST__", host_option, "-D__CUDA_ARCH_LIST__=" + arch_list_});
    targets_.push_back(std::move(target));
  }

  const Steps& steps_;
  std::string arch_list_;
  std::vector<Target> targets_;
};

}  // namespace

Strings flags_for_targets(const CompilerFlags& flags) {
  Strings chosen = flags.target_flags;
  for (const auto& compiler : option_values(flags.flags, "-ccbin", "--compiler-bindir")) {
    require_inert(compiler);
    chosen.insert(chosen.end(), {"-ccbin", compiler});
  }
  for (const auto& value : option_values(flags.flags, "-rdc", "--relocatable-device-code"))
    chosen.push_back("-rdc=" + value);
  return chosen;
}

Targets targets_of(const Toolchain& tools, const Strings& flags, const std::string& folder) {
  TemporaryFolder scratch(tools.temporary_prefix());
  Strings command = {tools.require("nvcc"), "--dryrun", "-c", "kernels.cu"};
  require_inert(command[0]);
  command.insert(command.end(), flags.begin(), flags.end());
  ProcessResult result = tools.run(command, folder, {"TMPDIR=" + scratch.path()});
  scratch.require_room();
  Steps steps(result.errors + result.output);
  Targets targets{TargetReader(steps).read()};
  if (result.status != 0 || targets.list.empty())
    throw Error("nvcc builds nothing with {}: {}", flags.empty() ? "these flags" : join(flags, " "),
                trim(steps.other_messages));
  for (std::string_view line : lines_of(steps.other_messages))
    if (contains(line, "-arch=native")) targets.warnings.emplace_back(line);
  return targets;
}

}  // namespace ptxlab::toolchain
