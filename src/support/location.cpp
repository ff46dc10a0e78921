#include "support/location.hpp"

#include "support/text.hpp"

namespace ptxlab {

std::string name_for_compiler(const std::string& path) {
  return replace_all(replace_all(replace_all(path, "\"", "%quote%"), "\n", "%newline%"), "\r", "%return%");
}

std::string without_stand_ins(const std::string& text) {
  return replace_all(replace_all(replace_all(text, "%quote%", "\""), "%newline%", "\n"), "%return%", "\r");
}

std::string recorded_path(const std::string& name) {
  std::string path;
  for (size_t at = 0; at < name.size(); ++at) {
    std::string escape = name[at] == '\\' ? name.substr(at + 1, 3) : "";
    if (escape.size() == 3 && escape.find_first_not_of("01234567") == std::string::npos) {
      path += static_cast<char>(std::stoi(escape, nullptr, 8));
      at += 3;
    } else {
      path += name[escape.starts_with('\\') || escape.starts_with('\'') || escape.starts_with('"') ? ++at : at];
    }
  }
  return without_stand_ins(path);
}

bool is_system_header(const std::string& path) {
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") || contains(path, "/bin/../include/") ||
         contains(path, "/bin/..//include/") || glob_match("*/targets/*-linux/include/*", path) ||
         (path.starts_with("/usr/local/cuda") && contains(path, "/include/"));
}

}  // namespace ptxlab
