#include "toolchain/toolchain.hpp"

#include <sys/stat.h>

#include "support/error.hpp"
#include "support/process.hpp"

namespace ptxlab::toolchain {
namespace {

std::string override_variable(const std::string& tool) {
  std::string name = "PTXLAB_" + tool;
  std::ranges::transform(name, name.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
  return name;
}

}  // namespace

std::string Toolchain::find(const std::string& tool) {
  if (std::string chosen = environment(override_variable(tool).c_str()); !chosen.empty())
    return is_file(chosen) ? absolute_path(chosen) : "";
  // The other tools should come from the same toolkit as the compiler.
  if (std::string nvcc = tool == "nvcc" ? "" : find("nvcc"); !nvcc.empty())
    if (std::string beside = absolute_path(tool, folder_of(real_path(nvcc))); is_file(beside)) return beside;
  if (std::string path = find_on_path(tool); !path.empty()) return path;
  for (const auto& root : Strings{environment("CUDA_HOME"), environment("CUDA_PATH"), "/usr/local/cuda",
                                  folder_of(own_executable()) + "/../../.toolkit/nvidia/cu13", PTXLAB_LOCAL_TOOLKIT})
    if (std::string path = root + "/bin/" + tool; !root.empty() && is_file(path)) return real_path(path);
  return {};
}

std::string Toolchain::how_to_install(const std::string& tool) {
  std::string variable = override_variable(tool);
  if (std::string chosen = environment(variable.c_str()); !chosen.empty())
    return sformat("{} names {}, which is not a file", variable, chosen);
  return sformat("run scripts/setup.sh in ptxlab's folder, install the CUDA toolkit, or set {} to its path", variable);
}

std::string Toolchain::require(const std::string& tool) {
  std::string path = find(tool);
  if (path.empty()) throw Error("{} was not found: {}", tool, how_to_install(tool));
  return path;
}

std::string Toolchain::version(const std::string& tool) const {
  std::string path = find(tool);
  if (path.empty()) return {};
  Digest key = Hasher().add("version").add(program_identity(path)).digest();
  if (auto known = cache_.find(key); known && known->size() == 1) return known->front();
  std::string text = run_process({path, "--version"}).output;
  size_t start = text.find(", V");
  std::string version =
      start == std::string::npos ? "unknown" : text.substr(start + 3, text.find('\n', start) - start - 3);
  cache_.store(key, {version});
  return version;
}

Digest program_identity(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return Hasher()
      .add(real_path(path))
      .add(status.st_size)
      .add(status.st_mtim.tv_sec)
      .add(status.st_mtim.tv_nsec)
      .add(status.st_ino)
      .digest();
}

}  // namespace ptxlab::toolchain
