#include "toolchain/flags.hpp"

#include "support/error.hpp"
#include "support/files.hpp"

namespace ptxlab::toolchain {
namespace {

// If flags[index] is one of these options: its value, with `index` moved past it.
std::optional<std::string> take_value(const Strings& flags, size_t& index,
                                      std::initializer_list<std::string_view> names) {
  std::string_view flag = flags[index];
  for (std::string_view name : names) {
    if (flag == name && index + 1 < flags.size()) return flags[++index];
    if (flag.starts_with(name) && flag.size() > name.size() && flag[name.size()] == '=')
      return std::string(flag.substr(name.size() + 1));
    if (one_of(name, {"-I", "@"}) && flag.starts_with(name) && flag != name)
      return std::string(flag.substr(name.size()));
  }
  return std::nullopt;
}

void note_archs(const std::string& value, std::vector<binary::Arch>& archs) {
  // With no machine code asked for, the PTX is compiled for its own architecture.
  std::string_view prefix = contains(value, "sm_") ? "sm_" : "compute_";
  for (size_t at = value.find(prefix); at != std::string::npos; at = value.find(prefix, at + 1)) {
    size_t end = at;
    while (end < value.size() && is_word_character(value[end])) ++end;
    auto arch = binary::Arch::parse(value.substr(at, end - at));
    arch.is_ptx = false;
    if (std::ranges::find(archs, arch) == archs.end()) archs.push_back(arch);
  }
}

void clean_into(CompilerFlags& result, const Strings& flags, const std::string& folder, int depth) {
  constexpr int deepest = 16;
  for (size_t index = 0; index < flags.size(); ++index) {
    const std::string& flag = flags[index];
    if (auto files = take_value(flags, index, {"-optf", "--options-file", "@"})) {
      if (depth > deepest) throw Error("{}: response files nest more than {} deep", *files, deepest);
      for (const auto& file : split(*files, ','))
        clean_into(result, split_words(read_file(absolute_path(file, folder))), folder, depth + 1);
    } else if (auto target =
                   take_value(flags, index,
                              {"-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"})) {
      note_archs(*target, result.archs);
    } else if (auto value = take_value(
                   flags, index,
                   {"-Xptxas", "--ptxas-options", "-Xcompiler", "--compiler-options", "-Xcicc", "-Xcudafe"})) {
      result.flags.insert(result.flags.end(), {flag.substr(0, flag.find('=')), *value});
    } else if (one_of(flag, {"-dc", "--device-c"})) {
      result.flags.emplace_back("-rdc=true");
    } else if (!take_value(flags, index,
                           {"-o", "--output-file", "-x", "--x", "-MF", "-MT", "--dependency-output",
                            "--dependency-target-name", "-odir", "--output-directory", "-keep-dir", "--keep-dir"}) &&
               !one_of(flag, {"-c", "--compile", "-dw", "-cubin", "--cubin", "-ptx", "--ptx", "-fatbin", "--fatbin",
                              "-MD", "-MMD", "-MP", "-keep", "--keep", "-save-temps", "--save-temps", "-lineinfo",
                              "--generate-line-info"})) {
      result.flags.push_back(flag);
    }
  }
}

}  // namespace

CompilerFlags clean_flags(const Strings& flags, const std::string& folder) {
  CompilerFlags result;
  clean_into(result, flags, folder, 0);
  return result;
}

Strings option_values(const Strings& flags, std::string_view short_name, std::string_view long_name) {
  Strings values;
  for (size_t index = 0; index < flags.size(); ++index)
    if (auto list = take_value(flags, index, {short_name, long_name}))
      for (auto& value : split(*list, ',')) values.push_back(std::move(value));
  return values;
}

Strings with_paths_changed(const Strings& flags,
                           const std::function<std::string(const std::string&, const std::string&)>& change) {
  Strings result;
  for (size_t index = 0; index < flags.size(); ++index) {
    if (index > 0 && (flags[index - 1].starts_with("-X") || flags[index - 1].ends_with("-options")) &&
        !contains(flags[index - 1], "=")) {
      result.push_back(flags[index]);
      continue;
    }
    auto take = [&](const std::string& option, std::string_view long_name) {
      auto paths = take_value(flags, index, {option, long_name});
      for (const auto& path : paths ? split(*paths, ',') : Strings{})
        result.insert(result.end(), {option, change(option, path)});
      return paths.has_value();
    };
    if (!take("-I", "--include-path") && !take("-isystem", "--system-include") && !take("-include", "--pre-include"))
      result.push_back(flags[index]);
  }
  return result;
}

std::string quoted_for_host(const std::string& word) {
  if (word.find_first_of("'\"\\,\n") != std::string::npos)
    throw Error("{}: nvcc cannot pass on a path with a quote, a backslash or a comma", word);
  return "'" + word + "'";
}

bool asks_for_debug(const Strings& flags) { return has(flags, "-G") || has(flags, "--device-debug"); }

Strings assembler_flags(const Strings& flags) {
  Strings result = option_values(flags, "-Xptxas", "--ptxas-options");
  for (size_t index = 0; index < flags.size(); ++index) {
    if (auto relocatable = take_value(flags, index, {"-rdc", "--relocatable-device-code"})) {
      if (*relocatable == "true") result.emplace_back("--compile-only");
    } else if (!take_value(flags, index, {"-Xptxas", "--ptxas-options"})) {
      result.push_back(flags[index] == "-G" ? "-g" : flags[index]);
    }
  }
  return result;
}

}  // namespace ptxlab::toolchain
