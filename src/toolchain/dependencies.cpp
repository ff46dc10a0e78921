#include "toolchain/dependencies.hpp"

#include <filesystem>

#include "support/files.hpp"
#include "support/location.hpp"

namespace ptxlab::toolchain {

Strings parse_dependencies(std::string_view rule, const std::string& folder) {
  Strings files;
  // nvcc writes one file a line.
  for (std::string_view line : lines_of(rule.substr(rule.find(':') + 1))) {
    if (line.ends_with('\\')) line.remove_suffix(1);
    if (!trim(line).empty()) files.push_back(absolute_path(replace_all(std::string(trim(line)), "\\ ", " "), folder));
  }
  return files;
}

Digest dependency_digest(const Strings& files, const Strings& search_folders) {
  // A quoted name is looked for first beside the file that includes it.
  Strings folders = search_folders;
  for (const auto& file : files)
    if (!is_system_header(file)) add_once(folders, folder_of(file));
  Hasher hasher;
  for (const auto& file : files) {
    hasher.add(is_file(file) ? digest_of(read_file(file)) : Digest{});
    // It may have been included as "name", "folder/name" or "two/folders/name".
    size_t slash = file.size();
    for (int depth = 0; depth < 3 && slash > 0; ++depth) {
      slash = file.rfind('/', slash - 1);
      for (const auto& folder : folders) hasher.add(is_file(folder + file.substr(slash)) ? 1 : 0);
    }
  }
  return hasher.digest();
}

bool tests_for_headers(const Strings& files) {
  return std::ranges::any_of(files, [](const std::string& file) {
    return !is_system_header(file) && is_file(file) && contains(read_file(file), "__has_include");
  });
}

bool all_older_than(const Strings& files, std::filesystem::file_time_type start) {
  return std::ranges::all_of(files, [&](const std::string& file) {
    std::error_code error;
    return std::filesystem::last_write_time(file, error) <= start && !error;
  });
}

}  // namespace ptxlab::toolchain
