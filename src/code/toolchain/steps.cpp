#include "code/toolchain/steps.hpp"

#include <set>

#include "base/location.hpp"

namespace ptxlab::toolchain {
namespace {

void add_named_files(const Strings& words, const std::string& folder, Strings& files) {
  for (const std::string& word : words) {
    Strings names = split(replace_all(replace_all(word, "=", ","), "@", ","), ',');
    names.push_back(word.substr(word.find_first_of("=@") + 1));
    for (const std::string& name : names) {
      std::string path = name.empty() ? "" : absolute_path(name, folder);
      if (!is_file(path) || has(files, path)) continue;
      files.push_back(path);
      if (Bytes content = Bytes::map_file(path); content.size() <= most_settings_bytes)
        add_named_files(split_words(content.view()), folder, files);
    }
  }
}

}  // namespace

Steps::Steps(std::string_view messages) {
  for (std::string_view line : lines_of(messages)) {
    if (!line.starts_with("#$ ")) {
      if (!line.starts_with("# --error")) other_messages += std::string(line) + "\n";
      continue;
    }
    line.remove_prefix(3);
    const auto* after_name = std::ranges::find_if_not(line, is_word_character);
    if (!line.empty()) (after_name != line.end() && *after_name == '=' ? environment : commands).emplace_back(line);
  }
}

std::vector<Strings> Steps::runs_of(std::string_view program) const {
  std::vector<Strings> runs;
  for (const std::string& command : commands)
    if (Strings words = split_words(command); !words.empty() && file_name(words[0]) == program)
      runs.push_back(std::move(words));
  return runs;
}

std::string Steps::preprocessing() const {
  auto preprocesses = [](const std::string& command) { return has(split_words(command), "-E"); };
  return std::ranges::count_if(commands, preprocesses) == 1 ? *std::ranges::find_if(commands, preprocesses) : "";
}

std::string Steps::value_of(const std::string& variable) const {
  std::string value;
  for (const std::string& setting : environment)
    if (setting.starts_with(variable + "=")) value = setting.substr(variable.size() + 1);
  return value;
}

Strings Steps::inputs_of(const std::string& command, const std::string& folder, const std::string& scratch) const {
  Strings words = split_words(command);
  if (words.empty()) return {};
  std::string program = replace_all(std::exchange(words[0], ""), "$CICC_PATH", value_of("CICC_PATH"));
  for (size_t index = 1; index < words.size(); ++index)
    if (contains(words[index], scratch)) words[index].clear();
  // Of the source, the later steps take only the name.
  for (size_t index = 1; index < words.size(); ++index)
    if (words[index - 1].starts_with("--orig_src_") || extension_of(words[index]) == ".cu") words[index].clear();
  Strings inputs = named_files(words, folder);
  for (const auto& place : contains(program, "/") ? Strings{"."} : split(value_of("PATH"), ':'))
    inputs.push_back(absolute_path(program, absolute_path(place.empty() ? "." : place, folder)));
  return inputs;
}

Strings named_files(const Strings& words, const std::string& folder) {
  Strings files;
  add_named_files(words, folder, files);
  return files;
}

Digest digest_of_files(const Strings& paths) {
  Hasher hasher;
  for (const std::string& path : paths) {
    if (!is_file(path)) continue;
    Bytes content = Bytes::map_file(path);
    hasher.add(content.size() <= most_settings_bytes ? digest_of(content.view()) : program_identity(path));
  }
  return hasher.digest();
}

std::string word_after(const Strings& words, std::string_view option) {
  auto found = std::ranges::find(words.rbegin(), words.rend(), option);
  return found == words.rend() || found == words.rbegin() ? "" : *std::prev(found);
}

Strings headers_in(std::string_view preprocessed, const std::string& folder) {
  Strings headers;
  std::set<std::string_view> seen;
  // A marker reads `# 1 "name" 1 3`, where a first flag of 1 says that the file is entered.
  for (std::string_view line : lines_of(preprocessed)) {
    if (!line.starts_with("# 1 \"") || !line.substr(line.rfind('"')).starts_with("\" 1")) continue;
    std::string_view name = line.substr(5, line.rfind('"') - 5);
    if (!name.starts_with('<') && seen.insert(name).second)
      headers.push_back(absolute_path(recorded_path(std::string(name)), folder));
  }
  return headers;
}

}  // namespace ptxlab::toolchain
