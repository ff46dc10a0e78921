#include "workload/capture/keeper.hpp"

#include "base/error.hpp"
#include "workload/capture/graph_memory.hpp"

namespace ptxlab::capture {
namespace {

using recorder::KernelStep;

constexpr uint64_t never = UINT64_MAX;

bool is_of_nccl(const binary::KernelName& name) {
  return name.bare.starts_with("ncclDevKernel") || name.bare.starts_with("ncclKernel");
}

// A library may pack more than its kernel declares.
std::string parameters_for(const KernelStep& step, const load::Kernel& kernel) {
  const auto& slots = kernel.function->parameters;
  std::string parameters = step.parameters;
  if (!slots.empty()) parameters.resize(std::max<size_t>(parameters.size(), slots.back().offset + slots.back().size));
  return parameters;
}

bool have_same_code(const binary::Cubin& a, const binary::Cubin& b) {
  return std::ranges::equal(a.functions(), b.functions(), [&](const auto& first, const auto& second) {
    return first.second.name == second.second.name &&
           a.section(first.first).data.view() == b.section(second.first).data.view();
  });
}

}  // namespace

uint32_t Keeper::tally_of(Process& process, const KernelStep& step, int capability) {
  binary::KernelName name(step.symbol);
  ProgramModule* module = nullptr;
  try {
    if (name.matches_any(options_.selection.kernels)) {
      if (is_of_nccl(name))
        add_once(outcome_.notes, "NCCL's kernels wait for other GPUs, so they are only counted.");
      else
        module = &code_.module_of(process, step, capability);
    }
  } catch (const Error& error) {
    add_once(outcome_.losses, sformat("{} was not kept: {}", name.name, error.what()));
  }
  // The launches that nobody wants share one tally.
  auto [known, is_new] = tallies_.try_emplace(
      module ? std::tuple(module, step.symbol, step.grid, step.block, step.cluster, step.shared_bytes)
             : decltype(tallies_)::key_type{},
      seen_.size());
  if (!is_new) return known->second;
  if (seen_.size() == shared_.tallies.size()) throw Error("the program launches too many shapes; choose some with -k");
  seen_.push_back({module, name.bare});
  shared_.tallies.at(known->second).ask_from = module ? options_.selection.skip : never;
  return known->second;
}

bool Keeper::is_wanted(uint32_t tally, uint64_t earlier_in_graph) const {
  const recorder::Tally& counts = shared_.tallies.at(tally);
  return counts.launches + earlier_in_graph >= counts.ask_from;
}

size_t Keeper::number_of(ProgramModule& module) {
  auto& number = module.number_in_recording;
  const binary::Cubin& cubin = module.module->cubin;
  for (const auto& compiled : options_.compiled)
    if (!number && have_same_code(compiled->cubin, cubin)) number = record_compiled(*compiled, writer_, tools_);
  if (!number)
    number = writer_.add(load::RecordedModule{
        .cubin = writer_.store(cubin.elf().image().view()), .ptx = writer_.store(module.ptx), .is_built = true});
  return *number;
}

load::StoredContent Keeper::store(Range range, MemorySource& memory) {
  load::StoredContent stored;
  memory.read_in_turn(
      range, [&](std::string_view bytes) { std::ranges::move(writer_.store(bytes), std::back_inserter(stored)); });
  return stored;
}

Keeper::Taken Keeper::take(uint32_t tally, const KernelStep& step, std::vector<Region> regions, MemorySource& memory) {
  Seen& seen = seen_.at(tally);
  options_.progress("recording " + seen.name);
  if (++seen.taken >= options_.selection.keep) shared_.tallies.at(tally).ask_from = never;
  load::Kernel kernel = seen.module->kernel(step.symbol);
  Taken taken{tally, launch_of(step, kernel), std::move(regions)};
  taken.launch.module = number_of(*seen.module);
  taken.launch.parameters = writer_.store(parameters_for(step, kernel));
  for (const Region& region : taken.regions)
    taken.launch.memory.emplace_back(region.memory).content = store(region.range, memory);
  return taken;
}

void Keeper::add_outcome(Taken& taken, MemorySource& memory) {
  for (size_t index = 0; index < taken.regions.size(); ++index) {
    load::RecordedMemory& recorded = taken.launch.memory[index];
    if (auto now = store(taken.regions[index].range, memory); now != recorded.content) recorded.outcome = now;
  }
  taken.launch.has_outcome = true;
}

void Keeper::keep(const Taken& taken) { seen_.at(taken.tally).kept.push_back(writer_.add(taken.launch)); }

void Keeper::attend_launch(ConnectedProcess& process, const recorder::Notice& notice, recorder::Question word) {
  const auto& step = std::get<KernelStep>(notice.steps.at(0));
  uint32_t tally = word.tallies.at(0);
  Taken taken = take(
      tally, step,
      regions_reached(step, *seen_[tally].module, process, process, notice.allocations, options_.reach_bytes), process);
  word.wants_outcome = true;
  process.proceed(word);
  if (std::string failure = process.next_notice().failure; failure.empty())
    add_outcome(taken, process);
  else
    outcome_.notes.push_back(sformat("the program's launch of {} failed: {}.", seen_[tally].name, failure));
  process.proceed({});
  // One that faults is worth keeping, but not one that no GPU would start.
  Launch shape{.grid = step.grid, .block = step.block, .shared_bytes = step.shared_bytes};
  if (volume(step.grid) > 0 && volume(step.block) > 0 && broken_limit(shape).empty()) keep(taken);
}

void Keeper::attend_graph(ConnectedProcess& process, const recorder::Notice& notice, recorder::Question word) {
  GraphMemory memory(process);
  std::vector<Taken> kept;
  std::map<uint32_t, uint64_t> earlier;
  size_t kernels = 0;
  try {
    for (const recorder::Step& any : notice.steps) {
      if (const auto* opaque = std::get_if<recorder::OpaqueStep>(&any)) throw Error("{}", opaque->what);
      if (const auto* made = std::get_if<recorder::AllocationStep>(&any)) memory.allocate(made->range);
      if (const auto* copy = std::get_if<recorder::CopyStep>(&any))
        memory.write(copy->to.address, memory.read_whole({copy->from, copy->to.size}));
      if (const auto* fill = std::get_if<recorder::FillStep>(&any))
        memory.write(fill->to.address, repeat_to(fill->pattern, fill->to.size));
      const auto* step = std::get_if<KernelStep>(&any);
      if (!step) continue;
      uint32_t tally = word.tallies.at(kernels++);
      if (is_of_nccl(binary::KernelName(step->symbol))) throw Error("a kernel of NCCL");
      const ProgramModule& module = code_.module_of(process, *step, notice.capability);
      load::Kernel kernel = module.kernel(step->symbol);
      auto regions = regions_reached(*step, module, process, memory, notice.allocations, options_.reach_bytes);
      bool is_kept = is_wanted(tally, earlier[tally]++);
      if (is_kept) kept.emplace_back(take(tally, *step, regions, memory)).launch.place = "a CUDA graph";
      Device* gpu = options_.gpu_for(kernel.arch());
      if (!gpu) throw Error("{}, for which ptxlab has no GPU", kernel.name.bare);
      memory.run(*step, kernel, regions, *gpu);
      if (is_kept) add_outcome(kept.back(), memory);
    }
    word.wants_outcome = true;
  } catch (const Error& error) {
    word.gives_up_graph = true;
    if (std::any_of(word.tallies.begin() + static_cast<ptrdiff_t>(kernels), word.tallies.end(),
                    [&](uint32_t tally) { return shared_.tallies.at(tally).ask_from != never; }))
      add_once(outcome_.losses, sformat("a CUDA graph was followed only up to {}", error.what()));
  }
  process.proceed(word);
  bool is_confirmed = word.wants_outcome && process.next_notice().failure.empty() && memory.is_as_in_program();
  if (word.wants_outcome) process.proceed({});
  if (word.wants_outcome && !is_confirmed)
    add_once(outcome_.notes,
             "a CUDA graph left other bytes than its nodes did one by one, as atomics on floats do, so the recorded "
             "inputs of its later kernels may differ from the program's.");
  for (Taken& taken : kept) {
    taken.launch.has_outcome &= is_confirmed;
    for (load::RecordedMemory& each : taken.launch.memory)
      if (!is_confirmed) each.outcome.clear();
    keep(taken);
  }
}

void Keeper::attend(ConnectedProcess& process) {
  recorder::Notice notice = process.next_notice();
  if (!notice.failure.empty()) {
    add_once(outcome_.losses, notice.failure);
    throw ProcessGone();
  }
  recorder::Question word;
  std::map<uint32_t, uint64_t> earlier;
  bool wants_any = false;
  for (const recorder::Step& any : notice.steps) {
    const auto* step = std::get_if<KernelStep>(&any);
    if (!step) continue;
    uint32_t tally = word.tallies.emplace_back(tally_of(process, *step, notice.capability));
    wants_any |= is_wanted(tally, earlier[tally]++);
  }
  if (!wants_any || !notice.is_idle)
    process.proceed(word);
  else if (notice.is_graph)
    attend_graph(process, notice, word);
  else
    attend_launch(process, notice, word);
}

void Keeper::count_launches() {
  int64_t passed_over = 0;
  for (size_t tally = 0; tally < seen_.size(); ++tally) {
    const Seen& seen = seen_[tally];
    auto launches = static_cast<int64_t>(shared_.tallies.at(tally).launches);
    outcome_.launches += launches;
    if (!seen.kept.empty())
      writer_.count_again(seen.kept.back(), std::max<int64_t>(0, launches - std::ssize(seen.kept)));
    else if (seen.module && launches <= options_.selection.skip)
      passed_over += launches;
    else if (seen.module && seen.taken == 0 && outcome_.losses.empty())
      outcome_.losses.push_back(sformat(
          "{} was not kept: it was launched only while a stream was being captured, or after a fault", seen.name));
  }
  if (passed_over > 0)
    outcome_.notes.push_back(
        sformat("--skip passed over {} whose kernel and shape did not come again.", counted(passed_over, "launch")));
}

}  // namespace ptxlab::capture
