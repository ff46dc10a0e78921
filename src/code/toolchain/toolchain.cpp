#include "code/toolchain/toolchain.hpp"

#include <glob.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/version.hpp"

namespace ptxlab::toolchain {
namespace {

std::string override_variable(const std::string& tool) {
  std::string name = "PTXLAB_" + tool;
  std::ranges::transform(name, name.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
  return name;
}

// What pip, `cmake --install` or scripts/setup.sh put near ptxlab itself.
Strings own_tool_folders(const std::string& program) {
  std::string bin = folder_of(program);
  Strings folders = {bin, bin + "/../lib/ptxlab/toolkit/bin", bin + "/../nvidia/cu13/bin"};
  // auditwheel moves the program from the environment's bin to a folder among its packages.
  if (file_name(bin) == "ptxlab.scripts") folders.push_back(bin + "/../../../../bin");
  glob_t wheels{};
  // The folder's own name may look like a pattern.
  std::string pattern;
  for (char c : bin) pattern += contains("*?[\\", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  if (::glob((pattern + "/../lib*/python3*/*-packages/nvidia/cu13/bin").c_str(), 0, nullptr, &wheels) == 0)
    folders.insert(folders.end(), wheels.gl_pathv, wheels.gl_pathv + wheels.gl_pathc);
  ::globfree(&wheels);
  folders.push_back(bin + "/../../.toolkit/nvidia/cu13/bin");
  if (std::string_view checkout = local_toolkit(); !checkout.empty()) folders.push_back(sformat("{}/bin", checkout));
  return folders;
}

// "V13.0.88" from NVIDIA's tools, and from others the first word that is a number.
std::string version_in(const std::string& text) {
  if (size_t start = text.find(", V"); start != std::string::npos)
    return text.substr(start + 3, text.find('\n', start) - start - 3);
  for (const auto& word : split_words(text))
    if (!word.empty() && is_digit(word[0]) && !word.ends_with(')')) return word;
  return "unknown";
}

}  // namespace

std::string Toolchain::find(const std::string& tool) const {
  if (tool == "g++") return find_on_path(tool);
  if (std::string chosen = environment(override_variable(tool).c_str()); !chosen.empty())
    return is_file(chosen) ? absolute_path(chosen) : "";
  // The other tools should come from the same toolkit as the compiler.
  if (std::string nvcc = tool == "nvcc" ? "" : find("nvcc"); !nvcc.empty())
    if (std::string beside = absolute_path(tool, folder_of(real_path(nvcc))); is_file(beside)) return beside;
  if (std::string path = find_on_path(tool); !path.empty()) return path;
  Strings folders;
  for (const auto& root : Strings{environment("CUDA_HOME"), environment("CUDA_PATH"), "/usr/local/cuda"})
    if (!root.empty()) folders.push_back(root + "/bin");
  std::ranges::move(own_tool_folders(program_), std::back_inserter(folders));
  for (const auto& folder : folders)
    for (const auto& name : {tool, "ptxlab-" + tool})
      if (std::string path = absolute_path(name, folder); is_file(path)) return real_path(path);
  return {};
}

std::string Toolchain::how_to_install(const std::string& tool) {
  if (tool == "g++") return "nvcc needs a host compiler: install the package g++";
  std::string variable = override_variable(tool);
  if (std::string chosen = environment(variable.c_str()); !chosen.empty())
    return sformat("{} names {}, which is not a file", variable, chosen);
  if (one_of(tool, {"cvc5", "z3"}))
    return sformat("proofs need cvc5 or z3, and go best with both: install the package {}", tool);
  return sformat(
      "install ptxlab with pip and its [cuda] extra, run scripts/setup.sh in its checkout, install the CUDA toolkit, "
      "or set {} to its path",
      variable);
}

std::string Toolchain::require(const std::string& tool) const {
  std::string path = find(tool);
  if (path.empty()) throw Error("{} was not found: {}", tool, how_to_install(tool));
  return path;
}

std::string Toolchain::version(const std::string& tool) const {
  std::string path = find(tool);
  if (path.empty()) return {};
  Digest key = Hasher().add("version").add(program_identity(path)).digest();
  if (auto known = cache_.find(key); known && known->size() == 1) return known->front();
  std::string version = version_in(run({path, "--version"}).output);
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
