// nvcc builds shell command lines out of paths, and knows no encoding but the bytes'. So an odd file name reaches only
// the preprocessor, in an #include, and odd folders only the host compiler, in a response file.
//
// If any source needs mending, all are copied into a tree that has the shape of the real one, with links to everything
// else in their folders. The compiler thus finds each header by its own rules. A #line gives each copy its real name.
#include <map>

#include "base/error.hpp"
#include "base/location.hpp"
#include "code/toolchain/flags.hpp"
#include "code/toolchain/sources.hpp"

namespace ptxlab::toolchain {
namespace {

bool is_plain(const std::string& path) {
  return std::ranges::all_of(path, [](char c) { return is_word_character(c) || contains("/.-+", {&c, 1}); });
}

// For a C string or a response file.
std::string in_quotes(const std::string& text) {
  return "\"" + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + "\"";
}

}  // namespace

Staging::Staging(const CompileJob& job, const std::vector<Source>& sources, const TemporaryFolder& scratch)
    : job_(job), scratch_(scratch), tree_(real_path(scratch / "tree")) {
  bool needs_copies = std::ranges::any_of(sources, [&](const Source& source) {
    std::string path = absolute_path(source.name, job.folder);
    return source.is_mended || name_for_compiler(path) != path;
  });
  if (needs_copies) copy(sources);
  choose_input(sources[0]);
  choose_flags();
}

void Staging::choose_input(const Source& main) {
  std::string full = absolute_path(job_.path, job_.folder);
  if (!has_copies() && is_plain(real_path(full)) && is_plain(full)) {
    input_ = job_.path.starts_with('-') ? "./" + job_.path : job_.path;
    return;
  }
  if (has_copies()) {
    std::string folder = tree_ + folder_of(main.location);
    std::string alias = file_name(scratch_.path());
    make_link(scratch_ / "folder", folder);
    make_link(folder + "/" + alias, tree_ + main.location);
    full = scratch_ / "folder/" + alias;
  }
  input_ = scratch_ / "input.cu";
  write_file(input_, sformat("#include \"{}\"\n", full));
}

std::string Staging::text_of(const Source& source) const {
  std::string full = absolute_path(source.name, job_.folder);
  std::string text =
      sformat("#line 1 {}\n", in_quotes(name_for_compiler(full) == full ? source.name : name_for_compiler(full)));
  for (std::string_view line : lines_of(source.tidied.text)) {
    std::string_view name = included_by(line);
    std::string path(name.empty() ? "" : name.substr(1, name.size() - 2));
    text += path.starts_with('/') ? replace_all(std::string(line), path, in_tree(path)) : std::string(line);
    text += '\n';
  }
  return text;
}

std::string Staging::in_tree(const std::string& path) const {
  std::string real = real_path(absolute_path(path, job_.folder));
  if (is_file(real)) real = location_of(path, job_.folder);
  return folders_.contains(is_file(real) ? folder_of(real) : real) ? tree_ + real : path;
}

void Staging::copy(const std::vector<Source>& sources) {
  std::set<std::string> copied;
  for (const auto& source : sources) {
    copied.insert(source.location);
    // A `..` leads out of a folder that is only a link, so each folder on the way needs a counterpart.
    for (std::string way = absolute_path(source.name, job_.folder); way != folder_of(way); way = folder_of(way))
      for (std::string folder = real_path(folder_of(way)); folders_.insert(folder).second;) folder = folder_of(folder);
  }
  for (const auto& folder : folders_) make_folder(tree_ + folder);
  // #pragma once must still know a file that has two names.
  std::map<std::string, std::string> copies;
  for (const auto& source : sources) {
    auto [first, is_new] = copies.try_emplace(real_path(source.location), tree_ + source.location);
    if (is_new)
      write_file(first->second, text_of(source));
    else
      make_link(tree_ + source.location, first->second);
  }
  for (const auto& folder : folders_) {
    for (const auto& path : entries_of(folder))
      if (!copied.contains(path) && !folders_.contains(path))
        make_link(tree_ + path, is_folder(path) ? in_tree(path) : path);
  }
}

void Staging::choose_flags() {
  // nvcc's own comes after the response file, but must be first.
  Strings words = {"-include", "cuda_runtime.h"};
  Strings others;
  bool is_odd = has_copies();
  for (const Flag& flag : read_flags(job_.flags, job_.folder)) {
    bool expands = one_of(flag.option, {"-D", "-U"}) && flag.value.find_first_of("$`") != std::string::npos;
    if (one_of(flag.option, {"-D", "-U"}) && tidy_or_refuse(flag.value, Syntax::cuda, flag.option) != flag.value)
      throw Error("{}{}: it holds an invisible character; type it again", flag.option, flag.value);
    if (flag.option == "-ccbin") require_inert(flag.value);
    is_odd |= flag.option == host_option || expands || (flag.is_search_path() && !is_plain(flag.value));
    if (flag.option == host_option)
      words.push_back(flag.value);
    else if (expands || flag.is_search_path())
      words.insert(words.end(), {flag.option, expands ? flag.value : in_tree(flag.value)});
    else
      others.insert(others.end(), flag.words.begin(), flag.words.end());
  }
  flags_ = is_odd ? others : job_.flags;
  if (!is_odd) return;
  std::ranges::transform(words, words.begin(), in_quotes);
  write_file(scratch_ / "paths", join(words, "\n"));
  flags_.insert(flags_.end(), {"-Xcompiler", "@" + scratch_ / "paths"});
}

void Staging::require_copies_were_read(const std::vector<Source>& sources, const Strings& files_read) const {
  if (!has_copies()) return;
  std::set<std::string> read;
  for (const auto& file : files_read) read.insert(real_path(file));
  for (const auto& source : sources)
    if (read.contains(real_path(source.location))) refuse_unmended(source);
}

Strings Staging::originals(const Strings& files_read) const {
  std::string wrapper = real_path(scratch_ / "input.cu");
  Strings files;
  for (const auto& file : files_read) {
    std::string path = is_ours(file) ? real_path(file) : file;
    if (path != wrapper)
      files.push_back(path.starts_with(tree_ + "/") ? path.substr(tree_.size()) : without_stand_ins(path));
  }
  return files;
}

void require_inert(const std::string& path) {
  if (path.find_first_of("$`\"\\") != std::string::npos)
    throw Error("{}: nvcc hands a compiler's path to a shell, so it cannot hold $, `, \" or \\", path);
}

}  // namespace ptxlab::toolchain
