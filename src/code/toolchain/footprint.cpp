#include "code/toolchain/footprint.hpp"

#include <sys/stat.h>

#include <set>

#include "base/location.hpp"

namespace ptxlab::toolchain {
namespace {

// With those that do not exist yet. Empty if the list is not in the words of gcc and clang.
Strings searched_folders(std::string_view verbose, const std::string& folder) {
  // The files of -include are sought in the current folder first.
  Strings folders = {absolute_path(".", folder)};
  bool is_listing = false;
  for (std::string_view line : lines_of(verbose)) {
    if (line == "End of search list.") return folders;
    is_listing |= line.ends_with("search starts here:");
    if (size_t quote = line.find('"'); line.starts_with("ignoring ") && quote != std::string_view::npos)
      add_once(folders, absolute_path(std::string(line.substr(quote + 1, line.rfind('"') - quote - 1)), folder));
    else if (is_listing && line.starts_with(' '))
      add_once(folders, absolute_path(std::string(line.substr(1)), folder));
  }
  return {};
}

// The names in #include and __has_include. Returns false if there may be others, which macros make.
bool add_included_names(std::string_view text, Strings& names) {
  bool are_all_plain = true;
  for (size_t at = text.find("include"); at != std::string_view::npos; at = text.find("include", at + 1)) {
    std::string_view before = trim(text.substr(0, at));
    if (!before.ends_with('#') && !before.ends_with("__has_") && !before.ends_with("*/") && !before.ends_with('\\'))
      continue;
    size_t open = text.find_first_not_of(" \t(", at + (text.substr(at).starts_with("include_next") ? 12 : 7));
    bool is_plain = open < text.size() && (text[open] == '"' || text[open] == '<');
    size_t close = is_plain ? text.find_first_of("\">\n", open + 1) : std::string_view::npos;
    if (close != std::string_view::npos) names.emplace_back(text.substr(open + 1, close - open - 1));
    are_all_plain &= is_plain;
  }
  return are_all_plain;
}

}  // namespace

Footprint::State Footprint::state() const {
  State state;
  Hasher hasher;
  auto add = [&](const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return;
    // Unlike the time of the last write, this one cannot be set back.
    int64_t change = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
    state.last_change = std::max(state.last_change, change);
    hasher.add(path).add(status.st_dev).add(status.st_ino).add(status.st_size).add(change);
  };
  for (const auto& path : paths) add(path);
  for (const auto& folder : folders)
    for (size_t index = 0, count = is_folder(folder) ? names.size() : 0; index < count; ++index)
      add(folder + "/" + names[index]);
  state.digest = hasher.digest();
  return state;
}

std::optional<Footprint> footprint_of(const Steps& steps, std::string_view verbose, const Strings& files_read,
                                      const std::string& folder, const std::string& scratch) {
  Footprint footprint{searched_folders(verbose, folder)};
  if (footprint.folders.empty()) return std::nullopt;
  std::set<std::string> paths(files_read.begin(), files_read.end());
  std::set<std::string> names;
  for (const std::string& file : files_read) {
    if (!is_file(file)) return std::nullopt;
    Bytes text = Bytes::map_file(file);
    Strings included;
    bool is_plain = add_included_names(text.view(), included) && !contains(text.view(), "__TIME") &&
                    !contains(text.view(), "__DATE__");
    if (!is_plain && !is_system_header(file)) return std::nullopt;
    for (const auto& name : included) paths.insert(absolute_path(name, folder_of(file)));
    names.insert(included.begin(), included.end());
    for (const auto& searched : footprint.folders)
      if (file.starts_with(searched + "/")) names.insert(file.substr(searched.size() + 1));
  }
  // These lines are the preprocessor's own commands, with every response file read into them.
  Steps all = steps;
  for (std::string_view line : lines_of(verbose))
    if (line.starts_with(' ') && contains(line, " -E ")) all.commands.emplace_back(line);
  for (const auto& command : all.commands) {
    Strings words = split_words(command);
    for (size_t index = 1; index < words.size(); ++index)
      if (one_of(words[index - 1], {"-include", "-imacros"})) names.insert(words[index]);
    std::ranges::copy(all.inputs_of(command, folder, scratch), std::inserter(paths, paths.end()));
  }
  for (const char* name : {"/nvcc", "/nvcc.profile"}) paths.insert(steps.value_of("_HERE_") + name);
  footprint.names.assign(names.begin(), names.end());
  footprint.paths.assign(paths.begin(), paths.end());
  return footprint;
}

}  // namespace ptxlab::toolchain
