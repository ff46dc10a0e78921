#include "api/command/repository.hpp"

#include <set>

#include "base/error.hpp"

namespace ptxlab::command {
namespace {

std::string output_of(const ProcessResult& result, const std::string& action) {
  if (result.status == 0) return result.output.substr(0, result.output.find_last_not_of('\n') + 1);
  std::string_view said = trim(result.errors);
  if (said.empty()) throw Error("--git: git {} ended with status {}", action, result.status);
  throw Error("--git: {}", said.substr(0, said.find('\n')));
}

Strings items_in(const std::string& listing) {
  Strings items = split(listing, '\0');
  std::erase(items, "");
  return items;
}

}  // namespace

Repository::Repository(const toolchain::Toolchain& tools, const TemporaryFolder& scratch)
    : tools_(tools), scratch_(scratch) {
  auto ask = [&](const char* what) { return output_of(tools.run({"git", "rev-parse", what}), "rev-parse"); };
  std::string git_folder = real_path(ask("--absolute-git-dir"));
  // A hook's variables are about this repository alone, and may be relative to where the hook started.
  own_environment_ = {"GIT_DIR=" + git_folder};
  for (const std::string& name : split(ask("--local-env-vars"), '\n')) {
    if (!name.starts_with("GIT_CONFIG")) module_environment_.push_back(name);
    if (one_of(name, {"GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}) && !environment(name.c_str()).empty())
      own_environment_.push_back(name + "=" + absolute_path(environment(name.c_str())));
  }
  // Given GIT_DIR alone, git takes the current folder for the top of the checkout, whichever it is.
  if (!environment("GIT_DIR").empty() && environment("GIT_WORK_TREE").empty()) {
    auto found = [&](const char* what) {
      return std::string(trim(tools.run({"git", "rev-parse", what}, "", module_environment_).output));
    };
    if (real_path(found("--absolute-git-dir")) == git_folder) root_ = found("--show-toplevel");
    if (root_.empty() && file_name(git_folder) == ".git") root_ = folder_of(git_folder);
  }
  is_bare_ = root_.empty() && ask("--is-bare-repository") == "true";
  root_ = is_bare_ ? git_folder : real_path(root_.empty() ? ask("--show-toplevel") : root_);
  own_environment_.push_back("GIT_WORK_TREE=" + root_);
}

ProcessResult Repository::try_git(Strings arguments, const std::string& module, const std::string& index) const {
  arguments.insert(arguments.begin(), "git");
  Strings changes = module.empty() ? own_environment_ : module_environment_;
  if (!index.empty()) changes.push_back("GIT_INDEX_FILE=" + index);
  return tools_.run(arguments, root_ + "/" + module, changes);
}

std::string Repository::git(const Strings& arguments, const std::string& module, const std::string& index) const {
  return output_of(try_git(arguments, module, index), arguments[0]);
}

std::string Repository::advice_on_history() const {
  return git({"rev-parse", "--is-shallow-repository"}) != "true"
             ? ""
             : "; this is a shallow clone, so fetch more of it with `git fetch --unshallow`, or set fetch-depth: 0 in "
               "CI";
}

std::string Repository::resolve(const std::string& revision) const {
  ProcessResult found = try_git({"rev-parse", "--verify", "--end-of-options", revision + "^{commit}"});
  if (found.status != 0) throw Error("--git: there is no commit '{}'{}", revision, advice_on_history());
  return output_of(found, "rev-parse");
}

std::string Repository::merge_base(const std::array<std::string, 2>& commits, const std::string& range) const {
  ProcessResult found = try_git({"merge-base", commits[0], commits[1]});
  if (found.status == 1) throw Error("--git: the two ends of {} have no merge base{}", range, advice_on_history());
  return output_of(found, "merge-base");
}

// With no commit, those of the working tree.
void Repository::add_files(const std::string& module, const std::string& commit, const std::string& target,
                           Listing& listing) const {
  if (commit.empty()) {
    for (const auto& path : items_in(git({"ls-files", "-z", "--others", "--exclude-standard", ":(icase)*.cu"}, module)))
      if (!contains(path, "CMakeFiles/")) listing.untracked_sources.push_back(module + path);
  } else {
    // Through an index of our own, since `git archive` leaves out what .gitattributes tells it to.
    std::string index = scratch_ / "index-" + digest_of(target + module).hex();
    git({"-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "read-tree", commit}, module, index);
    git({"checkout-index", "--all", "--prefix=" + target + "/" + module}, module, index);
  }
  for (const auto& entry : items_in(git(
           commit.empty() ? Strings{"ls-files", "-z", "--stage"} : Strings{"ls-tree", "-r", "-z", commit}, module))) {
    std::string path = module + entry.substr(entry.find('\t') + 1);
    if (!entry.starts_with("160000 ")) {
      listing.files.push_back(path);
      continue;
    }
    std::string wanted = split(entry.substr(0, entry.find('\t')), ' ').at(commit.empty() ? 1 : 2);
    if (std::string marker = root_ + "/" + path + "/.git"; !is_file(marker) && !is_folder(marker)) {
      listing.absent_submodules[path] = wanted;
    } else if (commit.empty() || try_git({"cat-file", "-e", wanted + "^{commit}"}, path + "/").status == 0) {
      add_files(path + "/", commit.empty() ? "" : wanted, target, listing);
    } else {
      throw Error("--git: the submodule {0} lacks its commit {1}; fetch it with `git -C {0} fetch origin {1}`", path,
                  wanted);
    }
  }
}

Repository::Listing Repository::copy_out(const std::string& commit, const std::string& target) const {
  Listing listing;
  add_files("", commit, target, listing);
  return listing;
}

Repository::Listing Repository::working_tree() const {
  if (is_bare_) throw Error("--git: a bare repository has no working tree; give two commits, as in BASE..HEAD");
  return copy_out("", "");
}

void Repository::link_untracked(const std::string& target) const {
  make_folder(target);
  if (is_bare_) return;
  std::set<std::string> tracked;
  std::set<std::string> folders = {""};
  for (const auto& file : working_tree().files) {
    tracked.insert("/" + file);
    for (size_t end = file.find('/'); end != std::string::npos; end = file.find('/', end + 1))
      folders.insert("/" + file.substr(0, end));
  }
  for (const auto& folder : folders) {
    make_folder(target + folder);
    for (const auto& entry : entries_of(root_ + folder))
      if (std::string path = folder + "/" + file_name(entry); !tracked.contains(path) && !folders.contains(path))
        make_link(target + path, root_ + path);
  }
}

}  // namespace ptxlab::command
