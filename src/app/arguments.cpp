#include <CLI/CLI.hpp>

#include "app/invocation.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "code/binary/arch.hpp"
#include "engine/exec/remote_device.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::cli {
namespace {

using Take = std::function<void(const std::string&)>;

double number_from(const std::string& text, double lowest, double highest) {
  auto value = parse_real(text);
  if (!value || !(*value >= lowest && *value <= highest))
    throw Error("it should be a number from {:g} to {:g}", lowest, highest);
  return *value;
}

uint64_t count_from(const std::string& text) {
  auto value = parse_integer(text);
  if (!value || text.starts_with('-')) throw Error("it should be a whole number, 0 or more");
  return static_cast<uint64_t>(*value);
}

int64_t whole_number_from(const std::string& text, int64_t lowest) {
  auto value = parse_integer(text);
  if (!value || *value < lowest || *value > INT32_MAX) throw Error("it should be a whole number, {} or more", lowest);
  return *value;
}

std::string choice_from(const std::string& text, const Strings& choices) {
  if (!has(choices, text)) throw Error("'{}' is not one of {}", text, join(choices, ", "));
  return text;
}

template <NamedEnum E>
E choice_from(const std::string& text) {
  return *enum_from<E>(choice_from(text, split(enum_names(E{}), ' ')));
}

// The parts of a command's settings that are known only once all options have been read.
template <class Settings>
void complete(Settings& settings, Invocation& invocation, const Config& config) {
  if constexpr (requires { settings.files; }) settings.files = invocation.files;
  if constexpr (requires { settings.file; }) settings.file = invocation.files.at(0);
  if constexpr (requires { settings.expressions; }) settings.expressions = invocation.files;
  if constexpr (requires { settings.build; }) settings.build.flags = config.flags;
  if constexpr (requires { settings.budgets; }) settings.budgets = config.budgets;
  if constexpr (requires { settings.comparison; }) invocation.saves = {settings.comparison.reproducer_path};
  if constexpr (requires { settings.comparison; }) invocation.comparison = settings.comparison;
  if constexpr (requires { settings.baseline_to_save; }) invocation.saves.push_back(settings.baseline_to_save);
  if constexpr (requires { settings.recording; }) invocation.saves = {settings.recording};
  if constexpr (requires { settings.profile_to_save; }) invocation.saves = {settings.profile_to_save};
  if constexpr (std::is_same_v<Settings, RunSettings>) {
    settings.lists_all_values = invocation.view.is_full;
    settings.more_files.assign(invocation.files.begin() + 1, invocation.files.end());
    settings.timeout_follows_size = !invocation.has_timeout;
    for (const std::string& save : settings.saves) invocation.saves.push_back(save.substr(save.find('=') + 1));
  }
  if constexpr (std::is_same_v<Settings, DiffSettings>) {
    invocation.view.shows_whole_diffs = !settings.build.kernels.empty();
    invocation.fails_on_change = settings.with_recording.empty();
    if (settings.with_recording.empty()) return;
  }
  if constexpr (requires { settings.comparison; })
    for (auto [finding, question] : {std::pair{FailOn::results, Question::results},
                                     {FailOn::math, Question::results},
                                     {FailOn::accuracy, Question::results},
                                     {FailOn::slower, Question::speed}})
      if (std::ranges::count(invocation.fail_on, finding) > 0 && !settings.comparison.asks(question))
        throw Error("--fail-on {} could never fail, since --only leaves out {}", name_of(finding), name_of(question));
}

std::string examples(const Strings& uses) { return "Examples:\n  ptxlab " + join(uses, "\n  ptxlab ") + "\n"; }

// `--` cannot end the options, since it starts the compiler's flags. So a word with a leading dash is taken for a file
// if there is such a file, and in `expr` for an expression if it is no option.
void shield_leading_dashes(Strings& arguments, const std::vector<CommandOutline>& commands) {
  Strings take_values;
  for (const auto& command : commands)
    for (const auto& option : command.options)
      if (!option.placeholder.empty()) std::ranges::copy(option.names, std::back_inserter(take_values));
  for (size_t index = 1; index < arguments.size(); ++index) {
    std::string& word = arguments[index];
    if (!word.starts_with('-') || word.size() < 2 || has(take_values, arguments[index - 1])) continue;
    bool is_option = word.starts_with("--") || contains("kph", word.substr(1, 1));

    if (contains(word, ".") && is_file(word))
      word.insert(0, "./");
    else if (arguments[0] == "expr" && !is_option)
      word.insert(0, " ");
  }
}

// CLI11 would write FILE(1x).
class Help : public CLI::Formatter {
 public:
  Help() { column_width(36); }
  std::string make_option_usage(const CLI::Option* option) const override {
    std::string name = option->get_name() + (option->get_expected_max() > 1 ? "..." : "");
    return option->get_required() ? name : "[" + name + "]";
  }
};

// Declares the commands and their options. Each option checks its value and stores it in the invocation.
class Parser {
 public:
  explicit Parser(Invocation& invocation) : invocation_(invocation) {
    app_.set_version_flag("--version", std::string("ptxlab ") + version());
    app_.require_subcommand(0, 1);
    app_.formatter(std::make_shared<Help>());
    app_.footer(examples({"compare kernels.cu", "compare old.cu new.cu --on ssh:gpubox", "expr 'x / 2' 'x >> 1'",
                          "explain kernels.cu -k scale", "diff --git main..HEAD -p build"}) +
                "\nptxlab COMMAND --help lists a command's options.");

    auto& compare = start(&Session::compare, "compare", "Same code? Same results? Which is faster?",
                          {"compare kernels.cu --pair halve:shift_right", "compare old.cu new.cu --size 1M --rtol 1e-5",
                           "compare kernel.cu --variant fast=--use_fast_math -- -Iinclude",
                           "compare kernels.cu --on 'slurm:-p gpu --gpus=1'"});
    files("a .cu, .ptx or built file, or a recording; with two, kernels of the same name are compared", 1, 2);
    build_options(compare.build, &compare.variants, &compare.pairs);
    launch_options(compare.launch, compare.comparison.limits, compare.comparison.seed);
    comparison_options(compare.comparison);
    output_options();

    auto& expr = start(&Session::expr, "expr", "The same for bare expressions, with their latency and throughput",
                       {"expr 'x / 2' 'x >> 1' --type int", "expr 'x / 2' 'x >> 1' --assume 'x >= 0'",
                        "expr 'expf(x)' '__expf(x)' --type float"});
    files("CUDA C++ expressions", 2, 16, "EXPRESSION");
    text("--type", "TYPE", "of the variables (int)", expr.variable_type);
    list("--var", "NAME:TYPE", "of one variable; repeatable", expr.variables);
    list("--include", "FILE", "a header with your own device functions; repeatable", expr.headers);
    build_options(expr.build);
    // expr names its own kernels, so the option is only accepted.
    current_->get_option("--kernel")->group("");
    launch_options(expr.launch, expr.comparison.limits, expr.comparison.seed);
    comparison_options(expr.comparison);
    output_options();

    auto& tune =
        start(&Session::tune, "tune", "Of many variants: which are the same, which are wrong, and which is fastest?",
              {"tune kernel.cu --param TILE=16,32,64 --param UNROLL=1,2,4",
               "tune gemm.cu --param BX=8,16,32 --param BY=8,16,32 --block BX,BY --where 'BX * BY <= 512'",
               "tune launches kernel.cu -k scale --param MATH=,--use_fast_math"});
    files("a .cu file; or a recording, and then a .cu file", 1, 2);
    list("--param", "NAME=V1,V2,...",
         "values of a macro or template parameter, flags, or for 'block' shapes; repeatable", tune.parameters);
    list("--where", "CONDITION", "that a point must meet, as in 'BX * BY <= 1024'; repeatable", tune.conditions);
    text("--baseline", "NAME=VALUE,...", "the point whose results are right (the first)", tune.baseline);
    build_options(tune.build);
    launch_options(tune.launch, tune.comparison.limits, tune.comparison.seed);
    comparison_options(tune.comparison);
    for (const char* name : {"--reproducer", "--time-identical"}) current_->remove_option(current_->get_option(name));
    output_options();

    auto& probe = start(&Session::probe, "probe", "Latency and throughput of this GPU's instructions and memory",
                        {"probe --save mine.json", "probe --on ssh:gpubox"});
    text("--save", "FILE.json", "save a profile to estimate from", probe.profile_to_save);
    device_option();
    output_options();

    auto& run = start(&Session::run, "run",
                      "One launch with its buffers; or a whole program on the CPU, with checks for hazards",
                      {"run kernels.cu -k halve --arg in='i32[]:-3,4,5'",
                       "run kernels.cu -k halve --arg in=@data.npy --save out=result.npy",
                       "run program.cu --args '-n 1000' --fail-on results"});
    files("a .cu, .ptx or built file, a recording, or the sources of a program", 1, 1 << 10);
    arguments_option(run.program_arguments);
    build_options(run.build);
    launch_options(run.launch, run.limits, run.seed);
    list("--save", "NAME=FILE.npy|DIR", "save one buffer, or all into a folder; repeatable", run.saves);
    current_
        ->add_flag_callback(
            "--no-checks", [&run] { run.runs_checks = false; },
            "on the CPU, use all cores and look for no races or uninitialised values")
        ->group(group_);
    output_options();

    auto& record =
        start(&Session::record, "record", "Run a program, and keep its launches to compare against",
              {"record -o launches --exec 'python train.py' -k '*softmax*' --skip 2", "record -o launches program.cu",
               "record -o launches main.cpp kernels.cu -k 'gemm*' -- -Iinclude"});
    files("the sources of a program", 0, 1 << 10);
    text("-o,--output", "FILE", "the recording to write", record.recording);
    text("--exec", "COMMAND", "in place of sources: any shell command that uses the GPU", record.command);
    arguments_option(record.program_arguments);
    option("--skip", "N", "pass over the first N launches of each kernel and shape (0)",
           [&record](const std::string& value) { record.skip = whole_number_from(value, 0); });
    option("--count", "N", "then keep N of them (1)",
           [&record](const std::string& value) { record.keep = whole_number_from(value, 1); });
    option("--reach", "MB", "of an allocation, keep at most this on each side of a pointer (256)",
           [&record](const std::string& value) {
             record.reach_bytes = static_cast<uint64_t>(number_from(value, 1, 8192)) << 20;
           });
    build_options(record.build);
    output_options();

    auto& explain =
        start(&Session::explain, "explain", "Where the parameters, registers and stack went, and what to do about it",
              {"explain kernels.cu -k scale --block 256", "explain libfoo.so -k '*gemm*'"});
    files("a .cu, .ptx or built file", 1, 1);
    build_options(explain.build, &explain.variants);
    group_ = "Occupancy";
    list("--block", "[KERNEL=]X,Y,Z", "threads a block; default: the launch bound, else the best size", explain.block);
    list("--shared", "[KERNEL=]BYTES", "dynamic shared memory", explain.shared);
    flag("--sweep-registers", "compile again under a range of register limits", explain.sweeps_registers);
    output_options();

    auto& show = start(&Session::show, "show", "Source, PTX and SASS, line by line",
                       {"show kernels.cu -k halve --annotate", "show kernels.cu --html kernels.html"});
    files("a .cu, .ptx or built file", 1, 1);
    build_options(show.build, &show.variants);
    listing_options();
    output_options();

    auto& diff = start(&Session::diff, "diff", "Which kernels changed between two builds or commits",
                       {"diff old/libfoo.so new/libfoo.so", "diff --git main..HEAD -p build --md -"});
    files("OLD NEW: source, built files or folders; OLD may be a baseline. With --git, the files to build", 0, 1 << 20);
    text("--git", "BASE[..HEAD]", "build two commits, or one and the working tree", diff.git_range);
    text("--save-baseline", "FILE", "record the new build, to stand as OLD later", diff.baseline_to_save);
    flag("--all", "list the unchanged kernels too", diff.lists_unchanged);
    text("--with", "RECORDING", "compare results and speed of the changed kernels in these launches",
         diff.with_recording);
    build_options(diff.build);
    group_ = "Launch of the new kernels, with --with";
    shape_options(diff.launch);
    comparison_options(diff.comparison);
    output_options();

    start("report", "A result saved with --json, in any other format", {"report result.json --md -"});
    finish_["report"] = [this](const Config&) {
      invocation_.work = [path = invocation_.files.at(0)](Session&) { return Result::read(path); };
    };
    files("the saved result", 1, 1);
    listing_options();
    output_options();

    start("doctor", "The tools and GPUs found, and how to get what is missing", {"doctor", "doctor --on ssh:gpubox"});
    finish_["doctor"] = [this](const Config&) { invocation_.work = &Session::doctor; };
    place_option();
    output_options();

    start("completion", "The script that completes commands and options in a shell",
          {"completion bash > ~/.local/share/bash-completion/completions/ptxlab",
           "completion zsh > \"${fpath[1]}/_ptxlab\""});
    files("bash or zsh", 1, 1, "SHELL");

    start("worker", "Runs kernels for another ptxlab process", {});
    current_->group("");
    current_->add_option("--device", invocation.worker.device);
    current_->add_flag("--relay", invocation.worker.is_relay);
    current_->add_flag("--libraries", invocation.worker.lists_libraries);
    current_->add_option("--is", invocation.worker.expected_digest);
  }

  std::vector<CommandOutline> outline() {
    std::vector<CommandOutline> commands;
    for (CLI::App* command : app_.get_subcommands([](CLI::App* each) { return !each->get_group().empty(); })) {
      auto& options = commands.emplace_back(CommandOutline{command->get_name()}).options;
      for (const CLI::Option* each : command->get_options([](CLI::Option* any) { return any->nonpositional(); }))
        options.push_back({split(each->get_name(false, true), ','),
                           each->get_items_expected_max() == 0 ? "" : each->get_type_name()});
    }
    return commands;
  }

  void parse(Strings arguments, const Strings& compiler_flags) {
    shield_leading_dashes(arguments, outline());
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return;
    } catch (const CLI::ParseError& error) {
      throw Error("{} (see ptxlab {}--help)", error.what(),
                  app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ");
    }
    if (app_.get_subcommands().empty())
      throw Error("no command was given; try ptxlab compare FILE.cu, or ptxlab --help");
    current_ = app_.get_subcommands()[0];
    invocation_.command = current_->get_name();
    Config config = current_->get_option_no_throw("--config") && config_ != "none" ? apply_config() : Config{};
    config.flags.insert(config.flags.end(), compiler_flags.begin(), compiler_flags.end());
    if (finish_.contains(invocation_.command)) finish_[invocation_.command](config);
  }

 private:
  void start(const std::string& name, const std::string& description, const Strings& uses) {
    current_ = app_.add_subcommand(name, description);
    current_->footer(examples(uses));
    group_ = "Options";
  }

  // Returns the settings with which the command will be called.
  template <class Settings>
  Settings& start(Result (Session::*command)(const Settings&), const std::string& name, const std::string& description,
                  const Strings& uses) {
    start(name, description, uses);
    auto settings = std::make_shared<Settings>();
    finish_[name] = [this, command, settings](const Config& config) {
      complete(*settings, invocation_, config);
      invocation_.work = [command, settings](Session& session) { return (session.*command)(*settings); };
    };
    return *settings;
  }

  void files(const std::string& help, int fewest, int most, const std::string& name = "FILE") {
    current_->add_option(name, invocation_.files, help)
        ->expected(std::max(fewest, 1), most)
        ->allow_extra_args()
        ->required(fewest > 0)
        ->type_name("");
  }

  // Each use of the option takes one word.
  void option(const std::string& names, const std::string& placeholder, const std::string& help, const Take& take) {
    CLI::callback_t each = [take, name = split(names, ',').back()](const CLI::results_t& values) {
      for (const auto& value : values) {
        try {
          take(value);
        } catch (const Error& error) {
          throw Error("{} {}: {}", name, value, error.what());
        }
      }
      return true;
    };
    current_->add_option(names, each, help)
        ->type_name(placeholder)
        ->group(group_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  void list(const std::string& names, const std::string& placeholder, const std::string& help, Strings& values) {
    option(names, placeholder, help, [&values](const std::string& value) { values.push_back(value); });
  }
  void text(const std::string& names, const std::string& placeholder, const std::string& help, std::string& target) {
    option(names, placeholder, help, [&target](const std::string& value) { target = value; });
  }
  void flag(const std::string& name, const std::string& help, bool& target) {
    current_->add_flag(name, target, help)->group(group_);
  }

  void arguments_option(Strings& arguments) {
    option("--args", "WORDS", "for the program's main()", [&arguments](const std::string& value) {
      std::ranges::copy(split_words(value), std::back_inserter(arguments));
    });
  }

  void place_option() {
    group_ = "Device";
    option(
        "--on", "ssh:HOST|slurm[:OPTIONS]|local", "run the kernels there; repeatable, to share out the work",
        [this](const std::string& value) { invocation_.session.hosts.push_back(exec::RemoteHost::parse(value).name); });
  }

  void device_option() {
    place_option();
    option("--device", "auto|cpu|N", "the GPU to use, or the interpreter", [this](const std::string& value) {
      invocation_.session.gpu_is_required = value != "auto" && value != "cpu";
      if (invocation_.session.gpu_is_required && !(parse_integer(value) >= 0 && parse_integer(value) < 1024))
        throw Error("it should be auto, cpu or a GPU's number");
      invocation_.session.gpu =
          value == "cpu" ? std::nullopt : std::optional(static_cast<int>(parse_integer(value).value_or(0)));
    });
  }

  void build_options(BuildOptions& build, Strings* variants = nullptr, Strings* pairs = nullptr) {
    group_ = "Kernels (compiler flags go last, after --)";
    list("-k,--kernel", "NAME", "kernels by name, or a glob on the demangled name; repeatable", build.kernels);
    if (pairs) list("--pair", "A:B", "compare just these two kernels, host functions or variants; repeatable", *pairs);
    if (variants) list("--variant", "NAME=FLAGS", "build the kernels in this way too; repeatable", *variants);
    option("--arch", "LIST", "such as sm_80,sm_90; default: the GPU's, else sm_90", [&build](const std::string& value) {
      for (const auto& name : split(value, ',')) build.archs.push_back(binary::Arch::parse(name).name());
    });
    text("-p,--build", "DIR", "take each file's flags from DIR/compile_commands.json", build.build_folder);
    text("--keep", "DIR", "keep the PTX, cubins and listings", build.keep_folder);
    current_
        ->add_flag_callback(
            "--no-cache", [this] { invocation_.session.cache_folder = ""; }, "neither read nor write the cache")
        ->group(group_);
    text("--config", "FILE|none", "instead of the nearest ptxlab.toml", config_);
    device_option();
  }

  void shape_options(LaunchOptions& launch) {
    list("--grid", "[KERNEL=]X,Y,Z", "blocks, as in 'ceil(n/256)'", launch.grid);
    list("--block", "[KERNEL=]X,Y,Z", "threads a block", launch.block);
    list("--shared", "[KERNEL=]BYTES", "dynamic shared memory", launch.shared);
    list("--cluster", "[KERNEL=]X,Y,Z", "blocks a cluster, where the kernel does not say", launch.cluster);
  }

  void launch_options(LaunchOptions& launch, RunLimits& limits, uint64_t& seed) {
    group_ = "Launch (each overrides a guess)";

    option("--size", "LIST", "values of n, such as 256,4K,1M", [&launch](const std::string& value) {
      Strings all = {value};
      for (int64_t size : launch.sizes) all.push_back(std::to_string(size));
      launch.sizes = infer::parse_sizes(all);
    });
    shape_options(launch);
    list("--arg", "NAME=VALUE", "n=1024, in='f32[4*n]', in='i32[]:1,2,3', in=0..9 or in=@data.npy", launch.arguments);
    option("--timeout", "SECONDS", "for one launch (10)", [this, &limits](const std::string& value) {
      limits.seconds = number_from(value, 0.01, 1e6);
      invocation_.has_timeout = true;
    });

    option("--max-steps", "N", "for one block on the CPU (2^28)",
           [&limits](const std::string& value) { limits.steps = count_from(value); });
    option("--seed", "N", "of the inputs (1)", [&seed](const std::string& value) { seed = count_from(value); });
  }

  void comparison_options(ComparisonOptions& options) {
    group_ = "Results and speed";
    option("--only", "code,results,speed", "which questions to answer", [this, &options](const std::string& value) {
      if (!std::exchange(has_questions_, true)) options.questions.clear();
      for (const auto& name : split(value, ','))
        if (auto question = choice_from<Question>(name); !options.asks(question)) options.questions.push_back(question);
    });
    option("--ulp", "N", "floats this many values apart are equal",
           [&options](const std::string& value) { options.results.tolerance.ulp = count_from(value); });
    option("--rtol", "X", "relative tolerance for floats",
           [&options](const std::string& value) { options.results.tolerance.relative = number_from(value, 0, 1e30); });
    option("--atol", "X", "absolute tolerance for floats",
           [&options](const std::string& value) { options.results.tolerance.absolute = number_from(value, 0, 1e30); });
    option("--error-factor", "X", "how many times the baseline's error is less accurate (4)",
           [&options](const std::string& value) { options.results.error_factor = number_from(value, 1, 1e30); });
    list("--assume", "CONDITION", "of the inputs, as in 'in[i] >= 0' or 'n % 4 == 0'; repeatable",
         options.results.assumed);
    option("--proof-time", "SECONDS",
           sformat("for the proof of one pair; 0 only tests ({:g})", options.results.proof_seconds),
           [&options](const std::string& value) { options.results.proof_seconds = number_from(value, 0, 1e6); });
    text("--reproducer", "FILE.cu", "write a program that shows the difference", options.reproducer_path);
    option("--timing", "graph|cold|loop", "replayed graphs; single launches with L2 flushed; or 10,000 plain launches",
           [&options](const std::string& value) { options.timing.method = choice_from<TimingMethod>(value); });
    option("--threshold", "PERCENT", "the least change that counts (0.5)", [&options](const std::string& value) {
      options.timing.threshold =
          number_from(value.substr(0, value.size() - (value.ends_with('%') ? 1 : 0)), 0, 99) / 100;
    });
    option("--max-time", "SECONDS", "of sampling at one size (1)",
           [&options](const std::string& value) { options.timing.seconds_a_size = number_from(value, 0.001, 1e5); });
    text("--profile", "FILE.json", "with no GPU, estimate from this one of ptxlab probe's", options.profile_path);
    flag("--time-identical", "time identical code too", options.times_identical);
  }

  void listing_options() {
    group_ = "Listing";
    flag("--annotate", "say in plain words what each instruction does", invocation_.view.annotates);
    flag("--live", "the number of live registers at each instruction", invocation_.view.shows_live);
    flag("--schedule", "stall counts, yield flags and barriers", invocation_.view.shows_schedule);
  }

  void output_options() {
    group_ = "Output (- is standard output)";
    for (auto [format, name, title] : {std::tuple{OutputFormat::json, "json", "JSON"},
                                       {OutputFormat::markdown, "md", "Markdown"},
                                       {OutputFormat::csv, "csv", "CSV"},
                                       {OutputFormat::html, "html", "one web page"}})
      option(sformat("--{}", name), "FILE", sformat("also write the report as {}", title),
             [this, kind = format](const std::string& path) { invocation_.outputs[kind] = path; });
    flag("--full", "leave nothing out of diffs and tables", invocation_.view.is_full);
    option("--color", "auto|always|never", "auto honours NO_COLOR",
           [this](const std::string& value) { invocation_.colour = choice_from(value, {"auto", "always", "never"}); });
    option("--fail-on", "code,results,math,accuracy,slower,unknown,spills", "exit with 1 on any of the findings named",
           [this](const std::string& value) {
             for (const auto& finding : split(value, ',')) invocation_.fail_on.push_back(choice_from<FailOn>(finding));
           });
  }

  // The command line wins over the file, option by option.
  Config apply_config() {
    std::string path = config_.empty() ? find_config(invocation_.files) : config_;
    if (path.empty()) return {};
    Config config = read_config(path, invocation_.command);

    for (const auto& entry : config.options) {
      auto takes_it = [&](CLI::App* command) { return command->get_option_no_throw("--" + entry.name); };
      if (std::ranges::none_of(app_.get_subcommands({}), takes_it) || one_of(entry.name, {"help", "config"}))
        throw Error("{}: there is no option '{}'", entry.place, entry.name);
      CLI::Option* target = takes_it(current_);
      // Kernels chosen on the command line replace the file's choice, however it is made.
      bool is_overruled = one_of(entry.name, {"pair", "kernel"}) && current_->count("--kernel") > 0;
      if (!target || target->count() > 0 || is_overruled) continue;
      try {
        target->add_result(entry.values)->run_callback();
      } catch (const std::runtime_error& error) {
        throw Error("{}: {}", entry.place, error.what());
      }
    }
    return config;
  }

  Invocation& invocation_;
  std::map<std::string, std::function<void(const Config&)>> finish_;  // by command: sets the invocation's work
  CLI::App app_{"Settles by experiment whether a change to a CUDA kernel matters.", "ptxlab"};
  CLI::App* current_ = nullptr;
  std::string group_;
  std::string config_;
  bool has_questions_ = false;
};

}  // namespace

std::vector<CommandOutline> outline_of_commands() {
  Invocation unused;
  return Parser(unused).outline();
}

Invocation parse_arguments(Strings arguments) {
  Invocation invocation;
  Strings compiler_flags;
  if (auto divider = std::ranges::find(arguments, "--"); divider != arguments.end()) {
    compiler_flags.assign(divider + 1, arguments.end());
    arguments.erase(divider, arguments.end());
  }

  Parser(invocation).parse(std::move(arguments), compiler_flags);
  auto to_standard_output =
      std::ranges::count_if(invocation.outputs, [](const auto& output) { return output.second == "-"; });
  if (to_standard_output > 1) throw Error("only one format can go to standard output");
  if (to_standard_output == 0) invocation.outputs[OutputFormat::terminal] = "-";
  return invocation;
}

}  // namespace ptxlab::cli
