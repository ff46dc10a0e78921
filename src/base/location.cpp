#include "base/location.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pasted_text.hpp"
#include "base/text.hpp"

namespace ptxlab {

std::string line_text(const SourceLine& source) {
  bool is_header = !source.file.empty() && extension_of(source.file) != ".cu";
  return sformat("line {}{}", source.line, is_header ? " of " + file_name(source.file) : "");
}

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

namespace {

// A built file can name any path at all, so only what looks like source is opened.
std::string read_source(const std::string& path) {
  bool is_source = one_of(extension_of(path),
                          {".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".hh", ".inl", ".inc", ".py"});
  try {
    return is_source && is_file(path) ? read_text(path, most_source_bytes) : "";
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::string SourceFiles::line(const SourceLine& place) {
  constexpr size_t longest_line = 400;
  auto [file, is_new] = files_.try_emplace(place.file);
  if (is_new) {
    std::string text = tidy(read_source(place.file), Syntax::cuda).text;
    for (std::string_view each : lines_of(text)) file->second.emplace_back(cut_to(each, longest_line));
  }
  return place.line >= 1 && place.line <= std::ssize(file->second) ? file->second[place.line - 1] : "";
}

}  // namespace ptxlab
