// Finds the memory that a recorded launch needs.
//
// A framework takes memory from the driver in large segments and puts many tensors into each, so the driver cannot say
// where one ends. ptxlab guesses, and lets the GPU judge. It cuts the memory at each pointer among the parameters, lays
// each part between unmapped pages, and runs the launch. If that faults, the parts were too small or belong together,
// and it tries larger ones, and at last the allocations whole. Parts that stand are what a kernel's author calls its
// buffers, so they can be given types, names and other values.
#include "base/error.hpp"
#include "base/statistics.hpp"
#include "workload/addresses.hpp"
#include "workload/capture/capture.hpp"
#include "workload/capture/snapshot.hpp"

namespace ptxlab::capture {
namespace {

// Of one of the launch's regions.
struct Part {
  size_t region = 0;
  uint64_t offset = 0;
  uint64_t size = 0;

  bool operator==(const Part&) const = default;
};
using Parts = std::vector<Part>;

// A launch with some parts of its memory.
struct Attempt {
  load::RecordedLaunch launch;
  Workload workload;
  Strings outcomes;  // by buffer; empty for one that did not change
};

class Trimmer {
 public:
  Trimmer(const load::Kernel& kernel, const load::RecordedLaunch& launch)
      : recording_(*kernel.module->recording),
        launch_(launch),
        kernel_(device_kernel(kernel)),
        parameters_(recording_.content(launch.parameters)) {
    AddressMap map;
    for (size_t index = 0; index < launch.memory.size(); ++index) {
      whole_.push_back({index, 0, recording_.size_of(launch.memory[index].content)});
      if (launch.memory[index].symbol.empty()) map.add(index, launch.memory[index].address, whole_.back().size);
    }
    // As cudaMalloc aligns them.
    constexpr int64_t alignment = 256;
    for (const auto& [position, target] : map.pointers_in(parameters_))
      if (std::cmp_less(target.offset, whole_[target.buffer].size))
        starts_[target.buffer].insert(std::max<int64_t>(target.offset, 0) / alignment * alignment);
  }

  Attempt untried() const { return attempt_with(whole_); }

  Attempt smallest_that_runs(Device& gpu) const {
    uint64_t guess = round_up(std::max<uint64_t>(longest_write(), 1), load::piece_bytes);
    std::vector<Parts> ladder = {cut_to(guess), cut_to(8 * guess), cut_to(UINT64_MAX), whole_};
    ladder.erase(std::ranges::unique(ladder).begin(), ladder.end());
    std::optional<Attempt> best;
    for (const Parts& parts : ladder) {
      // More memory does not mend other results, but keeping an allocation in one piece may.
      if (best && parts != whole_) continue;
      Attempt attempt = attempt_with(parts);
      run(attempt, gpu);
      if (attempt.launch.replay == load::Replay::same || attempt.launch.replay == load::Replay::unchecked)
        return attempt;
      if (!best && (attempt.launch.replay == load::Replay::differs || parts == whole_)) best = std::move(attempt);
    }
    return std::move(*best);
  }

 private:
  Parts cut_to(uint64_t most_bytes) const {
    // Pools take whole pages from the driver. An allocation of any other size is an array of its own.
    constexpr uint64_t page_bytes = 2 << 20;
    Parts parts;
    for (const Part& region : whole_) {
      auto starts = starts_.find(region.region);
      if (!launch_.memory[region.region].symbol.empty()) parts.push_back(region);
      if (starts == starts_.end()) continue;
      if (region.size % page_bytes != 0 && !launch_.memory[region.region].is_part && starts->second.size() == 1) {
        parts.push_back(region);
        continue;
      }
      for (auto start = starts->second.begin(); start != starts->second.end(); ++start) {
        uint64_t end = std::next(start) == starts->second.end() ? region.size : *std::next(start);
        parts.push_back({region.region, *start, std::min(end - *start, most_bytes)});
      }
    }
    return parts;
  }

  // From a pointer to the end of the last piece that changed after it.
  uint64_t longest_write() const {
    uint64_t longest = 0;
    for (const Part& part : cut_to(UINT64_MAX)) {
      const load::RecordedMemory& memory = launch_.memory[part.region];
      for (uint64_t end = part.offset + part.size; !memory.outcome.empty() && end > part.offset + longest;) {
        size_t piece = (end - 1) / load::piece_bytes;
        uint64_t start = std::max(part.offset, piece * load::piece_bytes);
        if (memory.content[piece] != memory.outcome[piece]) {
          std::string before = recording_.content(memory.content, start, end - start);
          std::string after = recording_.content(memory.outcome, start, end - start);
          auto changed = before.rend() - std::mismatch(before.rbegin(), before.rend(), after.rbegin()).first;
          if (changed > 0) longest = std::max(longest, start + changed - part.offset);
        }
        end = start;
      }
    }
    return longest;
  }

  Attempt attempt_with(const Parts& parts) const {
    Attempt attempt{launch_};
    attempt.launch.memory.clear();
    Strings contents;
    for (const auto& [region, offset, size] : parts) {
      load::RecordedMemory& memory = attempt.launch.memory.emplace_back(launch_.memory[region]);
      contents.push_back(recording_.content(memory.content, offset, size));
      std::string outcome = memory.outcome.empty() ? "" : recording_.content(memory.outcome, offset, size);
      attempt.outcomes.push_back(outcome == contents.back() ? "" : std::move(outcome));
      if (memory.symbol.empty()) memory.name = sformat("buffer {}", contents.size());
      memory.address += offset;
      memory.is_part |= size != whole_[region].size;
    }
    attempt.workload = workload_of(kernel_, attempt.launch, parameters_, std::move(contents));
    return attempt;
  }

  static void run(Attempt& attempt, Device& gpu) {
    load::RecordedLaunch& launch = attempt.launch;
    launch.replay = launch.has_outcome ? load::Replay::same : load::Replay::unchecked;
    for (Guard guard : {Guard::after, Guard::before}) {
      bool compares = guard == Guard::after && launch.has_outcome;
      auto outcome = gpu.run(attempt.workload, 0, {.wants_contents = compares, .guard = guard});
      if (outcome.fault) {
        launch.replay = load::Replay::fails;
        launch.failure = outcome.fault->kind == Fault::Kind::overrun
                             ? sformat("it {} {}", outcome.fault->message, outcome.fault->buffer)
                             : outcome.fault->message;
        return;
      }
      Replayed replayed(attempt.workload, outcome.value, addresses_of(launch));
      for (size_t index = 0; compares && index < attempt.outcomes.size(); ++index)
        if (replayed.first_difference(index, attempt.outcomes[index])) launch.replay = load::Replay::differs;
    }
  }

  const load::Recording& recording_;
  const load::RecordedLaunch& launch_;
  KernelRef kernel_;
  std::string parameters_;
  Parts whole_;
  std::map<size_t, std::set<uint64_t>> starts_;  // by region: where the parameters point
};

double seconds_of(Attempt& attempt, Device& gpu) {
  Workload& workload = attempt.workload;
  for (size_t index = 0; index < workload.buffers.size() && attempt.launch.has_outcome; ++index)
    if (attempt.outcomes[index].empty()) workload.buffers[index].role = Buffer::Role::input;
  workload.sides.push_back(workload.sides[0]);
  auto timed = gpu.time(workload, {.rounds = 3, .fewest_rounds = 1, .time_limit = 0.02});
  return timed.fault ? 0 : stats::median(timed.value.baseline);
}

}  // namespace

std::vector<load::RecordedLaunch> check_and_trim(const std::string& path, const Options& options) {
  auto modules = load::load_recording(path);
  const load::Recording& recording = *modules.at(0)->recording;
  load::RecordingWriter writer(path);
  for (load::RecordedModule module : recording.modules()) {
    for (load::StoredContent* stored : {&module.cubin, &module.ptx, &module.ptx_with_library_calls, &module.debug_info})
      *stored = writer.store(recording.content(*stored));
    writer.add(module);
  }
  std::vector<load::RecordedLaunch> launches;
  for (const load::RecordedLaunch& launch : recording.launches()) {
    load::Kernel kernel = ProgramModule{modules.at(launch.module)}.kernel(launch.symbol);
    options.progress(
        sformat("replaying launch {} of {}, {}", launches.size() + 1, recording.launches().size(), kernel.name.bare));
    Trimmer trimmer(kernel, launch);
    Device* gpu = options.gpu_for(kernel.arch());
    Attempt attempt = gpu ? trimmer.smallest_that_runs(*gpu) : trimmer.untried();
    if (gpu && attempt.launch.replay != load::Replay::fails) attempt.launch.seconds = seconds_of(attempt, *gpu);
    attempt.launch.parameters = writer.store(recording.content(launch.parameters));
    for (size_t index = 0; index < attempt.outcomes.size(); ++index) {
      attempt.launch.memory[index].content = writer.store(attempt.workload.buffers[index].pattern);
      attempt.launch.memory[index].outcome = writer.store(attempt.outcomes[index]);
    }
    writer.add(launches.emplace_back(std::move(attempt.launch)));
  }
  writer.finish();
  return launches;
}

}  // namespace ptxlab::capture
