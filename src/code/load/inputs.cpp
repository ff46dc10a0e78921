#include "code/load/inputs.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "code/binary/fatbin.hpp"
#include "code/load/catalogue.hpp"
#include "code/load/recording.hpp"
#include "code/load/target_choice.hpp"
#include "code/ptx/module.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::load {
namespace {

using toolchain::CompileJob;
using toolchain::Toolchain;
using Tasks = std::vector<std::function<void()>>;

std::shared_ptr<Module> module_from(toolchain::Build build, const CompileJob& job,
                                    std::optional<ptx::Module> parsed = {}) {
  auto module = std::make_shared<Module>(Bytes("the cubin of " + job.path, std::move(build.cubin)));
  module->job = job;
  module->ptx = parsed ? std::move(parsed) : ptx::parse(build.ptx, "the PTX of " + job.path);
  module->ptx_text = std::move(build.ptx);
  module->assembler_log = std::move(build.log);
  module->files_read = std::move(build.files_read);
  module->notes = std::move(build.notes);
  return module;
}

// PTX for a specific or a newer target assembles for no other, so it keeps its own.
binary::Arch default_for(const ptx::Module& ptx, binary::Arch usual) {
  binary::Arch target = target_of(ptx);
  return target.suffix || target.number > usual.number ? target : usual;
}

class Loader {
 public:
  Loader(const Toolchain& tools, const Input& input, const Options& options)
      : tools_(tools), input_(input), options_(options) {}

  void plan(TargetChooser& chooser, Tasks& tasks) {
    std::string path = input_.folder.empty() ? input_.path : absolute_path(input_.path, input_.folder);
    FileKind kind = kind_of_file(path);
    if (kind == FileKind::built) {
      plan_built(path, tasks);
      return;
    }
    if (kind == FileKind::recording) {
      modules_ = load_recording(path);
      return;
    }
    auto cleaned = toolchain::clean_flags(input_.flags, input_.folder);

    if (kind == FileKind::ptx) {
      text_ = ptx_text(Bytes::map_file(path).view(), input_.path);
      parsed_ = ptx::parse(text_, input_.path);
    }
    auto targets = chooser.choose(
        input_, cleaned, parsed_ ? default_for(*parsed_, options_.default_arch) : options_.default_arch, notes_);
    modules_.resize(targets.size());
    for (size_t index = 0; index < targets.size(); ++index) {
      const toolchain::Target& target = targets[index];
      CompileJob job{input_.path, target.machine, cleaned.flags, input_.folder};
      if (!parsed_) job.flags.insert(job.flags.end(), target.flags.begin(), target.flags.end());
      tasks.emplace_back([this, index, job, target] {
        modules_[index] =
            module_from(parsed_ ? assemble(tools_, job, text_) : compile_source(tools_, job), job, parsed_);
        if (target.is_ptx) modules_[index]->ships_as_ptx = target.ptx;
      });
      if (index == 0 && options_.wants_types && !parsed_)
        tasks.emplace_back(
            [this, job] { debug_ = std::make_shared<DebugInfo>(read_debug_info(compile_debug_types(tools_, job))); });
    }
  }

  Modules finish() {
    std::erase(modules_, nullptr);
    if (modules_.empty() && !options_.patterns.empty())
      throw Error("no kernel of {} matches '{}'", input_.path, join(options_.patterns, "' or '"));
    for (const auto& module : modules_) {
      module->origin = input_.origin;
      module->notes.insert(module->notes.end(), notes_.begin(), notes_.end());
      if (debug_) module->debug = debug_;
      if (!module->debug && options_.wants_types && module->cubin.elf().find(".debug_info") != 0)
        module->debug = std::make_shared<DebugInfo>(read_debug_info(std::string(module->cubin.elf().image().view())));
    }
    return std::move(modules_);
  }

 private:
  // Of a large library, only the modules that hold a wanted kernel stay in memory.
  void open_unit(const Unit& unit, size_t index) {
    std::shared_ptr<Module> module;
    if (unit.is(binary::Image::Kind::ptx)) {
      std::string text = ptx_text(unit.image.unpack().view(), unit.file);
      text.erase(text.find_last_not_of('\0') + 1);
      CompileJob job{unit.file, default_for(ptx::parse(text, unit.file), options_.default_arch)};
      module = module_from(assemble(tools_, job, text), job);
      module->job.reset();
    } else {
      module = unit.open();
      // PTX for any other architecture may have taken other branches of an #if. That of unlinked code is not
      // yet what will run.
      if (const auto& beside = unit.image.ptx_beside;
          beside && !module->cubin.is_relocatable() &&
          std::ranges::count(*beside, module->cubin.ptx_arch(), &binary::Image::arch) == 1)
        module->stored_ptx = *std::ranges::find(*beside, module->cubin.ptx_arch(), &binary::Image::arch);
      else if (std::string text = module->cubin.embedded_ptx(); !text.empty())
        module->stored_ptx = {.kind = binary::Image::Kind::ptx,
                              .stored = Bytes("the PTX in " + unit.file, std::move(text))};
    }
    module->is_linker_input = unit.image.is_linker_input;
    // Unlinked code with no kernel may hold what another object's kernels use.
    bool may_be_used = options_.patterns.empty() && module->cubin.is_relocatable();
    if (catalogue_.units.size() == 1 || may_be_used ||
        std::ranges::any_of(kernels_of(module),
                            [&](const Kernel& kernel) { return kernel.name.matches_any(options_.patterns); }))
      modules_[index] = module;
  }

  void plan_built(const std::string& path, Tasks& tasks) {
    catalogue_ = read_catalogue(path, options_.archs);
    if (!catalogue_.sources.empty())
      throw Error("{} holds source but nothing built; name a file, such as {}", path, catalogue_.sources[0]);
    std::erase_if(catalogue_.units, [](const Unit& unit) { return unit.is(binary::Image::Kind::unreadable); });
    if (catalogue_.units.empty())
      throw Error("{} holds only LTO IR, which ptxlab cannot read; use the linked program", path);
    modules_.resize(catalogue_.units.size());
    for (size_t index = 0; index < modules_.size(); ++index)
      tasks.emplace_back([this, index] { open_unit(catalogue_.units[index], index); });
  }

  const Toolchain& tools_;
  const Input& input_;
  const Options& options_;
  Catalogue catalogue_;
  std::string text_;
  std::optional<ptx::Module> parsed_;
  std::shared_ptr<const DebugInfo> debug_;
  Modules modules_;
  Strings notes_;
};

}  // namespace

FileKind kind_of_file(const std::string& path) {
  if (is_folder(path)) return FileKind::built;
  Bytes content = Bytes::map_file(path);
  if (Recording::recognises(content.view())) return FileKind::recording;
  std::string extension = extension_of(path);
  if (binary::is_container(content.view()) || one_of(extension, {".cubin", ".fatbin", ".o", ".a", ".so"}))
    return FileKind::built;
  if (extension == ".ptx") return FileKind::ptx;
  if (one_of(extension, {".cu", ".cuh", ".cpp", ".cc", ".cxx", ".h", ".hpp"})) return FileKind::source;
  throw Error("{}: not CUDA source (.cu), PTX (.ptx), compiled GPU code or a recording", path);
}

std::vector<Modules> load_inputs(const Toolchain& tools, const std::vector<Input>& inputs, const Options& options) {
  std::vector<Loader> loaders;
  loaders.reserve(inputs.size());
  Tasks tasks;
  TargetChooser chooser(tools, options);
  for (const auto& input : inputs) loaders.emplace_back(tools, input, options).plan(chooser, tasks);
  parallel_for(tasks.size(), [&](size_t index) { tasks[index](); });
  std::vector<Modules> modules;
  modules.reserve(inputs.size());
  for (auto& loader : loaders) modules.push_back(loader.finish());
  return modules;
}

std::vector<Kernel> kernels_of(const Modules& modules, const std::string& path) {
  std::vector<Kernel> kernels;
  for (const auto& module : modules)
    for (auto& kernel : kernels_of(module)) kernels.push_back(std::move(kernel));
  drop_linker_inputs(kernels, {}, [](const Kernel& kernel) {
    return Occurrence{kernel.arch(), kernel.name.symbol, kernel.module->is_linker_input};
  });
  if (kernels.empty())
    throw Error(
        "{} holds no kernel{}", path,
        kind_of_file(path) == FileKind::source ? "; a template needs an explicit instantiation or a launch" : "");
  return kernels;
}

}  // namespace ptxlab::load
