#include "api/command/diff_sides.hpp"

#include "analysis/diff/builds.hpp"
#include "api/command/context.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::command {

DiffSides::DiffSides(Context& context, const DiffSettings& settings, report::Report& report)
    : context_(context), settings_(settings), archs_(parse_archs(settings.build.archs)), report_(report) {
  if (!settings.git_range.empty()) {
    git_.emplace(context.tools(), settings, report.notes);
    labels = git_->labels;
    sources_ = git_->inputs;
    // The copies lie in a new folder each time, so the cache could never serve them again.
    compile(context.tools().without_cache());
    return;
  }
  has_old_side = settings.files.size() == 2;
  if (!has_old_side && (settings.files.size() != 1 || settings.baseline_to_save.empty()))
    throw Error("diff takes OLD and NEW, or --git BASE..HEAD, or one build and --save-baseline FILE");
  if (has_old_side) read_side(0, settings.files[0]);
  read_side(1, settings.files.back());
  compile(context.tools());
}

void DiffSides::read_side(size_t side, const std::string& path) {
  labels.at(side) = path;
  if (Bytes content = is_folder(path) ? Bytes() : Bytes::map_file(path); diff::is_baseline(content.view())) {
    if (side == 1) throw Error("{} is a baseline, which can stand only as OLD", path);
    baseline = diff::read_baseline(content.view(), path);
    std::erase_if(*baseline, [&](const diff::Record& record) { return !load::is_wanted(record.arch, archs_); });
    return;
  }
  Strings files = {path};
  if (load::kind_of_file(path) == load::FileKind::built) {
    load::Catalogue catalogue = load::read_catalogue(path, archs_);
    units.at(side) = std::move(catalogue.units);
    files = catalogue.sources;
    if (catalogue.skipped_ptx)
      add_once(report_.notes, "PTX that is stored beside machine code was not compared; --arch compute_NN compares it");
  }
  std::optional<toolchain::CompileDatabase> database;
  if (!settings_.build.build_folder.empty() && !files.empty()) database.emplace(settings_.build.build_folder);
  for (const auto& file : files)
    std::ranges::move(with_build_flags({.path = file, .flags = settings_.build.flags}, database ? &*database : nullptr,
                                       report_.notes),
                      std::back_inserter(sources_.at(side)));
}

void DiffSides::compile(const toolchain::Toolchain& tools) {
  std::vector<load::Input> inputs = sources_[0];
  inputs.insert(inputs.end(), sources_[1].begin(), sources_[1].end());
  if (inputs.empty()) return;
  context_.progress("compiling " + counted(std::ssize(inputs), "file"));
  load::Options options{.archs = archs_, .wants_types = false};
  // Source is compiled for whatever the other side was built for.
  auto follow = [&](binary::Arch arch) {
    if (archs_.empty() && !arch.is_ptx && std::ranges::count(options.archs, arch) == 0) options.archs.push_back(arch);
  };
  for (const auto& side : units)
    for (const auto& unit : side) follow(unit.arch());
  for (const auto& record : baseline.value_or(diff::Records{})) follow(record.arch);
  if (options.archs.empty()) options.default_arch = context_.default_arch({});
  auto modules = load_inputs(tools, inputs, options);
  for (size_t index = 0; index < inputs.size(); ++index) {
    size_t side = index < sources_[0].size() ? 0 : 1;
    const std::string& path = inputs[index].path;
    std::string place = git_ ? git_->place_of(path) : load::place_in(labels.at(side), path);
    for (const auto& module : modules[index]) {
      if (git_) git_->check_files_read(side, module->files_read, report_.notes);
      for (const auto& note : module->notes) add_once(report_.notes, git_ ? git_->place_of(note) : note);
      units.at(side).push_back({.file = path, .compiled = module, .place = place});
    }
  }
  report_.toolchain.push_back({"nvcc", tools.find("nvcc"), tools.version("nvcc")});
}

}  // namespace ptxlab::command
