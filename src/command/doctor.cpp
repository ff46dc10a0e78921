#include "command/commands.hpp"
#include "command/workspace.hpp"
#include "exec/worker_device.hpp"
#include "support/format.hpp"
#include "support/parallel.hpp"
#include "support/version.hpp"

namespace ptxlab::command {

report::Report doctor(const Settings& settings) {
  using toolchain::Toolchain;
  exec::WorkerDevice worker(-1, settings.timeout_seconds);
  Toolchain tools{Cache(settings.cache_folder)};
  report::Report report{.command = "doctor", .version = version()};
  for (const char* name : {"nvcc", "ptxas", "nvdisasm"}) {
    std::string path = Toolchain::find(name);
    report.toolchain.push_back({name, path, tools.version(name), path.empty() ? Toolchain::how_to_install(name) : ""});
  }
  std::string host = find_on_path("g++");
  report.toolchain.push_back({"g++", host,
                              host.empty() ? "" : std::string(trim(run_process({host, "-dumpfullversion"}).output)),
                              host.empty() ? "nvcc needs a host compiler: install the package g++" : ""});
  for (const char* name : {"cvc5", "z3"}) {
    std::string path = Toolchain::find(name);
    Strings words = path.empty() ? Strings{} : split_words(run_process({path, "--version"}).output);
    auto number =
        std::ranges::find_if(words, [](const std::string& word) { return !word.empty() && is_digit(word[0]); });
    report.toolchain.push_back(
        {name, path, number == words.end() ? "" : *number,
         path.empty() ? sformat("proofs need cvc5 or z3, and go best with both: install the package {}", name) : ""});
  }
  const auto& gpus = worker.devices();
  report.devices = gpus.value;
  if (report.devices.empty())
    report.notes.push_back("no GPU: " + (gpus.failure ? gpus.failure->message : "the driver lists none") +
                           ". Kernels run on the CPU instead, and their speed is only estimated.");
  return report;
}

}  // namespace ptxlab::command
