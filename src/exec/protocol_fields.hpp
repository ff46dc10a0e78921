// The keys of the worker's messages, for support/json.hpp.
#pragma once

#include "exec/protocol.hpp"
#include "gpu/device_fields.hpp"

namespace ptxlab::launch {

void fields(auto& v, Patch& x) {
  v("offset", x.offset);
  v.blob("bytes", x.bytes);
}

void fields(auto& v, Buffer& x) {
  v("name", x.name);
  v("size", x.size);
  v.blob("pattern", x.pattern);
  v("is_variable", x.is_variable);
  v("is_updated", x.is_updated);
  v("margin", x.margin);
  v("element_size", x.element_size);
  v("is_only_read", x.is_only_read);
  v("patches", x.patches);
}
void fields(auto& v, BufferUse& x) {
  v("buffer", x.buffer);
  v("parameter_offset", x.parameter_offset);
  v("variable", x.variable);
}
void fields(auto& v, Launch& x) {
  v("module", x.module);
  v("symbol", x.symbol);
  v("grid", x.grid);
  v("block", x.block);
  v("shared_bytes", x.shared_bytes);
  v.blob("parameters", x.parameters);
  v("uses", x.uses);
}
void fields(auto& v, Workload& x) {
  v("buffers", x.buffers);
  v("launches", x.launches);
}

}  // namespace ptxlab::launch

namespace ptxlab::gpu {

void fields(auto& v, Window& x) {
  v("buffer", x.buffer);
  v("offset", x.offset);
  v("size", x.size);
}

void fields(auto& v, RunRequest& x) {
  v("window", x.window);
  v("workload", x.workload);
  v("guard", x.guard);
  v("wants_contents", x.wants_contents);
  v("checks", x.checks);
  v("measures_reach", x.measures_reach);
  v("only_block", x.only_block);
}
void fields(auto& v, BufferResult& x) {
  v("changed", x.changed);
  v.blob("content", x.content);
  v.blob("doubts", x.doubts);
  v("reach", x.reach);
}
void fields(auto& v, RunResult& x) {
  v("buffers", x.buffers);
  v.blob("printed", x.printed);
  v("seconds", x.seconds);
  v.blob("inexact", x.inexact);
  v("is_all_inexact", x.is_all_inexact);
  v("depends_on_order", x.depends_on_order);
}
void fields(auto& v, TimingRequest& x) {
  v("workload", x.workload);
  v("method", x.method);
  v("rounds", x.rounds);
  v("fewest_rounds", x.fewest_rounds);
  v("time_limit", x.time_limit);
  v("batch", x.batch);
  v("seed", x.seed);
  v("copy_bytes", x.copy_bytes);
}
void fields(auto& v, TimingResult& x) {
  v("baseline", x.baseline);
  v("candidate", x.candidate);
  v("batch", x.batch);
  v("empty_seconds", x.empty_seconds);
  v("copy_seconds", x.copy_seconds);
  v("warnings", x.warnings);
}

}  // namespace ptxlab::gpu

namespace ptxlab::semantics {

void fields(auto& v, MachineArithmetic& x) {
  v("adds", x.adds);
  v("multiplies", x.multiplies);
  v("fuses", x.fuses);
  v("scales", x.scales);
}

}  // namespace ptxlab::semantics

namespace ptxlab::exec {

void fields(auto& v, PortableProgram& x) {
  v.blob("ptx", x.ptx);
  v("symbol", x.symbol);
  v("machine", x.machine);
}
void fields(auto& v, Opening& x) {
  v("gpu", x.gpu);
  v("will_run", x.will_run);
  v("timeout_seconds", x.timeout_seconds);
  v("most_steps", x.most_steps);
}

void fields(auto& v, ModuleImage& x) {
  v("id", x.id);
  v.blob("image", x.image);
}
void fields(auto& v, Request& x) {
  v("opening", x.opening);
  v("modules", x.modules);
  v("run", x.run);
  v("time", x.time);
}
void fields(auto& v, Reply& x) {
  v("host", x.host);
  v("interpreter", x.interpreter);
  v("devices", x.devices);
  v("failure", x.failure);
  v("run", x.run);
  v("time", x.time);
}

}  // namespace ptxlab::exec
