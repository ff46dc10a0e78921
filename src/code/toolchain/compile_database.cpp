#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::toolchain {
namespace {

struct Command {
  std::string directory;
  std::string file;
  std::string command;
  Strings arguments;
};

void fields(auto& v, Command& x) {
  v("directory", x.directory);
  v("file", x.file);
  v("command", x.command);
  v("arguments", x.arguments);
}

}  // namespace

CompileDatabase::CompileDatabase(const std::string& path) {
  std::string file = is_folder(path) ? path + "/compile_commands.json" : path;
  std::vector<Command> commands;
  json::read(json::parse(read_text(file, most_text_bytes), file), commands, file + ": ");
  for (const auto& command : commands) {
    Strings words = command.arguments.empty() ? words_of_command(command.command) : command.arguments;
    // A launcher such as ccache may stand before the compiler.
    auto compiler = std::ranges::find(words, "nvcc", file_name);

    Entry entry{.folder = absolute_path(command.directory, folder_of(absolute_path(file)))};
    entry.file = real_path(absolute_path(command.file, entry.folder));
    if (compiler == words.end()) {
      if (extension_of(entry.file) == ".cu") foreign_files_.push_back(entry.file);
      continue;
    }
    entry.compiler = *compiler;
    for (auto word = words.begin(); word != compiler; ++word) {
      if (*word == "cd") entry.folder = absolute_path(word[1], entry.folder);
      std::string name = word->substr(0, word->find('='));
      if (one_of(name, {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"}) &&
          *word != name + "=" + environment(name.c_str()))
        throw Error("{}: the command for {} sets {}; give ptxlab that in its environment too", file, command.file,
                    *word);
    }
    // CMake may chain a second command after the first.
    std::copy_if(compiler + 1, std::find(compiler, words.end(), "&&"), std::back_inserter(entry.flags),
                 [&](const std::string& word) {
                   return word.starts_with('-') || real_path(absolute_path(word, entry.folder)) != entry.file;
                 });
    if (extension_of(entry.file) == ".cu" || has(entry.flags, "cu") || has(entry.flags, "-x=cu"))
      entries_.push_back(std::move(entry));
  }
  std::erase_if(foreign_files_,
                [&](const std::string& name) { return std::ranges::count(entries_, name, &Entry::file) > 0; });
  if (entries_.empty())
    throw Error("{} has no command that runs nvcc on a CUDA file; for another compiler, give ptxlab the built files",
                file);
}

std::vector<CompileDatabase::Entry> CompileDatabase::entries_for(const std::string& file) const {
  std::string path = real_path(file);
  std::vector<Entry> found;
  std::ranges::copy_if(entries_, std::back_inserter(found), [&](const Entry& entry) { return entry.file == path; });
  if (!found.empty()) return found;
  return {*std::ranges::max_element(
      entries_, {}, [&](const Entry& entry) { return std::ranges::mismatch(path, entry.file).in1 - path.begin(); })};
}

}  // namespace ptxlab::toolchain
