#include "api/command/diff_sides.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::command {

namespace {

bool describes_a_build(const std::string& path) {
  return one_of(file_name(path), {"CMakeLists.txt", "CMakePresets.json", "Makefile", "setup.py", "meson.build", "BUILD",
                                  "ptxlab.toml"}) ||
         one_of(extension_of(path), {".cmake", ".mk", ".bazel", ".bzl", ".in"});
}

}  // namespace

std::string GitSides::place_of(const std::string& path) const {
  for (const auto& tree : trees_)
    if (path.starts_with(tree + "/")) return path.substr(tree.size() + 1);
  return path.starts_with(root_ + "/") ? path.substr(root_.size() + 1) : path;
}

// As a build makes that copies its headers into one folder.
void GitSides::refuse_copy_of_changed_file(const std::string& path) const {
  std::string ending = "/" + file_name(path);
  for (const auto& original : tracked_) {
    if (!original.ends_with(ending) || !has_changed(original)) continue;
    for (const auto& tree : trees_)
      if (std::string version = tree + "/" + place_of(original);
          is_file(version) && read_file(version) == read_file(path))
        throw Error("--git: {} changed, but both sides would read its copy {}; compare two real builds",
                    place_of(original), path);
  }
}

void GitSides::check_files_read(size_t side, const Strings& files, Strings& notes) {
  for (const auto& file : files) {
    std::string path = real_path(file);
    if (trees_.at(side) == root_ || path.starts_with(trees_.at(side) + "/") || is_system_header(file)) continue;
    if (!tracked_.contains(path) && untracked_read_.insert(path).second) refuse_copy_of_changed_file(path);
    if (!path.starts_with(root_ + "/")) {
      if (database_ && path.starts_with(real_path(settings_.build.build_folder) + "/"))
        add_once(notes, sformat("both sides were built with today's {}, which git does not track", path));
      continue;
    }
    std::string own = trees_.at(side) + path.substr(root_.size());
    if (is_file(own) ? read_file(own) != read_file(path) : tracked_.contains(path))
      throw Error("--git: building {} read the checkout's {} in place of its own; compare two real builds",
                  labels.at(side), place_of(path));
    if (!is_file(own))
      add_once(notes, sformat("both sides were built with today's {}, which git does not track", place_of(path)));
  }
}

// Paths into the repository now lead into the copy. What git does not track stays behind them, for generated headers.
load::Input GitSides::moved_to(const std::string& tree, load::Input input) const {
  auto moved = [&](const std::string& path) {
    std::string real = real_path(absolute_path(path, input.folder));
    return real == root_ || real.starts_with(root_ + "/") ? tree + real.substr(root_.size()) : real;
  };
  for (const auto& file : toolchain::option_values(input.flags, "-optf", "--options-file"))
    for (auto& word : input.flags)
      if ((word == file || word.ends_with("=" + file)) && is_file(moved(file)))
        word.replace(word.size() - file.size(), file.size(), moved(file));
  auto cleaned = toolchain::clean_flags(input.flags, input.folder);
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
      input.flags.insert(input.flags.end(),
                         {toolchain::host_option, "-idirafter" + untracked_ + moved(folder).substr(tree.size())});
  // assert() keeps __FILE__, which must read the same on both sides.
  for (const auto& prefix : {root_, untracked_, tree})
    input.flags.insert(input.flags.end(), {toolchain::host_option, "-fmacro-prefix-map=" + prefix + "=."});
  input.flags.insert(input.flags.end(), cleaned.target_flags.begin(), cleaned.target_flags.end());
  // A generated file stays where it is.
  if (is_file(moved(input.path))) input.path = moved(input.path);
  return input;
}

GitSides::GitSides(const toolchain::Toolchain& tools, const DiffSettings& settings, report::Report& report)
    : tools_(tools),
      settings_(settings),
      report_(report),
      scratch_(tools.temporary_prefix()),
      repository_(tools, scratch_),
      root_(repository_.root()) {
  const std::string& range = settings.git_range;
  size_t dots = range.find("..");
  bool from_merge_base = contains(range, "...");
  labels = {range.substr(0, dots),
            dots == std::string::npos ? "the working tree" : range.substr(dots + (from_merge_base ? 3 : 2))};
  for (auto& label : labels) label = label.empty() ? "HEAD" : label;
  std::array<std::string, 2> commits = {repository_.resolve(labels[0]),
                                        dots == std::string::npos ? "" : repository_.resolve(labels[1])};
  if (from_merge_base) commits[0] = repository_.merge_base(commits, range);

  if (!settings.build.build_folder.empty()) database_.emplace(settings.build.build_folder);
  trees_ = {real_path(scratch_ / "old"), commits[1].empty() ? root_ : real_path(scratch_ / "new")};
  for (size_t side : {0, 1}) {
    listings_.at(side) =
        commits.at(side).empty() ? repository_.working_tree() : repository_.copy_out(commits.at(side), trees_.at(side));
    for (const auto& path : listings_.at(side).files) tracked_.insert(root_ + "/" + path);
  }
  untracked_ = real_path(scratch_.path()) + "/untracked";
  repository_.link_untracked(untracked_);
  if (database_) require_own_database();
  if (settings.files.empty() && !database_)
    for (const auto& path : listings_[1].untracked_sources) tracked_.insert(root_ + "/" + path);
  for (const auto& file : settings.files.empty() ? files_to_build() : settings.files) add_file(file);
  if (inputs[0].empty() && inputs[1].empty())
    throw Error("--git: neither {} nor {} has a .cu file{}", labels[0], labels[1],
                listings_[1].absent_submodules.empty() ? "" : ", and a submodule is not checked out");
  name_what_is_left_out();
}

Strings GitSides::files_to_build() const {
  Strings files;
  std::ranges::copy_if(tracked_, std::back_inserter(files),
                       [](const std::string& path) { return extension_of(path) == ".cu"; });
  if (!database_) return files;
  for (const auto& entry : database_->entries()) add_once(files, entry.file);
  // The database no longer lists a file that is gone, and -x cu makes CUDA of any.
  for (const auto& path : tracked_)
    if (std::string old = trees_[0] + "/" + place_of(path);
        !is_file(trees_[1] + "/" + place_of(path)) && is_file(old) &&
        std::ranges::any_of(database_->entries(),
                            [&](const auto& entry) { return extension_of(entry.file) == extension_of(path); }) &&
        contains(read_file(old), "__global__"))
      add_once(files, path);
  return files;
}

// Both sides would be built with the files of another checkout, and so be the same.
void GitSides::require_own_database() const {
  const auto& entries = database_->entries();
  if (std::ranges::none_of(entries, [&](const auto& entry) { return entry.file.starts_with(root_ + "/"); }) &&
      std::ranges::any_of(tracked_, [](const std::string& path) { return extension_of(path) == ".cu"; }))
    throw Error("--git: {} builds {}, but no file of {}; configure a build of this checkout",
                settings_.build.build_folder, entries[0].file, root_);
}

void GitSides::add_file(const std::string& file) {
  std::string path = real_path(file);
  std::array<bool, 2> exists{};
  for (size_t side : {0, 1})
    exists.at(side) = path.starts_with(root_ + "/") && is_file(trees_.at(side) + path.substr(root_.size()));
  bool is_built = database_ && database_->entries_for(path)[0].file == path;
  if (is_built && !tracked_.contains(path) && !exists[0]) {
    exists.fill(is_file(path));
    if (!path.starts_with(root_ + "/"))
      add_once(report_.notes,
               sformat("both sides were built from today's {}, which lies outside the repository", file_name(path)));
  }
  if (!exists[0] && !exists[1] && !settings_.files.empty())
    throw Error("{} is in neither {} nor {}", file, labels[0], labels[1]);
  // A file that the build does not compile is left out, unless that is because it is new or gone.
  if (database_ && !is_built && settings_.files.empty() && exists[0] == exists[1]) {
    if (exists[0] && !has(database_->foreign_files(), path)) not_built_.push_back(place_of(path));
    return;
  }
  for (const auto& input : with_build_flags({.path = path, .flags = settings_.build.flags},
                                            database_ ? &*database_ : nullptr, tools_, report_.notes))
    for (size_t side : {0, 1})
      if (exists.at(side)) inputs.at(side).push_back(moved_to(trees_.at(side), input));
}

bool GitSides::has_changed(const std::string& path) const {
  auto [before, after] = std::pair(trees_[0] + "/" + place_of(path), trees_[1] + "/" + place_of(path));
  return is_file(before) != is_file(after) || (is_file(before) && read_file(before) != read_file(after));
}

void GitSides::name_what_is_left_out() {
  Strings build_files;
  for (const auto& path : tracked_)
    if (describes_a_build(path) && has_changed(path)) build_files.push_back(place_of(path));
  if (!build_files.empty())
    report_.notes.push_back(
        sformat("{} changed, but both sides got today's flags and generated files; compare two real builds to see what "
                "that does",
                listed(build_files)));
  if (!settings_.files.empty()) return;
  if (!not_built_.empty())
    report_.notes.push_back(sformat("not compared, since the build does not compile {}: {}",
                                    not_built_.size() == 1 ? "it" : "them", listed(not_built_)));
  if (database_ && !database_->foreign_files().empty()) {
    Strings names;
    for (const auto& path : database_->foreign_files()) names.push_back(place_of(path));
    add_unreadable(report_, sformat("another compiler than nvcc builds {}; compare the built files", listed(names)));
  }
  auto before = listings_[0].absent_submodules;
  auto after = listings_[1].absent_submodules;
  for (const auto& [path, commit] : listings_[0].absent_submodules) after.try_emplace(path);
  for (const auto& [path, commit] : after) {
    if (before[path] == commit || database_)
      report_.notes.push_back(sformat("the submodule {} is not checked out, so nothing in it was compared", path));
    else
      add_unreadable(report_, sformat("the submodule {} changed, but is not checked out; run `git submodule update "
                                      "--init`, or name the files to compare",
                                      path));
  }
}

}  // namespace ptxlab::command
