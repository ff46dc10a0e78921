#include "engine/cpu/interpreter.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include <fstream>
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/block_group.hpp"
#include "engine/cpu/exact_shadows.hpp"
#include "engine/cpu/in_place.hpp"

namespace ptxlab::cpu {
namespace {

// Returns what the threads printed.
std::string run_blocks(const RunningLaunch& running) {
  const RunOptions& options = running.run.options;
  const Shape shape = BlockGroup::shape_for(running);
  const Shape counts = divided(running.run.first_blocks.value_or(running.launch.grid), shape);
  int64_t groups = options.only_block ? 1 : volume(counts);
  auto first_block_of = [&](int64_t group) {
    Shape block = position_in(counts, group);
    std::ranges::transform(block, shape, block.begin(), std::multiplies());
    return block;
  };
  auto workers =
      static_cast<int64_t>(options.checks || running.run.shadows || running.run.memory.is_lazy() ? 1 : core_count());
  // Blocks that wait for earlier ones must be handed out singly.
  int64_t batch = running.program.has_fences ? 1 : std::clamp<int64_t>(groups / (8 * workers), 1, 64);
  std::atomic<int64_t> next = 0;
  std::mutex mutex;
  std::map<int64_t, std::string> printed;
  parallel_for(std::min(workers, groups), [&](size_t) {
    BlockGroup blocks(running);
    try {
      for (int64_t first = next.fetch_add(batch); first < groups; first = next.fetch_add(batch)) {
        for (int64_t group = first; group < std::min(first + batch, groups); ++group)
          blocks.run(options.only_block.value_or(first_block_of(group)));
        std::scoped_lock lock(mutex);
        if (std::string text = blocks.take_printed(); !text.empty()) printed[first] = std::move(text);
      }
    } catch (const FaultError&) {
      next = groups;
      throw;
    }
  });
  std::string all;
  for (const auto& [block, text] : printed) all += text;
  return all;
}

std::string run_launch(RunningSide& running, const Launch& launch, AccessSet* accesses) {
  RunningLaunch launched(running, launch);
  std::optional<AccessRecorder> recorder;
  if (accesses) launched.observer = &recorder.emplace(launched, *accesses);
  return run_blocks(launched);
}

template <class Run>
auto or_fault(Run run) -> OrFault<decltype(run())> {
  try {
    return {run()};
  } catch (const FaultError& error) {
    return {.fault = error.fault};
  } catch (const std::bad_alloc&) {
    return {.fault = Fault{Fault::Kind::out_of_memory, "the interpreter ran out of memory (see ulimit -v)"}};
  }
}

// Refuses what a GPU would.
void check_launch(const semantics::Program& program, const Launch& launch) {
  auto refuse = [](const std::string& why) { throw FaultError({Fault::Kind::rejected, why}); };
  if (volume(launch.block) > program.most_threads)
    refuse(sformat("a block of it holds at most {} threads", program.most_threads));
  if (std::string limit = broken_limit(launch); !limit.empty()) refuse(limit);
  if (launch.parameters.size() != program.objects[0].size)
    throw FaultError({Fault::Kind::unsupported, "its PTX and its machine code disagree on the parameters"});
}

// What this process may use, which `ulimit -v` or a container can make less than the machine has.
uint64_t usable_memory() {
  rlimit limit{};
  ::getrlimit(RLIMIT_AS, &limit);
  uint64_t bytes = std::min<uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE), limit.rlim_cur);
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    if (uint64_t most = 0; std::ifstream(file) >> most) bytes = std::min(bytes, most);
  return bytes;
}

}  // namespace

RunResult run_operations(RunningSide& running, const Workload& workload, const Side& side) {
  const std::vector<Operation>& operations = side.operations;
  const std::vector<Submission>& submissions = side.host.submissions;
  std::vector<AccessSet> accesses(running.options.checks && side.host.overlaps_streams() ? operations.size() : 0);
  auto data_at = [&](const Address& address) { return running.memory.buffer(address.buffer).data + address.offset; };
  RunResult result;
  Stopwatch watch;
  for (size_t index = 0; index < operations.size(); ++index) {
    try {
      if (const auto* launch = std::get_if<Launch>(&operations[index])) {
        result.printed += run_launch(running, *launch, accesses.empty() ? nullptr : &accesses[index]);
      } else if (const auto* copy = std::get_if<Copy>(&operations[index])) {
        running.memory.copy(*copy);
        if (running.shadows) running.shadows->copy(data_at(copy->to), data_at(copy->from), copy->bytes);
      } else {
        const auto& fill = std::get<Fill>(operations[index]);
        running.memory.fill(fill);
        if (running.shadows) running.shadows->fill(data_at(fill.to), fill.bytes, 0);
      }
      if (accesses.empty()) continue;
      accesses[index].add(operations[index]);
      for (size_t earlier : submissions[index].unordered)
        accesses[index].check_against(accesses.at(earlier), submissions[index].what, submissions[earlier].what,
                                      workload.buffers);
    } catch (FaultError& error) {
      error.fault.operation = index;
      throw;
    }
  }
  result.seconds = watch.seconds();
  result.inexact = running.inexact_cause();
  result.buffers = running.memory.results();
  return result;
}

uint64_t memory_needed(const InputSpace& space, int64_t n, bool checks) {
  // The buffer, what it held, and the result.
  constexpr double copies = 3;
  Variables variables = variables_at(space, n);
  double needed = 0;
  for (const Argument& argument : space.arguments) {
    double granule = std::clamp<double>(static_cast<double>(argument.element.size), 1, 4);
    double records = checks && argument.is_written ? (sizeof(Taint) + sizeof(History)) / granule : 0;
    needed += static_cast<double>(bytes_of(argument, variables)) * (copies + records);
  }
  return static_cast<uint64_t>(std::min(needed, 1e19));
}

RunningLaunch::RunningLaunch(RunningSide& side, const Launch& started)
    : run(side),
      launch(started),
      program(*side.programs.at(started.kernel)),
      first_origin(side.origins.first_of(program)),
      observer(side.observer) {
  check_launch(program, launch);
  side.memory.start_launch(launch, program);
  evaluators.reserve(program.steps.size());
  for (const auto& step : program.steps)
    evaluators.push_back(step.kind == Step::Kind::compute ? evaluator_for(step.primitive) : term::Evaluator{});
  if (!side.shadows && side.options.noise == 0)
    stretches.emplace(
        program, [&](const term::Primitive& primitive) { return side.options.checks && may_start_taint(primitive); });
}

Interpreter::Interpreter(const RunLimits& run_limits, std::stop_token stop)

    : info_{.name = "the interpreter", .memory_bytes = usable_memory() / memory_for_a_byte}, stop_(std::move(stop)) {
  limits = run_limits;
}

bool Interpreter::can_run_both(const Workload& workload) const {
  return core_count() > 1 && total_bytes(workload) <= info_.memory_bytes / 4;
}

OrFault<RunResult> Interpreter::run(const Workload& workload, size_t side, const RunOptions& options) {
  check_invariants(workload);
  return or_fault([&] {
    if (const auto& fault = workload.sides[side].host.fault) throw FaultError(*fault);
    Programs programs;
    for (const Launch* launch : workload.sides[side].launches()) {
      std::scoped_lock lock(mutex_);
      auto& program = programs_[launch->kernel];
      if (!program) program = program_of(*launch->kernel);
      if (!program) throw FaultError({Fault::Kind::unsupported, "there is no PTX of it"});
      programs[launch->kernel] = program;
    }
    RunningSide running{programs, options, limits, stop_, {workload, workload.sides[side], programs, options}};
    return run_operations(running, workload, workload.sides[side]);
  });
}

OrFault<ExactRun> run_exactly(const Workload& workload, size_t side, const Programs& programs,
                              const ShadowOptions& options, const RunLimits& limits, const std::stop_token& stop) {
  check_invariants(workload);
  return or_fault([&] {
    if (const auto& fault = workload.sides.at(side).host.fault) throw FaultError(*fault);
    ExactRun exact;
    ExactShadows shadows(options, workload.sides.at(side), programs, exact);
    RunOptions plain{.checks = false};
    RunningSide running{programs, plain, limits, stop, {workload, workload.sides.at(side), programs, plain}, &shadows};
    exact.run = run_operations(running, workload, workload.sides[side]);
    exact.outputs.resize(workload.buffers.size());
    for (size_t index = 0; index < exact.outputs.size(); ++index)
      if (const Region& region = running.memory.buffer(index); region.buffer)
        exact.outputs[index] = shadows.outputs_in(region);
    return exact;
  });
}

std::string run_in_place(const Workload& workload, std::vector<Resident>& residents, bool checks,
                         const RunLimits& limits, const std::stop_token& stop, AccessSet* accesses) {
  const Side& side = workload.sides.at(0);
  const auto& launch = std::get<Launch>(side.operations.at(0));
  PTXLAB_ASSERT(launch.pointers.empty() && launch.kernel->program && residents.size() == workload.buffers.size());
  Programs programs = {{launch.kernel, launch.kernel->program}};
  RunOptions options{.checks = checks};
  RunningSide running{programs, options, limits, stop, {workload, side, programs, options, &residents}};
  std::string printed = run_launch(running, launch, checks ? accesses : nullptr);
  running.memory.update_residents(*launch.kernel->program);
  return printed;
}

OrFault<TimingResult> Interpreter::time(const Workload& /*workload*/, const TimingRequest& /*request*/) {
  return {.fault = Fault{Fault::Kind::unsupported, "only a GPU can time a kernel"}};
}

}  // namespace ptxlab::cpu
