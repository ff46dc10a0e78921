// From the points of `tune` to their kernels.
#include <atomic>
#include <future>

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

// Compiles in the background, in order.
class Compiler {
 public:
  Compiler(const Context& context, std::vector<PointBuild>& builds, load::Options options)
      : context_(context), builds_(builds), options_(std::move(options)), endings_(builds.size()) {
    work_ = std::async(std::launch::async, [this] {
      parallel_for(builds_.size(), [this](size_t index) {
        try {
          if (!is_abandoned_) compile(index);
          endings_[index].set_value();
        } catch (...) {
          endings_[index].set_exception(std::current_exception());
        }
      });
    });
  }
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  ~Compiler() { is_abandoned_ = true; }

  // Call it once for each, in order.
  void wait_for(size_t index) {
    context_.progress(sformat("compiling {} of {}", index + 1, builds_.size()));
    endings_[index].get_future().get();
  }
  size_t ended() const { return ended_; }

 private:
  void compile(size_t index) {
    PointBuild& build = builds_[index];
    context_.check_stop();
    load::Options own = options_;
    own.wants_types |= index == 0;
    try {
      build.kernels = kernels_of(load_inputs(context_.tools(), {build.input}, own)[0], build.input.path);
    } catch (const toolchain::Rejected& error) {
      build.failure = error.what();
    }
    ++ended_;
  }

  const Context& context_;
  std::vector<PointBuild>& builds_;
  load::Options options_;
  std::vector<std::promise<void>> endings_;
  std::atomic<size_t> ended_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  std::future<void> work_;  // last, so that it ends before the rest goes
};

// Names and types take a second build, nearly as long as the first. Where they cannot differ, one serves for all.
void add_types(const Search& search, const std::vector<load::Kernel>& kernels, const load::Kernel& first,
               const std::string& source) {
  auto sets_macros = [](const tune::Parameter& parameter) {
    return parameter.holds_flags && contains(join(parameter.values, " "), "-D");
  };
  bool are_fixed = search.host_function.empty() && std::ranges::none_of(search.parameters, sets_macros) &&
                   first.debug() && tune::has_fixed_parameters(source, first.name.bare);
  auto is_typed_data = [](const auto& named) {
    return named.second.space != "shared" && named.first != tune::instance_marker;
  };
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

// Gives each build's points their kernel. Returns one kernel of each build that has any.
std::vector<load::Kernel> take_kernels(Search& search, std::span<const PointBuild> builds,
                                       const tune::Template& instance) {
  const Strings& patterns = search.settings.build.kernels;
  std::string wanted = patterns.empty() ? "" : patterns[0];
  std::vector<load::Kernel> taken;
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
    const load::Kernel& kernel = taken.emplace_back(is_function             ? build.kernels[0]
                                                    : instance.text.empty() ? only_kernel_of(build, patterns)
                                                                            : tune::instance_in(build.kernels));
    for (Entrant* entrant : build.entrants) entrant->kernel = kernel;
    for (const std::string& note : kernel.module->notes) add_once(search.workspace.report().notes, note);
    search.tuning().subject = is_function ? wanted : kernel.name.bare;
  }
  return taken;
}

// With all that a host function may launch.
std::vector<load::Kernel> kernels_used(const Search& search, const std::vector<load::Kernel>& one_of_each) {
  if (search.host_function.empty()) return one_of_each;
  std::vector<load::Kernel> all;
  for (const load::Kernel& kernel : one_of_each) std::ranges::copy(kernels_of(kernel.module), std::back_inserter(all));
  return all;
}

}  // namespace

void build_points(Search& search, const std::function<void(const Wave&)>& take) {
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
  Compiler compiler(search.context, builds, {parse_archs(options.archs), arch, source.empty()});
  std::vector<load::Kernel> all;
  auto waiting = search.entrants.begin();
  for (size_t begin = 0, end = 0; begin < builds.size(); begin = end) {
    // Each wave costs a start of nvdisasm, so none is small.
    const size_t fewest = 2 * core_count() + 8;
    size_t wanted_end = std::max(begin + fewest, compiler.ended());
    if (wanted_end + core_count() > builds.size()) wanted_end = builds.size();
    while (end < wanted_end) compiler.wait_for(end++);
    std::vector<load::Kernel> kernels = take_kernels(search, std::span(builds).subspan(begin, end - begin), instance);
    std::ranges::copy(kernels, std::back_inserter(all));
    if (!source.empty() && !kernels.empty()) add_types(search, kernels, all[0], source);
    search.workspace.decode(kernels_used(search, kernels));
    Wave wave;
    while (waiting != search.entrants.end() && (waiting->kernel.module || !waiting->is_kept()))
      wave.push_back(&*waiting++);
    if (wave = kept_among(wave); !wave.empty()) take(wave);
  }
  if (all.empty())
    throw Error(
        "no point compiles{}. At {}, {}",
        contains(builds[0].failure, "/include/") ? "; a macro with a name such as T may upset CUDA's own headers" : "",
        builds[0].input.origin, builds[0].failure);
  search.workspace.keep_files(kernels_used(search, all));
}

}  // namespace ptxlab::command
