// From the points of `tune` to their kernels.
#include <atomic>
#include <thread>

#include "analysis/tune/instances.hpp"
#include "api/command/tune.hpp"
#include "base/error.hpp"
#include "base/expression.hpp"
#include "base/parallel.hpp"
#include "code/toolchain/sources.hpp"

namespace ptxlab::command {
namespace {

// Points that differ only in their launch share one.
struct PointBuild {
  load::Input input;
  std::vector<Entrant*> entrants;
  std::vector<load::Kernel> kernels;
  std::string failure;
};

// All of the user's files that the compiler may read.
std::string text_of_sources(const load::Input& input, binary::Arch arch) {
  std::string text;
  if (load::kind_of_file(input.path) != load::FileKind::source) return text;
  for (const toolchain::Source& source :
       read_sources(toolchain::CompileJob{input.path, arch, input.flags, input.folder}))
    text += source.tidied.text + "\n";
  return text;
}

// A template's parameter must not be a macro too, and one that only the launch uses need not be.
bool is_macro(const Search& search, const std::string& name, const std::string& instance, const std::string& source) {
  const LaunchOptions& launch = search.settings.launch;
  if (name == tune::block_parameter || mentions(instance, name)) return false;
  return mentions(source, name) ||
         std::ranges::none_of(std::array{&launch.grid, &launch.block, &launch.shared, &launch.cluster},
                              [&](const Strings* values) { return mentions(join(*values, " "), name); });
}

// In place of any value that the user's own flags give it.
void define(Strings& flags, const std::string& name, const std::string& value) {
  auto is_of_name = [&](std::string_view definition) { return definition.substr(0, definition.find('=')) == name; };
  for (size_t at = flags.size(); at-- > 1;)
    if (flags[at - 1] == "-D" && is_of_name(flags[at])) flags[at - 1] = flags[at] = "-D" + name;
  std::erase_if(flags, [&](const std::string& flag) { return flag.starts_with("-D") && is_of_name(flag.substr(2)); });
  flags.push_back(sformat("-D{}={}", name, replace_all(value, ",", "\\,")));
}

std::vector<PointBuild> plan_builds(Search& search, const tune::Template& instance, const std::string& source,
                                    const TemporaryFolder& scratch) {
  std::vector<PointBuild> builds;
  std::map<std::pair<std::string, Strings>, size_t> numbers;
  for (Entrant& entrant : search.entrants) {
    load::Input input = search.workspace.inputs().back();
    input.origin = entrant.point->name;
    for (const tune::Parameter& parameter : search.parameters) {
      const std::string& value = entrant.point->parameters.at(parameter.name);
      if (parameter.holds_flags)
        std::ranges::copy(split_words(value), std::back_inserter(input.flags));
      else if (is_macro(search, parameter.name, instance.text, source))
        define(input.flags, parameter.name, value);
    }
    if (!instance.text.empty()) {
      std::string text = tune::source_with_instance(absolute_path(input.path), instance, *entrant.point);
      input.path = search.context.tools().cache().source_file("instance.cu", text, scratch);
    }
    auto [number, is_new] = numbers.try_emplace({input.path, input.flags}, builds.size());
    if (is_new) builds.push_back({input});
    builds[number->second].entrants.push_back(&entrant);
  }
  return builds;
}

void compile_all(const Context& context, std::vector<PointBuild>& builds, const load::Options& options) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<size_t> started = 0;
  parallel_for(builds.size(), [&](size_t index) {
    PointBuild& build = builds[index];
    context.check_stop();
    if (size_t number = ++started; std::this_thread::get_id() == caller)
      context.progress(sformat("compiling {} of {}", number, builds.size()));
    try {
      load::Options own = options;
      own.wants_types |= index == 0;
      build.kernels = kernels_of(load_inputs(context.tools(), {build.input}, own)[0], build.input.path);
    } catch (const toolchain::Rejected& error) {
      build.failure = error.what();
    }
  });
}

// Names and types take a second build, nearly as long as the first. Where they cannot differ, one serves for all.
void add_types(const Search& search, const std::vector<load::Kernel>& kernels, const std::string& source) {
  const load::Kernel& first = kernels.at(0);
  bool are_fixed = search.host_function.empty() && first.debug() && tune::has_fixed_parameters(source, first.name.bare);
  auto is_typed_data = [](const auto& named) {
    return named.second.space != "shared" && named.first != tune::instance_marker;
  };
  search.context.progress("reading the types");
  parallel_for(kernels.size(), [&](size_t index) {
    load::Module& module = *kernels[index].module;
    if (module.debug) return;
    load::DebugInfo debug;
    if (are_fixed && kernels[index].name.bare == first.name.bare &&
        std::ranges::none_of(module.ptx->variables, is_typed_data))
      debug.functions[binary::stable_symbol(kernels[index].function->name)].parameters = first.debug()->parameters;
    else
      debug = load::read_debug_info(compile_debug_types(search.context.tools(), *module.job));
    module.debug = std::make_shared<load::DebugInfo>(std::move(debug));
  });
}

// The compiler's first complaint, without its place.
std::string gist_of(const std::string& failure) {
  for (std::string_view line : lines_of(failure))
    for (std::string_view sign : {"error: #error", "error:", "error   :"})
      if (size_t at = line.find(sign); at != std::string_view::npos)
        return std::string(trim(line.substr(at + sign.size())));
  return std::string(lines_of(failure).at(0));
}

load::Kernel only_kernel_of(const PointBuild& build, const Strings& patterns) {
  std::vector<load::Kernel> chosen = select(build.kernels, patterns);
  Strings names;
  for (const load::Kernel& kernel : chosen) add_once(names, kernel.name.name);
  if (chosen.size() > 1) throw Error("{} has several kernels, {}; choose one with -k", build.input.path, listed(names));
  return chosen.at(0);
}

}  // namespace

void build_points(Search& search) {
  const BuildOptions& options = search.settings.build;
  const Strings& files = search.settings.files;
  const load::Input& input = search.workspace.inputs().back();
  if (auto kind = load::kind_of_file(input.path); kind == load::FileKind::built || kind == load::FileKind::recording)
    throw Error("{} is already compiled; tune takes a source file, or a recording and then a source file", input.path);
  if (files.size() == 2 && load::kind_of_file(files[0]) != load::FileKind::recording)
    throw Error("{} is no recording; tune takes a source file, or a recording and then a source file", files[0]);
  binary::Arch arch = options.archs.empty() && files.size() == 2 ? arch_beside(files[0], files[1])
                                                                 : search.context.default_arch(options);
  std::string wanted = options.kernels.empty() ? "" : options.kernels[0];
  std::string source = text_of_sources(input, arch);
  tune::Template instance = tune::template_to_instantiate(source, wanted, search.tuning().parameters);
  std::vector<PointBuild> builds = plan_builds(search, instance, source, search.scratch);
  compile_all(search.context, builds, {parse_archs(options.archs), arch, source.empty()});
  if (std::ranges::none_of(builds, &std::string::empty, &PointBuild::failure))
    throw Error(
        "no point compiles{}. At {}, {}",
        contains(builds[0].failure, "/include/") ? "; a macro with a name such as T may upset CUDA's own headers" : "",
        builds[0].input.origin, builds[0].failure);

  std::vector<load::Kernel> kernels;
  std::vector<load::Kernel> one_of_each;
  for (const PointBuild& build : builds) {
    if (!build.failure.empty()) {
      for (const Entrant* entrant : build.entrants) entrant->reject("does not compile: " + gist_of(build.failure));
      continue;
    }
    if (build.kernels.front().module != build.kernels.back().module)
      throw Error("the flags name several architectures; choose one with --arch");
    bool is_function =
        instance.text.empty() ? !wanted.empty() && is_host_function(wanted, build.kernels) : !instance.is_kernel;
    if (is_function) search.host_function = instance.text.empty() ? wanted : instance.text;
    load::Kernel kernel = is_function             ? build.kernels[0]
                          : instance.text.empty() ? only_kernel_of(build, options.kernels)
                                                  : tune::instance_in(build.kernels);
    for (Entrant* entrant : build.entrants) entrant->kernel = kernel;
    one_of_each.push_back(kernel);
    std::ranges::copy(is_function ? build.kernels : std::vector{kernel}, std::back_inserter(kernels));
    for (const std::string& note : kernel.module->notes) add_once(search.workspace.report().notes, note);
    search.tuning().subject = is_function ? wanted : kernel.name.bare;
  }
  if (!source.empty()) add_types(search, one_of_each, source);
  search.workspace.decode(kernels);
  search.workspace.keep_files(kernels);
}

}  // namespace ptxlab::command
