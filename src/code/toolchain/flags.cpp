#include "code/toolchain/flags.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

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
    if (one_of(name, {"-I", "-D", "-U", "@"}) && flag.starts_with(name) && flag != name)
      return std::string(flag.substr(name.size()));
  }
  return std::nullopt;
}

// nvcc takes a comma to divide paths. We do so unless there is a path with the comma in it.
Strings paths_in(const std::string& value, const std::string& folder) {
  for (std::string path = value; contains(path, ","); path = folder_of(path))
    if (is_folder(absolute_path(path, folder)) || is_file(absolute_path(path, folder))) return {value};
  Strings paths = split(value, ',');
  std::erase(paths, "");
  return paths;
}

void clean_into(CompilerFlags& result, const Strings& flags, const std::string& folder, int depth) {
  constexpr int deepest = 16;
  for (size_t index = 0; index < flags.size(); ++index) {
    const std::string& flag = flags[index];
    if (auto files = take_value(flags, index, {"-optf", "--options-file", "@"})) {
      if (depth > deepest) throw Error("{}: response files nest more than {} deep", *files, deepest);
      for (const auto& file : paths_in(*files, folder))
        clean_into(result, words_of_command(read_text(absolute_path(file, folder), most_settings_bytes)), folder,
                   depth + 1);
    } else if (auto target =
                   take_value(flags, index,
                              {"-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"})) {
      result.target_flags.insert(result.target_flags.end(), {flag.substr(0, flag.find('=')), *target});
    } else if (one_of(flag, {"-dlto", "--dlink-time-opt", "-lto", "--lto", "-gen-opt-lto", "--gen-opt-lto"})) {
      result.target_flags.push_back(flag);
      if (!contains(flag, "gen-opt")) result.flags.emplace_back("-rdc=true");
    } else if (auto value = take_value(flags, index,
                                       {"-Xptxas", "--ptxas-options", "-Xcompiler", "--compiler-options", "-Xcicc",
                                        "-Xcudafe", host_option})) {
      result.flags.insert(result.flags.end(), {flag.substr(0, flag.find('=')), *value});
    } else if (one_of(flag, {"-dc", "--device-c"})) {
      result.flags.emplace_back("-rdc=true");
    } else if (!take_value(flags, index,
                           {"-o", "--output-file", "-x", "--x", "-MF", "-MT", "--dependency-output",
                            "--dependency-target-name", "-odir", "--output-directory", "-keep-dir", "--keep-dir"}) &&
               !one_of(flag, {"-c",
                              "--compile",
                              "-dw",
                              "-cubin",
                              "--cubin",
                              "-ptx",
                              "--ptx",
                              "-fatbin",
                              "--fatbin",
                              "--device-w",
                              "-MD",
                              "-MMD",
                              "-MP",
                              "--generate-dependencies-with-compile",
                              "--generate-nonsystem-dependencies-with-compile",
                              "--generate-dependency-targets",
                              "-keep",
                              "--keep",
                              "-save-temps",
                              "--save-temps",
                              "-lineinfo",
                              "--generate-line-info"})) {
      result.flags.push_back(flag);
    }
  }
}

using PathChange = std::function<std::string(const std::string&, const std::string&)>;

// `pending` is an option whose path is still to come, perhaps behind the next -Xcompiler.
std::string with_host_paths_changed(const std::string& value, std::string& pending, const PathChange& change) {
  std::string result;
  for (size_t start = 0, end = 0; start < value.size(); start = end + 1) {
    end = std::min(value.find_first_of(", ", start), value.size());
    std::string word = value.substr(start, end - start);
    std::string option = word.empty() ? "" : std::exchange(pending, "");
    for (std::string_view known : {"-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros"}) {
      if (!option.empty() || !word.starts_with(known)) continue;
      result += option = known;
      word.erase(0, known.size());
      if (word.empty()) pending = option;
    }
    bool is_path = !option.empty() && !word.empty() && word.find_first_of("\"'\\$") == std::string::npos;
    result += (is_path ? change(option == "-imacros" ? "-include" : option, word) : word) + value.substr(end, 1);
  }
  return result;
}

}  // namespace

// CMake leaves a dollar sign doubled, as it would be for make.
Strings words_of_command(const std::string& text) { return split_words(replace_all(text, "\\$$", "\\$")); }

CompilerFlags clean_flags(const Strings& flags, const std::string& folder) {
  CompilerFlags result;
  clean_into(result, flags, folder, 0);
  return result;
}

InheritedFlags inherited_flags(const std::string& folder) {
  InheritedFlags inherited;
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
    CompilerFlags cleaned = clean_flags(split_words(environment(name)), folder);
    if (cleaned.target_flags.empty()) continue;
    std::ranges::copy(cleaned.target_flags, std::back_inserter(inherited.target_flags));
    for (std::string& flag : cleaned.flags)
      if (contains(flag, " ")) flag = '"' + flag + '"';
    inherited.without_targets.push_back(sformat("{}={}", name, join(cleaned.flags, " ")));
  }
  return inherited;
}

Strings option_values(const Strings& flags, std::string_view short_name, std::string_view long_name) {
  Strings values;
  for (size_t index = 0; index < flags.size(); ++index)
    if (auto list = take_value(flags, index, {short_name, long_name}))
      for (auto& value : split(*list, ',')) values.push_back(std::move(value));
  return values;
}

std::vector<Flag> read_flags(const Strings& flags, const std::string& folder) {
  std::vector<Flag> result;
  for (size_t index = 0; index < flags.size(); ++index) {
    size_t first = index;
    auto take = [&](std::string_view option, std::string_view long_name) {
      auto value = take_value(flags, index, {option, long_name});
      if (!value) return false;
      Flag flag{std::string(option), *value, {flags[first]}};
      if (index > first) flag.words.push_back(flags[index]);
      for (const auto& path : flag.is_search_path() ? paths_in(*value, folder) : Strings{})
        result.push_back({flag.option, path, {flag.option, path}});
      if (!flag.is_search_path()) result.push_back(std::move(flag));
      return true;
    };
    if (take("-I", "--include-path") || take("-isystem", "--system-include") || take("-include", "--pre-include") ||
        take("-ccbin", "--compiler-bindir") || take("-D", "--define-macro") || take("-U", "--undefine-macro") ||
        take(host_option, host_option))
      continue;
    Flag& other = result.emplace_back(Flag{.words = {flags[index]}});
    // What is passed on to another tool may look like anything.
    if ((flags[index].starts_with("-X") || flags[index].ends_with("-options")) && !contains(flags[index], "=") &&
        index + 1 < flags.size())
      other.words.push_back(flags[++index]);
  }
  return result;
}

Strings paths_of(const Strings& flags, std::string_view option, const std::string& folder) {
  Strings paths;
  for (auto& flag : read_flags(flags, folder))
    if (flag.option == option) paths.push_back(std::move(flag.value));
  return paths;
}

Strings with_paths_changed(const Strings& flags, const std::string& folder, const PathChange& change) {
  Strings result;
  std::string pending;
  for (Flag& flag : read_flags(flags, folder)) {
    if (flag.is_search_path()) flag.words[1] = change(flag.option, flag.value);
    size_t index = 0;
    if (auto value = take_value(flag.words, index, {"-Xcompiler", "--compiler-options"}))
      flag.words = {"-Xcompiler", with_host_paths_changed(*value, pending, change)};
    result.insert(result.end(), flag.words.begin(), flag.words.end());
  }
  return result;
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
