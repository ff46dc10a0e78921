#include "code/toolchain/sources.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/location.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::toolchain {
namespace {

std::string lost_line(const std::string& name, int line) {
  return sformat("{}:{} ends in a character whose second byte is a backslash, so nvcc itself drops line {}", name, line,
                 line + 1);
}

// Empty for a line that is none.
std::string_view directive_of(std::string_view line) {
  if (trim(line).starts_with("/*") && contains(line, "*/")) line.remove_prefix(line.find("*/") + 2);
  if (!trim(line).starts_with('#')) return {};
  line = trim(trim(line).substr(1));
  return line.substr(0, std::ranges::find_if_not(line, is_word_character) - line.begin());
}

// By line: whether a stray character there surely counts. The preprocessor takes one for part of a name, and a name
// that it does not know for 0, all without a word.
std::vector<bool> lines_that_count(std::string_view text) {
  std::vector<bool> counts;
  int depth = 0;
  bool is_continued = false;
  for (std::string_view line : lines_of(text)) {
    std::string_view directive = directive_of(line);
    bool opens = one_of(directive, {"if", "ifdef", "ifndef"});
    counts.push_back(is_continued        ? static_cast<bool>(counts.back())
                     : directive.empty() ? depth == 0
                                         : opens || one_of(directive, {"elif", "define", "undef"}));
    depth += opens ? 1 : directive == "endif" ? -1 : 0;
    is_continued = line.ends_with('\\');
  }
  return counts;
}

// The first line that counts and that tidying changed; 0 if there is none.
int first_mended_line(std::string_view text, std::string_view tidied) {
  auto before = lines_of(text);
  auto after = lines_of(tidied);
  auto counts = lines_that_count(tidied);
  for (size_t index = 0; index < after.size(); ++index)
    if (counts[index] && before[index] != after[index]) return static_cast<int>(index) + 1;
  return 0;
}

// A short comment in GBK or Shift JIS can be valid UTF-8 by chance, and nothing then tells which was meant.
std::string note_on_comments(const std::string& name, std::string_view text) {
  for (int number = 1; std::string_view line : lines_of(text)) {
    if (line.ends_with('\\') && contains(line, "//") && !is_ascii(line.substr(line.size() - 2)))
      return sformat("{}:{} is a comment that ends in a backslash if the file is UTF-8, so line {} is part of it.",
                     name, number, number + 1);
    ++number;
  }
  return {};
}

Source read_source(const std::string& name, const std::string& location) {
  std::string bytes = read_file(location, most_source_bytes);

  DecodedText decoded = decode_text(bytes, name);
  Source source{name, location, tidy(decoded.text, Syntax::cuda)};
  bool was_tidied = source.tidied.text != decoded.text;
  source.is_mended = decoded.encoding != Encoding::utf8 || was_tidied || bytes.ends_with('\x1a');
  if (int line = was_tidied ? first_mended_line(decoded.text, source.tidied.text) : 0; line != 0)
    source.misreading = sformat("{}:{} holds an invisible character, which nvcc takes for part of a name", name, line);
  if (decoded.encoding == Encoding::wide) source.misreading = name + " is UTF-16 or UTF-32, which nvcc cannot read";
  if (decoded.false_continuation != 0) {
    source.misreading = lost_line(name, decoded.false_continuation);
    source.note = source.misreading + ". ptxlab kept it; save the file as UTF-8.";
  } else if (decoded.encoding >= Encoding::double_byte && source.tidied.has_foreign_strings) {
    source.note = sformat("{} was read as {}, and its strings were compiled as UTF-8.", name,
                          decoded.encoding == Encoding::double_byte ? "GBK" : "Windows-1252");
  } else if (decoded.encoding == Encoding::utf8 && !is_ascii(bytes)) {
    source.note = note_on_comments(name, decoded.text);
  }
  return source;
}

void refuse_lookalikes(const Source& source) {
  if (source.tidied.lookalikes.empty()) return;
  auto counts = lines_that_count(source.tidied.text);
  for (const auto& lookalike : source.tidied.lookalikes)
    if (counts.at(lookalike.line - 1)) throw Error("{}", lookalike.message(source.name));
}

class Scanner {
 public:
  explicit Scanner(const CompileJob& job) : job_(job), folders_(search_folders(job)) {}

  std::vector<Source> run() {
    sources_.push_back(read_source(job_.path, *seen_.insert(location_of(job_.path, job_.folder)).first));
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
    auto [location, is_new] = seen_.insert(location_of(path, job_.folder));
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

std::string location_of(const std::string& path, const std::string& folder) {
  return absolute_path(file_name(path), real_path(folder_of(absolute_path(path, folder))));
}

std::vector<Source> read_sources(const CompileJob& job) { return Scanner(job).run(); }

void refuse_unmended(const Source& source) {
  if (!source.misreading.empty())
    throw Error("{}. ptxlab mends only what a plain #include finds; save it as plain UTF-8", source.misreading);
}

void check_files_read(const std::vector<Source>& sources, const Strings& files_read) {
  std::map<std::string, const Source*> known;
  for (const auto& source : sources) known.emplace(real_path(source.location), &source);

  for (const auto& file : files_read) {
    if (is_system_header(file) || !is_file(file)) continue;
    if (auto found = known.find(real_path(file)); found != known.end()) {
      refuse_lookalikes(*found->second);
      continue;
    }

    Source other = read_source(file, file);
    refuse_lookalikes(other);
    refuse_unmended(other);
  }
}

Strings search_folders(const CompileJob& job) {
  Strings folders = paths_of(job.flags, "-I", job.folder);
  for (auto& folder : paths_of(job.flags, "-isystem", job.folder)) folders.push_back(std::move(folder));
  return folders;
}

std::string_view included_by(std::string_view line) {
  std::string_view directive = directive_of(line);
  if (!directive.starts_with("include")) return {};
  size_t open = line.find_first_of("\"<", directive.data() - line.data());
  size_t close = open == std::string_view::npos ? open : line.find(line[open] == '<' ? '>' : '"', open + 1);
  return close == std::string_view::npos ? "" : line.substr(open, close - open + 1);
}

}  // namespace ptxlab::toolchain
