// The JSON document's keys, for base/json.hpp. They are public: add to them, but rename and remove none.
#pragma once

#include "analysis/cost/profile_fields.hpp"
#include "api/report/report.hpp"

namespace ptxlab {

void fields(auto& v, Choice& x) {
  v("subject", x.subject);
  v("value", x.value);
  v("guessed", x.is_guess);
  v.unless_empty("reason", x.reason);
  v("option", x.option);
}

namespace load {

void fields(auto& v, Resources& x) {
  v("instructions", x.instructions);
  v("registers", x.registers);
  v("shared_bytes", x.shared_bytes);
  v("stack_bytes", x.stack_bytes);
  v("spill_store_bytes", x.spill_store_bytes);
  v("spill_load_bytes", x.spill_load_bytes);
  v("max_threads", x.max_threads);
  v("barriers", x.barriers);
}

}  // namespace load

namespace diff {

void fields(auto& v, Row& x) {
  v("change", x.change);
  v("text", x.text);
  fields(v, x.source);
}
void fields(auto& v, PtxComparison& x) {
  v("verdict", x.verdict);
  v.unless_empty("reason", x.reason);
  v.unless_empty("diff", x.rows);
}
void fields(auto& v, CodeComparison& x) {
  v("verdict", x.verdict);
  v.unless_empty("changes", x.changes);
  v.unless_empty("opcodes", x.opcodes);
  v.unless_empty("diff", x.rows);
}

}  // namespace diff

namespace prove {

void fields(auto& v, NamedValue& x) {
  v("name", x.name);
  v("value", x.value);
  v.unless_empty("bits", x.bits);
}
void fields(auto& v, Witness& x) {
  v("n", x.n);
  v("scalars", x.scalars);
  v("inputs", x.inputs);
  v("more_inputs", x.more_inputs);
  v("output", x.output);
  v("baseline", x.baseline);
  v("candidate", x.candidate);
}
void fields(auto& v, Mismatches& x) {
  v("n", x.n);
  v("count", x.count);
  v("compared", x.compared);
  v("max_ulp", x.max_ulp);
  v("max_absolute", x.max_absolute);
  v("max_relative", x.max_relative);
}
void fields(auto& v, Assumption& x) {
  v("kind", x.kind);
  v("text", x.text);
}
void fields(auto& v, Caveat& x) {
  v("message", x.message);
  v("witness", x.witness);
}
void fields(auto& v, Math& x) {
  v("verdict", x.verdict);
  v("reason", x.reason);
  v("assumptions", x.assumptions);
  v("witness", x.witness);
  v.unless_empty("proved_sizes", x.proved_sizes);
  v("error_bound", x.error_bound);
  v("follows_bits", x.follows_bits);
}
void fields(auto& v, FamilyErrors& x) {
  v("inputs", x.inputs);
  v("n", x.n);
  v("baseline", x.baseline);
  v("candidate", x.candidate);
  v("baseline_ulp", x.baseline_ulp);
  v("candidate_ulp", x.candidate_ulp);
}
void fields(auto& v, Accuracy& x) {
  v("verdict", x.verdict);
  v("reason", x.reason);
  v("witness", x.witness);
  v.unless_empty("exact", x.exact);
  v("errors", x.errors);
}
void fields(auto& v, Results& x) {
  v("verdict", x.verdict);
  v.unless_empty("reason", x.reason);
  v("witness", x.witness);
  v("mismatches", x.mismatches);
  v("assumptions", x.assumptions);
  v("caveats", x.caveats);
  v("math", x.math);
  v("accuracy", x.accuracy);
  v("runs", x.runs);
  v("device", x.device);
  v.unless_empty("card", x.card);
  v("hazard", x.hazard);
  if (x.hazard) v("hazard_of_baseline", x.is_hazard_of_baseline);
  v("reordered_sums", x.is_reordered);
  v("reordered_at", x.reordered_at);
  v("exhaustive", x.is_exhaustive);
  v("recorded_data_only", x.has_only_recorded_data);
  v.unless_empty("sizes", x.sizes);
}

}  // namespace prove

namespace bench {

void fields(auto& v, WallTime& x) {
  v("ratio", x.ratio.estimate);
  v("low", x.ratio.low);
  v("high", x.ratio.high);
  v("baseline_seconds", x.baseline_seconds);
  v("candidate_seconds", x.candidate_seconds);
}
void fields(auto& v, Point& x) {
  v("n", x.n);
  v("verdict", x.verdict);
  v("ratio", x.ratio.estimate);
  v("low", x.ratio.low);
  v("high", x.ratio.high);
  v("baseline_seconds", x.baseline_seconds);
  v("candidate_seconds", x.candidate_seconds);
  v("bytes", x.bytes);
  v("copy_seconds", x.copy_seconds);
  v("empty_seconds", x.empty_seconds);
  v("bound", x.bound);
  v.unless_empty("card", x.card);
  v("launches_per_sample", x.launches_per_sample);
  v("baseline_samples", x.baseline_samples);
  v("candidate_samples", x.candidate_samples);
  v.unless_empty("bottlenecks", x.bottlenecks);
  v("wall", x.wall);
}
void fields(auto& v, Speed& x) {
  v("verdict", x.verdict);
  v("source", x.source);
  v.unless_empty("reason", x.reason);
  v("method", x.method);
  v("threshold", x.threshold);
  v("points", x.points);
  v.unless_empty("warnings", x.warnings);
  v.unless_empty("causes", x.causes);
}

}  // namespace bench

namespace cost {

void fields(auto& v, ExpressionCost& x) {
  v("source", x.source);
  v("sass", x.sass);
  v.unless_empty("remark", x.remark);
  v.unless_empty("card", x.card);
}

}  // namespace cost

namespace explain {

void fields(auto& v, ParameterRead& x) {
  v("how", x.kind);
  v.unless_empty("instruction", x.instruction);
  fields(v, x.source);
}
void fields(auto& v, LinePressure& x) {
  fields(v, x.source);
  v("live", x.live);
}
void fields(auto& v, LiveValue& x) {
  v.unless_empty("name", x.name);
  fields(v, x.made_at);
  v("registers", x.registers);
}
void fields(auto& v, RegisterUsage& x) {
  v("source_variables", x.source_variables);
  v("virtual_registers", x.virtual_registers);

  v("peak_at", x.peak_at);
  v("by_line", x.pressure);
  v("live_at_peak", x.live_at_peak);
}
void fields(auto& v, StackPart& x) {
  v("cause", x.cause);
  v("bytes", x.bytes);
  v.unless_empty("name", x.name);
  fields(v, x.source);
}
void fields(auto& v, OccupancyPoint& x) {
  v("block", x.block);
  v("warps", x.warps);
}
void fields(auto& v, Occupancy& x) {
  v("block", x.block);
  v("block_reason", x.block_reason);
  v("dynamic_shared_bytes", x.dynamic_shared_bytes);
  v("blocks", x.blocks);
  v("warps", x.warps);
  v("max_warps", x.most_warps);
  v("limits", x.limits);
  v("next_warps", x.next_warps);
  v("registers_to_save", x.registers_to_save);
  v("shared_bytes_to_save", x.shared_bytes_to_save);
  v.unless_empty("curve", x.curve);
}
void fields(auto& v, Finding& x) {
  v("kind", x.kind);
  v("message", x.message);
  v("remedy", x.remedy);
  fields(v, x.source);
}
void fields(auto& v, SweepRow& x) {
  v("limit", x.limit);
  v("registers", x.registers);
  v("spill_store_bytes", x.spill_store_bytes);
  v("spill_load_bytes", x.spill_load_bytes);
  v("instructions", x.instructions);
  v("occupancy", x.occupancy);
}
void fields(auto& v, ListedInstruction& x) {
  v("offset", x.offset);
  v("text", x.text);
  fields(v, x.source);
  v.unless_empty("meaning", x.meaning);
  v("live", x.live);
  v.unless_empty("schedule", x.schedule);
}
void fields(auto& v, Listings& x) {
  v("ptx", x.ptx);
  v("sass", x.sass);
}

}  // namespace explain

namespace tune {

void fields(auto& v, Timing& x) {
  v("n", x.n);
  v("ratio", x.ratio.estimate);
  v("rough", x.is_rough);
  if (!x.is_rough) {
    v("low", x.ratio.low);
    v("high", x.ratio.high);
  }
  v("seconds", x.seconds);
  v("baseline_seconds", x.baseline_seconds);
  v("finalist", x.is_finalist);
}
void fields(auto& v, Point& x) {
  v("name", x.name);
  v("parameters", x.parameters);
  v("status", x.status);
  v("reason", x.reason);
  v.unless_empty("same_as", x.same_as);
  v("resources", x.resources);
  v.unless_empty("launch", x.launch);
  v("results", x.results);
  v.unless_empty("timings", x.timings);
}
void fields(auto& v, Winner& x) {
  v("name", x.name);
  v("ties", x.ties);
  fields(v, x.timing);
  v("verdict", x.verdict);
  v.unless_empty("causes", x.causes);
}
void fields(auto& v, Tuning& x) {
  v("subject", x.subject);
  v("parameters", x.parameters);
  v("baseline", x.baseline);
  v("winners", x.winners);
  v.unless_empty("reason", x.reason);
  v.unless_empty("card", x.card);
}

}  // namespace tune

namespace report {

void fields(auto& v, ParameterEntry& x) {
  v("name", x.name);
  v("type", x.type);
  v("space", x.space);
  v("offset", x.offset);
  v("size", x.size);
  v("reads", x.reads);
}
void fields(auto& v, ProgramShare& x) {
  v("launches", x.launches);
  v("shapes", x.shapes);
  v("threads", x.threads);
  v("seconds", x.seconds);
}
void fields(auto& v, KernelEntry& x) {
  v("name", x.name);
  v("symbol", x.symbol);
  v.unless_empty("origin", x.origin);
  v("arch", x.arch);
  fields(v, x.resources);
  v("parameters", x.parameters);
  v("pressure", x.register_usage);
  if (x.register_usage) v("peak_live_registers", x.register_usage->peak_live);
  v("stack", x.stack);
  v("occupancy", x.occupancy);
  v("in_program", x.in_program);
  v("findings", x.findings);
  v.unless_empty("register_sweep", x.sweep);
  v("listings", x.listings);
  v("cost", x.cost);
  if (x.cost) v("latency_cycles", x.cost->latency_cycles);
  if (x.cost) v("results_per_clock", x.cost->results_per_clock);
}
void fields(auto& v, RecordedUse& x) {
  v("number", x.number);
  v("shapes", x.shapes);
  v("launches", x.launches);
  v("share", x.share);
}
void fields(auto& v, Comparison& x) {
  v("baseline", x.baseline);
  v("candidate", x.candidate);
  v("arch", x.arch);
  v("baseline_index", x.baseline_index);
  v("candidate_index", x.candidate_index);
  v("ptx", x.ptx);
  v("code", x.code);
  v("results", x.results);
  v("speed", x.speed);
  v.unless_empty("launch", x.launch);
  v.unless_empty("why", x.why);
  v("name_changed", x.has_new_name);
  v("recorded", x.recorded);
}
void fields(auto& v, InputEntry& x) {
  v("path", x.path);
  v.unless_empty("origin", x.origin);
  v("flags", x.flags);
}
void fields(auto& v, ToolEntry& x) {
  v("name", x.name);
  v("path", x.path);
  v.unless_empty("version", x.version);
  v.unless_empty("remedy", x.remedy);
}
void fields(auto& v, SourceText& x) {
  fields(v, x.place);
  v("text", x.text);
}
void fields(auto& v, Breach& x) {
  v("kernel", x.kernel);
  v("arch", x.arch);
  v("message", x.message);
}
void fields(auto& v, BufferEntry& x) {
  v("name", x.name);
  v("type", x.type);
  v("count", x.count);
  v("changed", x.is_changed);
  v("values", x.values);
  v.unless_empty("inexact", x.inexact);
}

void fields(auto& v, ProgramRun& x) {
  v("launches", x.launches);
  v("exit_status", x.exit_status);
  v.unless_empty("failure", x.failure);
  v.unless_empty("recording", x.recording);
  v("launches_kept", x.launches_kept);
  v("checked", x.was_checked);
  v("launches_compared", x.launches_compared);
  v("launches_reproduced", x.launches_reproduced);
}

void fields(auto& v, Run& x) {
  v("outcome", x.outcome);
  v("device", x.device);
  v.unless_empty("card", x.card);
  v("n", x.n);
  v("launch", x.launch);
  v.unless_empty("reason", x.reason);
  v("hazard", x.hazard);
  v("buffers", x.buffers);
  v("printed", x.printed);
  v.unless_empty("inexact", x.inexact);
  v("all_inexact", x.is_all_inexact);
  v("seconds", x.seconds);
  v("program", x.program);
}

void fields(auto& v, Report& x) {
  v("format", x.format);
  v("command", x.command);
  v("version", x.version);
  v("inputs", x.inputs);
  v("toolchain", x.toolchain);
  v("device", x.device);
  v.unless_empty("devices", x.devices);
  v("seed", x.seed);
  v.unless_empty("questions", x.questions);
  v("kernels", x.kernels);
  v("comparisons", x.comparisons);
  v("run", x.run);
  v.unless_empty("points", x.points);
  v("tuning", x.tuning);
  v("profile", x.profile);
  v.unless_empty("summary", x.summary);
  v.unless_empty("budget_breaches", x.breaches);
  v.unless_empty("unreadable", x.unreadable);
  v.unless_empty("unfinished", x.unfinished);
  v.unless_empty("cannot_launch", x.cannot_launch);
  v("notes", x.notes);
  v.unless_empty("sources", x.sources);
}

}  // namespace report
}  // namespace ptxlab
