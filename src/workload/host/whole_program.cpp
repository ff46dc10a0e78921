// A whole program's calls are carried out as they come, on memory that is kept here. Pinned and managed memory is
// mapped into the program too.
#include "workload/host/whole_program.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/in_place.hpp"
#include "workload/host/recorder.hpp"

namespace ptxlab::host {
namespace {

using cpu::AccessSet;
using cpu::ByteRange;

class LiveMemory : public Target {
 public:
  LiveMemory(const Program& program, const ProgramOptions& options, const toolchain::Toolchain& tools)
      : options_(options),
        stop_(tools.stop()),
        runtime_(program, *this, {options.card, true, options.arguments, HUGE_VAL, stop_}) {
    if (options.recording) recorder_.emplace(program, tools, *options.recording, options.selection);
  }

  ProgramOutcome run() {
    ProgramOutcome outcome;
    try {
      runtime_.serve();
      outcome.status = runtime_.wait();
      outcome.fault = runtime_.unseen_failure();
    } catch (const FaultError& error) {
      outcome.fault = error.fault;
    } catch (const std::bad_alloc&) {
      outcome.fault = {Fault::Kind::out_of_memory, "the interpreter ran out of memory; --no-checks needs less"};
    }
    outcome.failed_assertion = runtime_.failed_assertion();
    outcome.output = runtime_.output();
    outcome.launches = launches_;
    return outcome;
  }

  std::string allocate(size_t number, const Allocation& allocation) override {
    Descriptor file(allocation.is_shared ? ::memfd_create("shared", MFD_CLOEXEC) : -1);
    if (allocation.is_shared && ::ftruncate(file.get(), static_cast<off_t>(allocation.size)) != 0)
      throw std::bad_alloc();
    void* data = ::mmap(nullptr, allocation.size, PROT_READ | PROT_WRITE,
                        allocation.is_shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, file.get(), 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    mappings_[number] = {data, [size = allocation.size](void* mapped) { ::munmap(mapped, size); }};
    residents_.resize(std::max(residents_.size(), number + 1));
    workload_.buffers.resize(residents_.size());
    residents_[number] = {allocation.address, static_cast<char*>(data)};
    workload_.buffers[number] = {.name = allocation.name,
                                 .size = allocation.size,
                                 .element = untyped_layout(),
                                 .is_variable = allocation.module != nullptr};
    std::ranges::copy(allocation.initial, residents_[number].data);
    if (allocation.module) workload_.sides[0].variables.push_back({number, allocation.module, allocation.symbol});
    // What the host writes through a mapping is not seen.
    if (options_.runs_checks && !allocation.module && !allocation.is_shared)
      residents_[number].unwritten.add(ByteRange(0, allocation.size));
    idle_launches_.clear();
    shared_file_ = std::move(file);
    return allocation.is_shared ? sformat("/proc/{}/fd/{}", ::getpid(), shared_file_.get()) : "";
  }

  void release(size_t number) override {
    mappings_.erase(number);
    residents_[number] = {residents_[number].address};
    workload_.buffers[number].size = 0;
    workload_.buffers[number].is_freed = true;
    idle_launches_.clear();
  }

  std::string perform(Operation operation, Submission submission) override {
    Effect effect;
    if (auto* launch = std::get_if<Launch>(&operation)) {
      if (options_.progress) options_.progress(sformat("launch {}: {}", launches_ + 1, submission.what));
      effect = run_launch(*launch);
    } else if (const auto* fill = std::get_if<Fill>(&operation)) {
      std::memset(written(fill->to, fill->bytes), fill->value, fill->bytes);
    } else {
      copy(std::get<Copy>(operation));
    }
    effect.accesses.add(operation);
    check_streams(std::move(effect.accesses), std::move(submission));
    return effect.printed;
  }

  void upload(const Address& to, std::string bytes, Submission submission) override {
    std::ranges::copy(bytes, written(to, bytes.size()));
    check_transfer(to, bytes.size(), AccessSet::Use::write, std::move(submission));
  }

  std::string download(const Address& from, uint64_t bytes, Submission submission) override {
    check_transfer(from, bytes, AccessSet::Use::read, std::move(submission));
    return {data_at(from), bytes};
  }

 private:
  struct Effect {
    std::string printed;
    AccessSet accesses;
  };

  char* data_at(const Address& address) { return residents_[address.buffer].data + address.offset; }
  std::string_view content_of(size_t number) const { return {residents_[number].data, workload_.buffers[number].size}; }

  char* written(const Address& start, uint64_t bytes) {
    residents_[start.buffer].unwritten.subtract(ByteRange(start.offset, start.offset + bytes));
    return data_at(start);
  }

  // What was unwritten stays so in its copy.
  void copy(const Copy& copy) {
    cpu::ByteRanges unwritten =
        residents_[copy.from.buffer].unwritten & ByteRange(copy.from.offset, copy.from.offset + copy.bytes);
    std::memcpy(written(copy.to, copy.bytes), data_at(copy.from), copy.bytes);
    const Allocation& target = runtime_.allocation(copy.to.buffer);
    if (target.is_shared || target.module) return;
    auto shift = static_cast<uint64_t>(copy.to.offset - copy.from.offset);
    for (const ByteRange& range : unwritten)
      residents_[copy.to.buffer].unwritten.add(ByteRange(range.lower() + shift, range.upper() + shift));
  }

  void check_transfer(const Address& start, uint64_t bytes, AccessSet::Use use, Submission submission) {
    AccessSet accesses;
    accesses.add(start, bytes, use);
    check_streams(std::move(accesses), std::move(submission));
  }

  void check_streams(AccessSet accesses, Submission submission) {
    if (!options_.runs_checks) return;
    for (size_t earlier : submission.unordered)
      if (auto other = unfinished_.find(earlier); other != unfinished_.end())
        accesses.check_against(other->second.first, submission.what, other->second.second, workload_.buffers);
    unfinished_[submitted_++] = {std::move(accesses), std::move(submission.what)};
    unfinished_.erase(unfinished_.begin(), unfinished_.lower_bound(runtime_.order().first_unfinished()));
  }

  Digest digest_of_memory(const Digest& launch) const {
    Hasher all = Hasher().add(launch);
    for (const auto& [number, mapping] : mappings_)
      all.add(content_of(number)).add(residents_[number].unwritten.size());
    return all.digest();
  }

  // Programs time a kernel by launching it hundreds of times. A launch that left memory as it found it will do so
  // again, and is not run twice on the same memory.
  Effect run_launch(const Launch& launch) {
    constexpr double bytes_hashed_a_second = 2e9;
    ++launches_;
    runtime_.variables_used_by(launch.kernel);
    if (recorder_) recorder_->record(launch, runtime_, [&](size_t number) { return content_of(number); });
    bool has_streams = runtime_.order().stream_count() > 1;
    Hasher key =
        Hasher().add(reinterpret_cast<uintptr_t>(launch.kernel.get())).add(launch.parameters).add(has_streams ? 1 : 0);
    for (int64_t extent :
         {launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0], launch.block[1], launch.block[2],
          launch.cluster[0], launch.cluster[1], launch.cluster[2], launch.shared_bytes, int64_t{launch.is_cooperative}})
      key.add(extent);
    double bytes = 0;
    for (const auto& [number, mapping] : mappings_) bytes += static_cast<double>(workload_.buffers[number].size);
    double& seconds = seconds_taken_[key.digest()];
    std::optional<Digest> before;
    if (seconds > bytes / bytes_hashed_a_second) before = digest_of_memory(key.digest());
    if (before && idle_launches_.contains(*before)) return idle_launches_[*before];

    Stopwatch watch;
    Effect effect;
    workload_.sides[0].operations = {launch};
    effect.printed = run_in_place(workload_, residents_, options_.runs_checks, options_.limits, stop_,
                                  has_streams ? &effect.accesses : nullptr);
    seconds = watch.seconds();
    if (before && before == digest_of_memory(key.digest())) idle_launches_[*before] = effect;
    return effect;
  }

  const ProgramOptions& options_;
  std::stop_token stop_;
  Workload workload_{.sides = {{}}};
  std::vector<cpu::Resident> residents_;
  std::map<size_t, std::shared_ptr<void>> mappings_;
  Descriptor shared_file_;  // of the latest allocation, which the program opens at once
  std::optional<Recorder> recorder_;
  int64_t launches_ = 0;
  size_t submitted_ = 0;
  std::map<size_t, std::pair<AccessSet, std::string>> unfinished_;  // by operation, with its description
  std::map<Digest, double> seconds_taken_;
  std::map<Digest, Effect> idle_launches_;
  Runtime runtime_;
};

}  // namespace

ProgramOutcome run_program(const Program& program, const ProgramOptions& options, const toolchain::Toolchain& tools) {
  return LiveMemory(program, options, tools).run();
}

}  // namespace ptxlab::host
