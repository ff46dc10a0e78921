#include "engine/cpu/interpreter.hpp"

#include <atomic>
#include <mutex>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {
void check_launch(const semantics::Program& program, const Launch& launch) {
  constexpr int64_t most_shared_bytes = 227 << 10;
  auto refuse = [](const std::string& why) { throw Stopped({Fault::Kind::rejected, why}); };
  if (volume(launch.block) > program.most_threads || launch.block[2] > 64)
    refuse(sformat("a block of it holds at most {} threads, and 64 along z", program.most_threads));
  if (launch.grid[0] > INT32_MAX || std::max(launch.grid[1], launch.grid[2]) > 65535) refuse("the grid is too large");
  if (launch.shared_bytes > most_shared_bytes) refuse("no GPU has that much shared memory");
  if (launch.parameters.size() != program.objects[0].size)
    throw Stopped({Fault::Kind::unsupported, "its PTX and its machine code disagree on the parameters"});
}

std::vector<term::Evaluator> evaluators_for(const semantics::Program& program) {
  std::vector<term::Evaluator> evaluators;
  evaluators.reserve(program.steps.size());
  for (const auto& step : program.steps)
    evaluators.push_back(step.kind == Step::Kind::compute ? evaluator_for(step.primitive) : term::Evaluator{});
  return evaluators;
}

RunResult interpret(const semantics::Program& program, const RunRequest& request, const Limits& limits) {
  const Launch& launch = request.workload.launches.at(0);
  check_launch(program, launch);
  GlobalMemory memory(program, request);
  Launched launched{program, request, launch, limits, memory, evaluators_for(program)};

  int64_t blocks = request.only_block ? 1 : volume(launch.grid);
  auto workers = static_cast<int64_t>(request.checks || memory.is_lazy() ? 1 : core_count());
  // Blocks that wait for earlier ones must be handed out singly.
  int64_t batch = program.has_fences ? 1 : std::clamp<int64_t>(blocks / (8 * workers), 1, 64);
  std::atomic<int64_t> next = 0;
  std::mutex mutex;
  std::map<int64_t, std::string> printed;
  RunResult result;
  parallel_for(std::min(workers, blocks), [&](size_t) {
    Machine machine(launched);
    try {
      for (int64_t first = next.fetch_add(batch); first < blocks; first = next.fetch_add(batch)) {
        for (int64_t block = first; block < std::min(first + batch, blocks); ++block)
          machine.run_block(request.only_block.value_or(position_in(launch.grid, block)));
        std::scoped_lock lock(mutex);
        if (std::string text = machine.take_printed(); !text.empty()) printed[first] = std::move(text);
      }
    } catch (const Stopped&) {
      next = blocks;
      throw;
    }
    if (request.checks) machine.report_inexactness(result);
  });
  result.seconds = launched.watch.seconds();
  for (const auto& [block, text] : printed) result.printed += text;
  result.buffers = memory.results();
  return result;
}

}  // namespace ptxlab::cpu
