#include <cmath>
#include <future>

#include "analysis/cost/expression.hpp"
#include "analysis/prove/testing.hpp"
#include "api/command/commands.hpp"
#include "api/command/device_access.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "code/load/inputs.hpp"

namespace ptxlab::command {
namespace {

using prove::ResultsVerdict;

std::string source_file(const Settings& settings, const TemporaryFolder& scratch, const std::string& name,
                        const std::string& text) {
  if (std::string kept = Cache(settings.cache_folder).source_file(name, text); !kept.empty()) return kept;
  write_file(scratch / name, text);
  return scratch / name;
}

std::vector<load::Kernel> compile_probes(const Settings& settings, const std::string& path, binary::Arch arch) {
  toolchain::Toolchain tools{Cache(settings.cache_folder)};
  auto kernels = load::kernels_of(load::load_inputs(tools, {{path, settings.flags}}, {{arch}, arch, false})[0], path);
  std::vector<load::SectionRef> sections;
  sections.reserve(kernels.size());
  for (const auto& kernel : kernels) sections.emplace_back(kernel.module.get(), kernel.function->section);
  load::decode(tools, sections);
  return kernels;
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
void speak_of_values(prove::Results& results, const cost::Expressions& expressions) {
  for (auto& assumption : results.assumptions) assumption.text = replace_all(assumption.text, "[i]", "");
  std::erase_if(results.assumptions, [](const prove::Assumption& assumption) {
    return !one_of(assumption.kind, {"user", "contraction"}) && assumption.text != prove::no_traps;
  });
  if (results.verdict == ResultsVerdict::proved) results.reason = "equal for every input";
  if (!results.witness || results.witness->n != 1) return;
  prove::Witness& witness = *results.witness;
  std::vector<prove::NamedValue> values;
  for (const auto& [name, type] : expressions.variables) {
    auto found = std::ranges::find(witness.inputs, name + "[0]", &prove::NamedValue::name);
    values.push_back(found == witness.inputs.end() ? prove::named_value(name, type, 0)
                                                   : prove::NamedValue{name, found->value, found->bits});
  }
  witness.inputs = std::move(values);
  witness.scalars.clear();
  witness.output = witness.baseline.name = witness.candidate.name = "result";
}

// Any witness was run on both kernels, so where there is none yet, the first mismatch is handed to them.
void add_exhaustion(const Settings& streaming, DeviceAccess& access, const cost::Expressions& expressions, size_t index,
                    const cost::Exhaustion& found, prove::Results& results) {
  if (found.mismatches > 0 && !results.witness) {
    Settings again = streaming;
    again.questions = {"results"};
    again.launch.sizes = {1};
    again.pairs = {streaming.pairs[index - 1]};
    for (uint64_t bits = found.first; const auto& [name, type] : expressions.variables) {
      int width = type == Scalar::boolean ? 1 : 8 * size_of(type);
      long double value = decode(type, bits & low_bits(width));
      bits >>= width;
      if (std::isfinite(value))
        again.launch.arguments.push_back(sformat("{}=[n]:{}", name, static_cast<double>(value)));
      else
        again.results.assumed.push_back(sformat("{}({}[i])", std::isnan(value) ? "isnan" : "isinf", name));
    }
    auto shown = compare(again, access).comparisons[0].results;
    results =
        shown->witness
            ? *shown
            : prove::Results{.reason = "some inputs gave different results, but the kernels did not show the first"};
  }
  if (found.mismatches == 0 && results.verdict != ResultsVerdict::identical && !results.witness && !results.hazard)
    results = {.verdict = ResultsVerdict::proved,
               .reason = "equal for every input, since each was tried on this GPU",
               .device = "gpu"};
  results.mismatches = {.count = found.mismatches,
                        .compared = found.inputs,
                        .max_ulp = found.max_ulp > 0 ? std::optional(found.max_ulp) : std::nullopt};
  results.is_exhaustive = true;
}

void unless_lost(report::Report& report, const std::string& name, const std::function<void()>& work) {
  try {
    work();
  } catch (const Lost&) {
    report.unfinished.push_back(name);
  }
}

}  // namespace

report::Report compare_expressions(const Settings& settings) {
  if (settings.archs.size() > 1) throw Error("--arch: expr takes one architecture");
  auto expressions =
      cost::read_expressions(settings.files, settings.variable_type, settings.variables, settings.headers);
  size_t count = expressions.texts.size();
  TemporaryFolder scratch;
  Settings streaming = settings;
  streaming.files = {source_file(settings, scratch, "expr.cu", streaming_source(expressions))};
  streaming.kernels.clear();
  streaming.pairs.clear();
  if (streaming.launch.block.empty() && streaming.launch.grid.empty()) {
    streaming.launch.block = {"256"};
    streaming.launch.grid = {"ceil(n/256)"};
  }
  for (size_t index = 1; index < count; ++index) streaming.pairs.push_back(sformat("e0:e{}", index));
  for (auto& condition : streaming.results.assumed) condition = for_each_element(expressions, condition);

  DeviceAccess access(settings, true);
  binary::Arch arch = settings.archs.empty() ? access.default_arch() : settings.archs[0];
  auto compiling = std::async(std::launch::async, compile_probes, settings,
                              source_file(settings, scratch, "probes.cu", probe_source(expressions)), arch);
  report::Report report = compare(streaming, access);
  auto probes = compiling.get();
  report.command = "expr";
  report.notes.push_back(types_text(expressions));
  if (cost::loses_values(*probes[0].module->ptx))
    report.notes.emplace_back(
        "no type holds every value of each expression, so they were compared after C's conversion to their common "
        "type, which may hide a difference. Cast them to one type.");

  std::string why;
  Device* device = access.gpu_for(arch, why);
  auto profile = cost::find_profile(settings.profile_path, arch.number);

  bool tries_all = device && expressions.input_bits() <= 32 && has(settings.questions, "results") &&
                   settings.results.assumed.empty() && settings.results.tolerance.is_exact() &&
                   !depends_on_threads(*probes[0].module->ptx);
  for (size_t index = 0; index < count; ++index) {
    if (device) device->use_modules({probes[0].module->cubin.elf().image().view()});
    report::KernelEntry& entry =
        *std::ranges::find(report.kernels, sformat("e{}", index), &report::KernelEntry::symbol);
    entry.name = expressions.texts[index];
    if (has(settings.questions, "speed"))
      unless_lost(report, entry.name + ": latency and throughput",
                  [&] { entry.cost = cost_of(expressions, index, probes, device, profile); });
    if (index == 0) continue;
    report::Comparison& comparison = report.comparisons[index - 1];
    comparison.why.clear();
    for (auto& part : report.unfinished)
      if (std::string title = sformat("e0 vs e{}:", index); part.starts_with(title))
        part = sformat("{} vs {}:{}", expressions.texts[0], expressions.texts[index], part.substr(title.size()));
    comparison.baseline = expressions.texts[0];
    comparison.candidate = expressions.texts[index];
    if (tries_all)
      unless_lost(report, entry.name + ": trying every input", [&] {
        add_exhaustion(streaming, access, expressions, index, try_every_input(expressions, index, *device),
                       *comparison.results);
        if (comparison.results->card.empty()) comparison.results->card = device->info().label();
      });
    speak_of_values(*comparison.results, expressions);
    for (auto& cause : comparison.speed->causes)
      cause = (cause.starts_with("e0:") ? comparison.baseline : comparison.candidate) + cause.substr(cause.find(':'));
  }
  if (device && report.devices.size() > 1 && has(settings.questions, "speed"))
    report.notes.push_back(sformat("latency and throughput are those of the {}.", device->info().label()));
  access.describe(report);
  return report;
}

}  // namespace ptxlab::command
