#include "calls/kernels.hpp"

#include <ranges>

#include "analysis/floats/exact_pair.hpp"
#include "base/error.hpp"
#include "engine/cpu/interpreter.hpp"
#include "workload/capture/snapshot.hpp"

namespace ptxlab::calls {
namespace {

using recorder::KernelStep;
using recorder::Range;

// The interpreter gets no more of one allocation.
constexpr uint64_t most_interpreted_bytes = 4 << 20;

std::string kernel_list(const Trace& trace) {
  std::vector<std::pair<std::string, int64_t>> runs;
  for (const KernelStep& step : trace.steps) {
    std::string name(cut_to(binary::KernelName(step.symbol).bare, 60));
    if (runs.empty() || runs.back().first != name) runs.emplace_back(name, 0);
    ++runs.back().second;
  }
  Strings parts;
  for (const auto& [name, count] : runs) parts.push_back(count > 1 ? sformat("{} ({} times)", name, count) : name);
  if (int64_t unseen = trace.work.kernels - std::ssize(trace.steps); unseen > 0)
    parts.push_back(counted(unseen, "kernel") + " in CUDA graphs");
  if (trace.work.transfers > 0)
    parts.push_back(trace.work.transfers == 1 ? "1 copy or fill" : sformat("{} copies or fills", trace.work.transfers));
  return parts.empty() ? "nothing on the GPU" : listed(parts, 12);
}

// All that the kernel may rightly touch through this array.
Range room_of(const Array& array) { return array.storage.size != 0 ? array.storage : span_of(array); }

bool holds(Range range, uint64_t address) { return address - range.address < range.size; }

}  // namespace

Trace Kernels::trace(Subject& subject, size_t side) {
  Trace trace;
  std::map<uint64_t, capture::ProgramModule> seen;
  auto on_launch = [&](const recorder::Notice& notice, capture::Process& process) {
    for (const recorder::Step& any : notice.steps) {
      const auto* step = std::get_if<KernelStep>(&any);
      if (!step) continue;
      trace.steps.push_back(*step);
      try {
        if (!code_.contains(step->function) && !seen.contains(step->function))
          seen.emplace(step->function, loaded_.module_of(process, *step, notice.capability));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it was loaded before ptxlab looked on.
      }
    }
  };
  subject.call(side, "the given inputs", [&](const auto& call) { watcher_.watch(call, on_launch); });
  learn_code(trace, seen);
  watcher_.start_measuring();
  std::shared_ptr<void> stopper(nullptr, [&](void*) { watcher_.stop_measuring(); });
  subject.call(side, "the given inputs", [&](const auto& call) { trace.work = watcher_.measure(call); });
  return trace;
}

void Kernels::learn_code(const Trace& trace, std::map<uint64_t, capture::ProgramModule>& seen) {
  for (const KernelStep& step : trace.steps) {
    auto [known, is_new] = code_.try_emplace(step.function);
    if (!is_new) continue;
    Code& code = known->second;
    try {
      if (auto loaded = seen.find(step.function); loaded != seen.end())
        code.module = loaded->second;
      else if (std::string cubin = callables_.cubin_of(step.function); !cubin.empty())
        code.module = capture::module_from(Bytes("the cubin of " + step.symbol, std::move(cubin)));
      if (!code.module || code.module->ptx.empty()) continue;
      load::Module& module = *code.module->module;
      module.stored_ptx = {.kind = binary::Image::Kind::ptx,
                           .stored = Bytes("the PTX of " + step.symbol, code.module->ptx)};
      module.read_stored_ptx();
      if (KernelRef kernel = device_kernel(code.module->kernel(step.symbol)); kernel->program) code.kernel = kernel;
    } catch (const Error&) {
      code = {};
    }
  }
}

diff::CodeComparison Kernels::compare_code(const std::array<Trace, 2>& traces) const {
  auto identity_of = [&](const KernelStep& step) -> std::optional<Digest> {
    const auto& module = code_.at(step.function).module;
    // A variable belongs to its module, and may hold something else in each.
    if (!module || !module->variables().empty()) return std::nullopt;
    load::Kernel kernel = module->kernel(step.symbol);
    diff::Identifier identifier(*kernel.module);
    if (!identifier.sections_to_decode(*kernel.function, false).empty()) return std::nullopt;
    return identifier.identify(*kernel.function).digest();
  };
  auto is_listed = [](const Trace& trace) {
    return trace.work.kernels == std::ssize(trace.steps) && !trace.steps.empty();
  };
  bool is_same = std::ranges::all_of(traces, is_listed) && traces[0].work.transfers == traces[1].work.transfers &&
                 std::ranges::equal(traces[0].steps, traces[1].steps, [&](const KernelStep& a, const KernelStep& b) {
                   return a.function == b.function || (identity_of(a) && identity_of(a) == identity_of(b));
                 });
  if (is_same) return {CodeVerdict::identical, {"both run " + kernel_list(traces[0])}};
  return {CodeVerdict::different,
          {sformat("{} runs {}", callables_.names[0], kernel_list(traces[0])),
           sformat("{} runs {}", callables_.names[1], kernel_list(traces[1]))}};
}

bool Kernels::are_launched_alike(const std::array<Trace, 2>& traces, const Trace& again) {
  auto shape_of = [](const KernelStep& step) {
    return std::tuple(step.grid, step.block, step.cluster, step.shared_bytes, step.parameters.size());
  };
  if (!std::ranges::equal(traces[0].steps, traces[1].steps, {}, shape_of, shape_of) ||
      !std::ranges::equal(traces[0].steps, again.steps, {}, shape_of, shape_of) ||
      traces[0].work.transferred_bytes != traces[1].work.transferred_bytes)
    return false;
  for (size_t index = 0; index < again.steps.size(); ++index) {
    const std::string& first = traces[0].steps[index].parameters;
    for (size_t at = 0; at < first.size(); at += sizeof(uint64_t)) {
      std::array<uint64_t, 3> words{};
      for (size_t number = 0; const Trace* trace : {traces.data(), &traces[1], &again})
        trace->steps[index].parameters.copy(reinterpret_cast<char*>(&words.at(number++)), sizeof(uint64_t), at);
      // Where Linux maps memory. A pointer elsewhere only makes them look unlike, and they are then timed.
      bool are_pointers = words[0] >> 44 == 7 && words[1] >> 44 == 7;
      if (words[0] != words[1] && words[0] == words[2] && !are_pointers) return false;
    }
  }
  return true;
}

// An output is not known until the call has returned, so each pointer gets all up to the next one.
Kernels::Snapshot Kernels::snapshot(const recorder::Notice& notice, capture::Process& process,
                                    const Subject& subject) const {
  Snapshot taken{std::get<KernelStep>(notice.steps.at(0))};
  std::map<uint64_t, uint64_t> ends;
  for (size_t at = 0; at + sizeof(uint64_t) <= taken.step.parameters.size(); at += sizeof(uint64_t)) {
    uint64_t value = read_scalar(taken.step.parameters, at, Scalar::u64);
    auto input = std::ranges::find_if(subject.arguments().arrays,
                                      [&](const Array& array) { return holds(room_of(array), value); });
    auto allocation = std::ranges::find_if(notice.allocations, [&](Range range) { return holds(range, value); });
    if (input != subject.arguments().arrays.end())
      ends[room_of(*input).address] = std::max(ends[room_of(*input).address], room_of(*input).end());
    else if (allocation != notice.allocations.end())
      ends.emplace(value, std::min(allocation->end(), value + most_interpreted_bytes));
  }
  for (auto next = ends.begin(); next != ends.end();) {
    auto [start, end] = *next++;
    Range range{start, (next == ends.end() ? end : std::min(end, next->first)) - start};
    taken.is_whole &= range.size <= most_interpreted_bytes;
    if (taken.is_whole)
      taken.stretches.push_back(
          {range, process.read_whole(range), {.name = "a temporary array", .address = start, .is_part = true}});
  }
  for (const std::string& symbol : code_.at(taken.step.function).module->variables()) {
    Range range =
        process.ask({.kind = recorder::Question::Kind::variable, .function = taken.step.function, .symbol = symbol})
            .variable;
    taken.is_whole &= range.size <= most_interpreted_bytes;
    if (range.size > 0 && taken.is_whole)
      taken.stretches.push_back(
          {range, process.read_whole(range), {.name = symbol, .address = range.address, .symbol = symbol}});
  }
  return taken;
}

Workload Kernels::workload_of(Snapshot& snapshot, const std::vector<Array>& arrays) const {
  const Code& code = code_.at(snapshot.step.function);
  load::RecordedLaunch launch = capture::launch_of(snapshot.step, code.module->kernel(snapshot.step.symbol));
  Strings contents;
  std::vector<Layout> elements;
  for (auto& [range, content, memory] : snapshot.stretches) {
    auto array = std::ranges::find(arrays, range.address, [](const Array& each) { return room_of(each).address; });
    elements.push_back(array == arrays.end() ? untyped_layout() : Layout::of(array->type));
    if (array != arrays.end()) {
      memory.name = array->name;
      memory.is_part = array->storage.size == 0 || array->storage.size > range.size;
      if (!memory.is_part) content.resize(range.size = array->storage.size);
    }
    launch.memory.push_back(memory);
    contents.push_back(content);
  }
  Workload workload = capture::workload_of(code.kernel, launch, snapshot.step.parameters, std::move(contents));
  for (size_t index = 0; index < elements.size(); ++index) {
    workload.buffers[index].element = elements[index];
    workload.buffers[index].is_part = launch.memory[index].is_part;
  }
  return workload;
}

std::optional<ValueSet> Kernels::exact_outcome(const Snapshot& snapshot, const Workload& workload,
                                               const std::vector<Array>& arrays, const Subject& subject,
                                               const Outcome& outcome) const {
  // Whatever an earlier kernel left has been rounded, unless it is the inputs, or one value all over.
  for (const Stretch& stretch : snapshot.stretches) {
    bool is_input = std::ranges::any_of(subject.arguments().arrays, [&](const Array& array) {
      return room_of(array).address == stretch.range.address;
    });
    if (!is_input && stretch.memory.symbol.empty() &&
        (stretch.memory.is_part || stretch.content.find_first_not_of(stretch.content[0]) != std::string::npos))
      return std::nullopt;
  }
  floats::ExactPair shadows({code_.at(snapshot.step.function).kernel}, toolchain::Toolchain(), limits_);
  if (!shadows.unknown_library().empty() || !shadows.rounding_by_hand().empty()) return std::nullopt;
  auto run = shadows.run(workload, 0, {});
  if (run.fault || !run.value.bit_trick.empty()) return std::nullopt;
  ValueSet exact = outcome.values;
  for (size_t index = 0; index < arrays.size(); ++index) {
    const Array& array = arrays[index];
    bool is_input = index < subject.current().size();
    if (is_input && exact[index].bytes == subject.current()[index].bytes) continue;
    auto stretch = std::ranges::find(snapshot.stretches, room_of(array).address,
                                     [](const Stretch& each) { return each.range.address; });
    if (is_input || stretch == snapshot.stretches.end() || !is_float(array.type)) return std::nullopt;
    Array doubles{array.name, Scalar::f64, Fp8::none, array.shape};
    exact[index] = Values::like(doubles);
    for (int64_t element = 0, count = exact[index].count(); element < count; ++element) {
      floats::Place place{static_cast<size_t>(stretch - snapshot.stretches.begin()),
                          array.address - stretch->range.address + offset_of(array, element), array.type};
      exact[index].set(element, encode(Scalar::f64, floats::exact_at(run.value, place).high));
    }
  }
  return exact;
}

Inspection Kernels::inspect(Subject& subject, size_t side, bool wants_exact) {
  Trace traced = trace(subject, side);
  auto has_ptx = [&](const KernelStep& step) {
    return code_.contains(step.function) && code_.at(step.function).kernel;
  };
  if (std::ranges::none_of(traced.steps, has_ptx)) return {};
  constexpr size_t most_launches = 8;
  std::vector<Snapshot> snapshots;
  bool is_last = false;
  Outcome outcome = subject.call(side, "inputs for the interpreter", [&](const auto& call) {
    watcher_.watch(call, [&](const recorder::Notice& notice, capture::Process& process) {
      is_last = !notice.is_graph && notice.is_idle && has_ptx(std::get<KernelStep>(notice.steps.at(0))) &&
                snapshots.size() < most_launches;
      if (is_last) snapshots.push_back(snapshot(notice, process, subject));
    });
  });
  std::vector<Array> arrays = subject.arguments().arrays;
  arrays.insert(arrays.end(), outcome.returned.begin(), outcome.returned.end());
  Inspection found;
  cpu::Interpreter interpreter(limits_);
  for (Snapshot& taken : snapshots) {
    std::string name = binary::KernelName(taken.step.symbol).bare;
    if (!taken.is_whole) continue;
    callables_.progress("interpreting " + name, std::nullopt);
    // A temporary array may have lain where an output does now, so only the last launch knows the outputs.
    bool knows_outputs = is_last && &taken == &snapshots.back();
    Workload workload = workload_of(taken, knows_outputs ? arrays : subject.arguments().arrays);
    auto fault = interpreter.run(workload, 0, {.wants_contents = false}).fault;
    auto buffer = std::ranges::find(workload.buffers, fault ? fault->buffer : "", &Buffer::name);
    bool is_certain = fault && fault->is_hazard() &&
                      (fault->kind != Fault::Kind::out_of_bounds || contains(fault->message, "shared") ||
                       (buffer != workload.buffers.end() && !buffer->is_part));
    if (is_certain) return {fault, name};
    if (!fault) add_once(checked_, name);
    if (fault && fault->kind == Fault::Kind::unsupported)
      add_once(unchecked_, sformat("{} ({})", name, fault->message));
    if (!fault && wants_exact && knows_outputs && snapshots.size() == 1 && traced.work.transfers == 0)
      found.exact = exact_outcome(taken, workload, arrays, subject, outcome);
  }
  return found;
}

}  // namespace ptxlab::calls
