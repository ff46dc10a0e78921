#include "toolchain/sources.hpp"

#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/limits.hpp"
#include "support/location.hpp"
#include "toolchain/flags.hpp"

namespace ptxlab::toolchain {
namespace {

std::string lost_line(const std::string& name, int line) {
  return sformat("{}:{} ends in a character whose second byte is a backslash, so nvcc itself drops line {}", name, line,
                 line + 1);
}

Source read_source(const std::string& name, const std::string& location) {
  std::string bytes = read_file(location, most_source_bytes);
  DecodedText decoded = decode_text(bytes, name);
  // The compiler takes such bytes as they are, and in a string so must we.
  if (decoded.encoding == Encoding::single_byte) decoded.text = with_plain_lines(bytes);
  Source source{name, location, tidy(decoded.text, Syntax::cuda)};
  source.is_mended = decoded.encoding == Encoding::wide || decoded.encoding == Encoding::double_byte ||
                     source.tidied.text != decoded.text || bytes.ends_with('\x1a');
  if (decoded.false_continuation != 0)
    source.note = lost_line(name, decoded.false_continuation) + ". ptxlab kept it; save the file as UTF-8.";
  else if (decoded.encoding == Encoding::double_byte && source.tidied.has_foreign_strings)
    source.note = sformat("{} was read as GBK, and its strings were compiled as UTF-8.", name);
  return source;
}

class Scanner {
 public:
  explicit Scanner(const CompileJob& job) : job_(job), folders_(search_folders(job)) {}

  std::vector<Source> run() {
    sources_.push_back(read_source(job_.path, *seen_.insert(location_of(job_.path)).first));
    for (const auto& name : paths_of(job_.flags, "-include", job_.folder)) look_for(name, "");
    for (size_t done = 0; done < sources_.size();) {
      std::string folder = folder_of(sources_[done].name);
      std::string text = sources_[done++].tidied.text;
      for (std::string_view line : lines_of(text))
        if (std::string_view name = included_by(line); !name.empty())
          look_for(std::string(name.substr(1, name.size() - 2)), name[0] == '"' ? std::optional(folder) : std::nullopt);
    }
    return std::move(sources_);
  }

 private:
  std::string location_of(const std::string& name) const {
    return absolute_path(file_name(name), real_path(folder_of(absolute_path(name, job_.folder))));
  }

  // Every match counts, for the sake of #include_next.
  void look_for(const std::string& name, const std::optional<std::string>& beside) {
    if (beside) add(*beside, name);
    if (name.starts_with('/')) add("", name);
    for (const auto& folder : folders_) add(folder, name);
  }

  void add(const std::string& folder, const std::string& name) {
    std::string path =
        folder.empty() || name.starts_with('/') ? name : folder + (folder.ends_with('/') ? "" : "/") + name;
    if (is_system_header(path) || !is_file(absolute_path(path, job_.folder))) return;
    auto [location, is_new] = seen_.insert(location_of(path));
    try {
      if (is_new) sources_.push_back(read_source(path, *location));
    } catch (const Error&) {
      // It may stand under a false condition, and if not, the compiler will say what is wrong.
      return;
    }
  }

  const CompileJob& job_;
  Strings folders_;
  std::set<std::string> seen_;
  std::vector<Source> sources_;
};

}  // namespace

std::vector<Source> read_sources(const CompileJob& job) { return Scanner(job).run(); }

void check_other_files(const std::vector<Source>& sources, const Strings& files_read) {
  std::set<std::string> known;
  for (const auto& source : sources) known.insert(real_path(source.location));
  for (const auto& file : files_read) {
    if (is_system_header(file) || known.contains(real_path(file)) || !is_file(file)) continue;
    if (int line = decode_text(read_file(file), file).false_continuation; line != 0)
      throw Error("{}; save it as UTF-8", lost_line(file, line));
  }
}

Strings search_folders(const CompileJob& job) {
  Strings folders = paths_of(job.flags, "-I", job.folder);
  for (auto& folder : paths_of(job.flags, "-isystem", job.folder)) folders.push_back(std::move(folder));
  return folders;
}

std::string_view included_by(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('#') || !trim(line.substr(1)).starts_with("include")) return {};
  size_t open = line.find_first_of("\"<");
  size_t close = open == std::string_view::npos ? open : line.find(line[open] == '<' ? '>' : '"', open + 1);
  return close == std::string_view::npos ? "" : line.substr(open, close - open + 1);
}

}  // namespace ptxlab::toolchain
