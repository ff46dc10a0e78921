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
    git_.emplace(context.tools(), settings, report);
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
  if (baseline) drop_ptx_that_baseline_lacks();
}

// A baseline may have been saved without the PTX that lay beside newer machine code.
void DiffSides::drop_ptx_that_baseline_lacks() {
  std::set<binary::Arch> saved;
  int newest = 0;
  for (const diff::Record& record : *baseline) {
    saved.insert(record.arch);
    if (!record.arch.is_ptx) newest = std::max(newest, record.arch.number);
  }
  std::erase_if(units[1], [&](const load::Unit& unit) {
    bool is_lacking = unit.arch().is_ptx && unit.arch().number < newest && !saved.contains(unit.arch());
    if (is_lacking)
      add_once(report_.notes, sformat("the baseline has nothing for {}, so that PTX was not compared; save a new one",
                                      unit.arch().name()));
    return is_lacking;
  });
}

void add_unreadable(report::Report& report, const std::string& why) {
  report.unreadable += (report.unreadable.empty() ? "" : "; ") + why;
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
    for (const auto& note : catalogue.notes) add_once(report_.notes, note);
  }
  std::optional<toolchain::CompileDatabase> database;
  if (!settings_.build.build_folder.empty() && !files.empty()) database.emplace(settings_.build.build_folder);
  for (const auto& file : files)
    std::ranges::move(with_build_flags({.path = file, .flags = settings_.build.flags}, database ? &*database : nullptr,
                                       context_.tools(), report_.notes),
                      std::back_inserter(sources_.at(side)));
}

void DiffSides::compile(const toolchain::Toolchain& tools) {
  std::vector<load::Input> inputs = sources_[0];
  inputs.insert(inputs.end(), sources_[1].begin(), sources_[1].end());
  if (inputs.empty()) return;
  context_.progress("compiling " + counted(std::ssize(inputs), "file"));
  load::Options options{.archs = archs_, .wants_types = !settings_.with_recording.empty(), .is_as_shipped = true};
  auto follow = [&](binary::Arch arch) {
    if (std::ranges::count(options.other_side, arch) == 0) options.other_side.push_back(arch);
  };
  for (const auto& side : units)
    for (const auto& unit : side)
      if (!unit.is(binary::Image::Kind::unreadable)) follow(unit.arch());
  for (const auto& record : baseline.value_or(diff::Records{})) follow(record.arch);
  if (archs_.empty() && options.other_side.empty()) options.default_arch = context_.default_arch({});
  auto modules = load_inputs(tools, inputs, options);
  for (size_t index = 0; index < inputs.size(); ++index) {
    size_t side = index < sources_[0].size() ? 0 : 1;
    const std::string& path = inputs[index].path;
    std::string place = git_ ? git_->place_of(path) : load::place_in(labels.at(side), path);
    for (const auto& module : modules[index]) {
      if (git_) git_->check_files_read(side, module->files_read, report_.notes);
      if (!git_ && has_old_side) require_own_headers(labels.at(side), labels.at(1 - side), module->files_read);
      for (const auto& note : module->notes) add_once(report_.notes, git_ ? git_->place_of(note) : note);
      units.at(side).push_back(load::unit_of(module, path, place));
    }
  }
  report_.toolchain.push_back({"nvcc", tools.find("nvcc"), tools.version("nvcc")});
}

}  // namespace ptxlab::command
