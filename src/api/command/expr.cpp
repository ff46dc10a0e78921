#include <cmath>
#include <future>

#include "analysis/cost/expression.hpp"
#include "analysis/floats/verdicts.hpp"
#include "api/command/commands.hpp"
#include "api/command/compare.hpp"
#include "api/command/context.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "code/load/inputs.hpp"

namespace ptxlab::command {
namespace {

std::vector<load::Kernel> compile_probes(const toolchain::Toolchain& tools, const load::Input& input,
                                         binary::Arch arch) {
  auto kernels = load::kernels_of(load::load_inputs(tools, {input}, {{arch}, arch, false})[0], input.path);
  std::vector<load::SectionRef> sections;
  sections.reserve(kernels.size());
  for (const auto& kernel : kernels) sections.emplace_back(kernel.module.get(), kernel.function->section);
  load::decode(tools, sections);
  return kernels;
}

std::map<std::string, std::string> names_of(const cost::Expressions& expressions) {
  std::map<std::string, std::string> names;
  for (size_t index = 0; index < expressions.texts.size(); ++index)
    names[sformat("e{}", index)] = expressions.texts[index];
  return names;
}

std::string types_text(const cost::Expressions& expressions) {
  Strings types;
  for (const auto& [name, type] : expressions.variables) types.push_back(sformat("{} is {}", name, name_of(type)));
  return sformat("{} (--type, --var).", listed(types));
}

// Trying every value of the variables settles nothing about an expression that asks which thread it is, or asks others.
bool depends_on_threads(const ptx::Module& probes) {
  bool depends = false;
  for (const auto& function : probes.functions) {
    if (function.is_kernel) continue;
    for (const auto& instruction : function.body) {
      depends |= one_of(instruction.opcode, {"shfl", "vote", "match", "redux", "activemask", "atom", "bar", "barrier"});
      for (const auto& operand : instruction.operands)
        operand.each_name([&](const std::string& name) { depends |= name.starts_with('%') && !function.find(name); });
    }
  }
  return depends;
}

// A witness of `x[0]` is one of `x`.
void speak_of_values(prove::Witness& witness, const cost::Expressions& expressions) {
  // Where there are many inputs, the witness must hold those of its output.
  std::string index = witness.output.substr(std::min(witness.output.find('['), witness.output.size()));
  auto is_listed = [&](const auto& variable) {
    return std::ranges::count(witness.inputs, variable.name + index, &prove::NamedValue::name) > 0;
  };
  if (index.empty() || (witness.more_inputs > 0 && !std::ranges::all_of(expressions.variables, is_listed))) return;
  std::vector<prove::NamedValue> values;
  for (const auto& [name, type] : expressions.variables) {
    auto found = std::ranges::find(witness.inputs, name + index, &prove::NamedValue::name);
    values.push_back(found == witness.inputs.end() ? prove::named_value(name, type, 0)
                                                   : prove::NamedValue{name, found->value, found->bits});
  }
  witness.inputs = std::move(values);
  witness.more_inputs = 0;
  witness.scalars.clear();
  witness.output = witness.baseline.name = witness.candidate.name = "result";
}

void speak_of_values(prove::Results& results, const cost::Expressions& expressions) {
  for (auto* assumptions : {&results.assumptions, &results.math->assumptions}) {
    for (auto& assumption : *assumptions) assumption.text = replace_all(assumption.text, "[i]", "");
    std::erase_if(*assumptions, std::mem_fn(&prove::Assumption::is_about_launch));
  }
  if (results.verdict == ResultsVerdict::proved) results.reason = "equal for every input";
  if (results.witness && results.witness->n == 1) speak_of_values(*results.witness, expressions);
  for (auto* witness : {&results.math->witness, &results.accuracy->witness})
    if (*witness && ((*witness)->n == 1 || !results.math->follows_bits)) speak_of_values(**witness, expressions);
}

// Any witness was run on both kernels, so where there is none yet, the first mismatch is handed to them.
void add_exhaustion(Context& context, const CompareSettings& streaming, const cost::Expressions& expressions,
                    size_t index, const cost::Exhaustion& found, prove::Results& results) {
  if (found.mismatches > 0 && !results.witness) {
    CompareSettings again = streaming;
    again.comparison.questions = {Question::results};
    again.launch.sizes = {1};
    again.pairs = {streaming.pairs[index - 1]};
    for (uint64_t bits = found.first; const auto& [name, type] : expressions.variables) {
      int width = type == Scalar::boolean ? 1 : 8 * size_of(type);
      long double value = decode(type, bits & low_bits(width));
      bits >>= width;
      if (std::isfinite(value))
        again.launch.arguments.push_back(sformat("{}=[n]:{}", name, static_cast<double>(value)));
      else
        again.comparison.results.assumed.push_back(sformat("{}({}[i])", std::isnan(value) ? "isnan" : "isinf", name));
    }
    auto shown = compare_named(context, again, names_of(expressions)).comparisons[0].results;
    // With those values fixed, nothing is learnt of accuracy, nor of mathematics unless it differs.
    if (shown->math->verdict != MathVerdict::differ && !results.math->follows_bits) {
      shown->math = results.math;
      shown->accuracy = results.accuracy;
    }
    results =
        shown->witness
            ? *shown
            : prove::Results{.reason = "some inputs gave different results, but the kernels did not show the first"};
  }
  if (found.mismatches == 0 && results.verdict != ResultsVerdict::identical && !results.witness && !results.hazard)
    results = {.verdict = ResultsVerdict::proved,
               .reason = "equal for every input, since each was tried on this GPU",
               .device = DeviceKind::gpu};
  results.mismatches = {.count = found.mismatches,
                        .compared = found.inputs,
                        .max_ulp = found.max_ulp > 0 ? std::optional(found.max_ulp) : std::nullopt};
  results.is_exhaustive = true;
}

// Two values are equal only if both their conversions and what those took from them are.
void allow_for_losses(const report::Comparison& losses, report::Comparison& comparison) {
  const prove::Results& of_losses = *losses.results;
  prove::Results& results = *comparison.results;
  auto is_proof = [](const prove::Results& of) {
    return of.verdict == ResultsVerdict::identical || of.verdict == ResultsVerdict::proved;
  };
  if (is_proof(of_losses) || results.witness || results.hazard || (!is_proof(results) && !of_losses.witness)) return;
  results = of_losses;
  if (comparison.launch.empty()) comparison.launch = losses.launch;
  if (results.witness)
    results.reason = "those are not the results, but what conversion to their common type takes from each";
}

void unless_lost(report::Report& report, const std::string& name, const std::function<void()>& work) {
  try {
    work();
  } catch (const DeviceLost&) {
    report.unfinished.push_back(name);
  }
}

}  // namespace

report::Report compare_expressions(Context& context, const ExprSettings& settings) {
  if (settings.expressions.size() < 2) throw Error("expr takes at least two expressions");
  if (parse_archs(settings.build.archs).size() > 1) throw Error("--arch: expr takes one architecture");
  const ComparisonOptions& options = settings.comparison;
  const toolchain::Toolchain& tools = context.tools();
  auto expressions =
      cost::read_expressions(settings.expressions, settings.variable_type, settings.variables, settings.headers);
  size_t count = expressions.texts.size();
  TemporaryFolder scratch(tools.temporary_prefix());
  CompareSettings streaming{.files = {tools.cache().source_file("expr.cu", streaming_source(expressions), scratch)},
                            .build = settings.build,
                            .launch = settings.launch,
                            .comparison = options};
  streaming.build.kernels.clear();
  if (streaming.launch.block.empty() && streaming.launch.grid.empty()) {
    streaming.launch.block = {"256"};
    streaming.launch.grid = {"ceil(n/256)"};
  }
  for (size_t index = 1; index < count; ++index) streaming.pairs.push_back(sformat("e0:e{}", index));
  for (auto& condition : streaming.comparison.results.assumed) condition = for_each_element(expressions, condition);

  Devices& devices = context.devices_to_run_on(options.limits, settings.build);
  binary::Arch arch = context.default_arch(settings.build);
  load::Input probe_input{tools.cache().source_file("probes.cu", probe_source(expressions), scratch),
                          settings.build.flags};
  auto compiling = std::async(std::launch::async, [&] { return compile_probes(tools, probe_input, arch); });
  report::Report report = compare_named(context, streaming, names_of(expressions));
  auto probes = compiling.get();
  report.command = "expr";
  report.notes.push_back(types_text(expressions));
  std::optional<report::Report> losses;
  if (cost::loses_values(*probes[0].module->ptx)) {
    report.notes.emplace_back(
        "no type holds every value of each expression, so the code and the speed are those of their conversions to C's "
        "common type.");
    CompareSettings exact = streaming;
    exact.files = {tools.cache().source_file("losses.cu", streaming_source(expressions, true), scratch)};
    exact.comparison.questions = {Question::results};
    if (options.asks(Question::results)) losses = compare_named(context, exact, names_of(expressions));
  }

  std::string why;
  Device* device = devices.gpu_for(arch, why);
  auto profile = cost::find_profile(options.profile_path, arch.number);

  bool tries_all = device && expressions.input_bits() <= 32 && options.asks(Question::results) &&
                   options.results.assumed.empty() && options.results.tolerance.is_exact() &&
                   !depends_on_threads(*probes[0].module->ptx);
  for (size_t index = 0; index < count; ++index) {
    report::KernelEntry& entry =
        *std::ranges::find(report.kernels, sformat("e{}", index), &report::KernelEntry::symbol);

    if (options.asks(Question::speed))
      unless_lost(report, entry.name + ": latency and throughput",
                  [&] { entry.cost = cost_of(expressions, index, probes, device, profile); });
    if (index == 0) continue;
    report::Comparison& comparison = report.comparisons[index - 1];
    comparison.why.clear();

    if (tries_all)
      unless_lost(report, entry.name + ": trying every input", [&] {
        add_exhaustion(context, streaming, expressions, index, try_every_input(expressions, index, probes, *device),
                       *comparison.results);
        if (comparison.results->card.empty()) comparison.results->card = device->info().label();
      });
    if (losses) allow_for_losses(losses->comparisons[index - 1], comparison);
    if (!comparison.results->math) floats::follow_bits(*comparison.results);
    speak_of_values(*comparison.results, expressions);
  }
  if (device && report.devices.size() > 1 && options.asks(Question::speed))
    report.notes.push_back(sformat("latency and throughput are those of the {}.", device->info().label()));
  devices.describe(report);
  return report;
}

}  // namespace ptxlab::command
