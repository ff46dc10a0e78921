#include "support/source_files.hpp"

#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/limits.hpp"
#include "support/pasted_text.hpp"

namespace ptxlab {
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
