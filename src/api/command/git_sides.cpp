#include "api/command/diff_sides.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::command {

std::string GitSides::git(Strings arguments, const std::string& repository, const std::string& index) const {
  arguments.insert(arguments.begin(), "git");
  ProcessResult result =
      tools_.run(arguments, repository, index.empty() ? Strings{} : Strings{"GIT_INDEX_FILE=" + scratch_ / index});
  if (result.status != 0) throw Error("--git: {}", trim(result.errors.substr(0, result.errors.find('\n'))));
  return result.output.substr(0, result.output.find_last_not_of('\n') + 1);
}

std::string GitSides::resolve(const std::string& revision) const {
  try {
    return git({"rev-parse", "--verify", "--end-of-options", (revision.empty() ? "HEAD" : revision) + "^{commit}"},
               root_);
  } catch (const Error&) {
    throw Error("--git: there is no commit '{}'; a shallow clone may need to fetch it", revision);
  }
}

// Through an index of our own, since `git archive` leaves out what .gitattributes tells it to.
void GitSides::copy_out(const std::string& repository, const std::string& commit, const std::string& target) {
  std::string index = "index-" + digest_of(target).hex();
  git({"-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "read-tree", commit}, repository, index);
  git({"checkout-index", "--all", "--prefix=" + target + "/"}, repository, index);
  for (const auto& entry : split(git({"ls-tree", "-r", "-z", commit}, repository), '\0')) {
    if (!entry.starts_with("160000 commit ")) continue;
    std::string path = entry.substr(entry.find('\t') + 1);
    std::string module = repository + "/" + path;
    if (is_file(module + "/.git") || is_folder(module + "/.git"))
      copy_out(module, entry.substr(14, entry.find('\t') - 14), target + "/" + path);
  }
}

void GitSides::list_tracked_files(const std::array<std::string, 2>& commits) {
  for (const auto& commit : commits) {
    Strings listing =
        commit.empty() ? Strings{"ls-files", "-z", "--cached"} : Strings{"ls-tree", "-r", "-z", "--name-only", commit};
    for (const auto& path : split(git(listing, root_), '\0')) tracked_.insert(root_ + "/" + path);
  }
}

std::string GitSides::place_of(const std::string& path) const {
  for (const auto& tree : trees_)
    if (path.starts_with(tree + "/")) return path.substr(tree.size() + 1);
  return path.starts_with(root_ + "/") ? path.substr(root_.size() + 1) : path;
}

void GitSides::check_files_read(size_t side, const Strings& files, Strings& notes) const {
  for (const auto& file : files) {
    std::string path = real_path(file);
    if (trees_.at(side) == root_ || !path.starts_with(root_ + "/") || is_system_header(file)) continue;
    std::string own = trees_.at(side) + path.substr(root_.size());
    if (is_file(own) ? read_file(own) != read_file(path) : tracked_.contains(path))
      throw Error("--git: building {} read the checkout's {} in place of its own; compare two real builds",
                  labels.at(side), place_of(path));
    if (!is_file(own))
      add_once(notes, sformat("both sides were built with today's {}, which git does not track", place_of(path)));
  }
}

// Paths into the repository now lead into the copy. The originals stay behind them, for headers that a build generated.
load::Input GitSides::moved_to(const std::string& tree, load::Input input) const {
  auto cleaned = toolchain::clean_flags(input.flags, input.folder);
  auto moved = [&](const std::string& path) {
    std::string real = real_path(absolute_path(path, input.folder));
    return real == root_ || real.starts_with(root_ + "/") ? tree + real.substr(root_.size()) : real;
  };
  // The host compiler searches these after every other folder.
  Strings fallbacks = {folder_of(input.path)};
  input.flags = toolchain::with_paths_changed(
      cleaned.flags, input.folder, [&](const std::string& option, const std::string& path) {
        std::string target = moved(path);
        if (option != "-include") fallbacks.push_back(absolute_path(path, input.folder));
        return option != "-include" || is_file(target) ? target : absolute_path(path, input.folder);
      });
  for (const auto& folder : fallbacks)
    if (tree != root_ && moved(folder) != real_path(folder))
      input.flags.insert(input.flags.end(), {toolchain::host_option, "-idirafter" + real_path(folder)});
  // assert() keeps __FILE__, which must read the same on both sides.
  for (const auto& prefix : {root_, tree})
    input.flags.insert(input.flags.end(), {toolchain::host_option, "-fmacro-prefix-map=" + prefix + "=."});
  for (auto arch : cleaned.archs) input.flags.push_back("-arch=" + arch.name());
  // A generated file stays where it is.
  if (is_file(moved(input.path))) input.path = moved(input.path);
  return input;
}

GitSides::GitSides(const toolchain::Toolchain& tools, const DiffSettings& settings, Strings& notes)
    : tools_(tools), scratch_(tools.temporary_prefix()) {
  root_ = real_path(git({"rev-parse", "--show-toplevel"}, "."));
  const std::string& range = settings.git_range;
  size_t dots = range.find("..");
  bool from_merge_base = contains(range, "...");
  labels = {range.substr(0, dots),
            dots == std::string::npos ? "the working tree" : range.substr(dots + (from_merge_base ? 3 : 2))};
  std::array<std::string, 2> commits = {resolve(labels[0]), dots == std::string::npos ? "" : resolve(labels[1])};
  if (from_merge_base) commits[0] = git({"merge-base", commits[0], commits[1]}, root_);
  for (auto& label : labels) label = label.empty() ? "HEAD" : label;

  std::optional<toolchain::CompileDatabase> database;
  if (!settings.build.build_folder.empty()) database.emplace(settings.build.build_folder);
  trees_ = {real_path(scratch_ / "old"), commits[1].empty() ? root_ : real_path(scratch_ / "new")};
  for (size_t side : {0, 1})
    if (!commits.at(side).empty()) copy_out(root_, commits.at(side), trees_.at(side));
  list_tracked_files(commits);

  Strings files = settings.files;
  if (files.empty()) {
    std::ranges::copy_if(tracked_, std::back_inserter(files),
                         [](const std::string& path) { return extension_of(path) == ".cu"; });
    if (database)
      for (const auto& entry : database->entries()) add_once(files, entry.file);
    else if (commits[1].empty())
      for (const auto& path :
           split(git({"ls-files", "-z", "--others", "--exclude-standard", ":(icase)*.cu"}, root_), '\0'))
        if (!path.empty() && !contains(path, "CMakeFiles/"))
          files.push_back(*tracked_.insert(root_ + "/" + path).first);
  }
  for (const auto& file : files) add_file(file, settings, database ? &*database : nullptr, notes);
  if (inputs[0].empty() && inputs[1].empty())
    throw Error("--git: neither {} nor {} has a .cu file", labels[0], labels[1]);
}

void GitSides::add_file(const std::string& file, const DiffSettings& settings,
                        const toolchain::CompileDatabase* database, Strings& notes) {
  std::string path = real_path(file);
  std::array<bool, 2> exists{};
  for (size_t side : {0, 1})
    exists.at(side) = path.starts_with(root_ + "/") && is_file(trees_.at(side) + path.substr(root_.size()));
  bool is_built = database && database->entries_for(path)[0].file == path;
  if (is_built && !tracked_.contains(path) && !exists[0]) exists.fill(is_file(path));
  if (!exists[0] && !exists[1] && !settings.files.empty())
    throw Error("{} is in neither {} nor {}", file, labels[0], labels[1]);
  // A file that the build does not compile is left out, unless that is because it is new or gone.
  if (database && !is_built && settings.files.empty() && exists[0] == exists[1]) return;
  for (const auto& input : with_build_flags({.path = path, .flags = settings.build.flags}, database, notes))
    for (size_t side : {0, 1})
      if (exists.at(side)) inputs.at(side).push_back(moved_to(trees_.at(side), input));
}

}  // namespace ptxlab::command
