// How two sides are timed.
//
// The time of a launch drifts with the clock, the temperature and the state of the caches, by more than the changes
// that users ask about. So neither side is timed alone. A round takes two samples of each, in the order ABBA or BAAB,
// which cancels any steady drift, and yields one ratio. base/statistics.hpp turns the rounds into an interval.
//
// By default a sample is one replay of a CUDA graph that holds a batch of runs of the side, which keeps the host's
// launch rate out of the figure. Each instantiated graph has a small bias of its own that repeating it does not average
// out. Both graphs are therefore built anew every round, in random order. That makes the bias part of the noise between
// rounds, which is what the interval measures.
//
// Every timed run must start from the workload's contents, or a kernel that works in place would be timed on its own
// output. Restoring inside a sample would be timed too. Instead, each run of a batch gets its own copy of such a
// buffer, and all copies are restored before the sample starts. A module variable cannot be moved, nor can a buffer
// that another points to. If one of those changes, a batch is a single run.
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "base/statistics.hpp"
#include "engine/gpu/context.hpp"

namespace ptxlab::gpu {
namespace {

constexpr size_t largest_graph = 100;
constexpr size_t largest_loop = 10'000;
constexpr double graph_seconds = 500e-6;
constexpr double loop_seconds = 40e-3;
constexpr uint64_t allocation_alignment = 256;

struct Sample {
  Owned<CUevent> start;
  Owned<CUevent> stop;
};

// The runs of one batch: one for each copy of the data.
using Batch = std::vector<std::vector<BoundOperation>>;

class Timer {
 public:
  Timer(Context& context, const Workload& workload, const TimingRequest& request)
      : context_(context),
        workload_(workload),
        request_(request),
        random_(request.seed),
        next_slot_(workload.buffers.size()) {
    PTXLAB_ASSERT(workload.sides.size() == 2);
    context.held_buffers().clear();
    context.pool().give_all_back();
    place_buffers();
    if (request.method == TimingMethod::cold) flush_ = allocate(next_slot_++, 2 * context.info().l2_bytes);
    make_copies(1);
    find_changing_variables();
  }

  TimingResult run() {
    batch_size_ = request_.batch != 0 ? request_.batch : choose_batch_size();
    PTXLAB_ASSERT(unmovable_.empty() || batch_size_ == 1);
    make_copies(batch_size_);
    TimingResult result{.batch = batch_size_};
    if (!unmovable_.empty() && request_.method != TimingMethod::cold)
      result.warnings.push_back(
          sformat("{} had to be restored after every launch, so each time includes a few microseconds of overhead",
                  listed(unmovable_names_)));
    std::array<Batch, 2> batches = {bind(0), bind(1)};
    Stopwatch watch;
    while (result.baseline.size() < request_.rounds &&
           (result.baseline.size() < request_.fewest_rounds || watch.seconds() < request_.time_limit)) {
      auto seconds = round(batches);
      result.baseline.push_back(seconds[0]);
      result.candidate.push_back(seconds[1]);
    }
    if (request_.copy_bytes != 0) time_references(result);
    return result;
  }

 private:
  // At the end of its pages, where an overrun faults soonest.
  uint64_t allocate(size_t slot, uint64_t size) {
    size = round_up(size, allocation_alignment);
    return context_.pool().take(slot, size).end() - size;
  }

  uint64_t stride_of(size_t buffer) const { return round_up(workload_.buffers[buffer].size, allocation_alignment); }

  void place_buffers() {
    std::set<size_t> reached;
    for (const Side& side : workload_.sides)
      std::ranges::copy(buffers_reached(workload_, side), std::inserter(reached, reached.end()));
    std::vector<uint64_t> starts(workload_.buffers.size());
    for (size_t buffer : reached) starts[buffer] = allocate(buffer, workload_.buffers[buffer].size);
    std::set<size_t> pointed_to;
    for (const Buffer& buffer : workload_.buffers)
      for (const Pointer& pointer : buffer.pointers) pointed_to.insert(pointer.target.buffer);
    for (size_t index : reached) {
      const Buffer& buffer = workload_.buffers[index];
      context_.upload(buffer, starts[index], starts);
      if (buffer.role != Buffer::Role::both) continue;
      if (pointed_to.contains(index))
        restore_in_place(buffer.name, starts[index], context_.download(starts[index], buffer.size));
      else
        copies_[index] = 0;
    }
    for (size_t side : {0, 1}) context_.set_variables(workload_, workload_.sides[side], starts_.at(side) = starts);
  }

  void restore_in_place(const std::string& name, uint64_t address, const std::string& content) {
    uint64_t spare = allocate(next_slot_++, content.size());
    context_.fill(spare, content.size(), content);
    unmovable_.emplace_back(BoundCopy{address, spare, content.size()});
    add_once(unmovable_names_, name);
  }

  // A kernel can reach a variable in ways that its code does not show, so this looks at what one run does to them.
  void find_changing_variables() {
    std::map<uint64_t, std::pair<std::string, std::string>> unchanged;  // by address: the name and the content
    for (size_t side : {0, 1})
      for (const VariableBinding& variable : workload_.sides[side].variables) {
        uint64_t address = starts_.at(side)[variable.buffer];
        unchanged[address] = {workload_.buffers[variable.buffer].name,
                              context_.download(address, context_.initial_content(workload_, variable).size())};
      }
    for (size_t side = 0; side < 2 && !unchanged.empty(); ++side) {
      Batch batch = bind(side);
      restore();
      enqueue(batch, 1);
      std::erase_if(unchanged, [&](const auto& entry) {
        const auto& [name, content] = entry.second;
        bool has_changed = context_.download(entry.first, content.size()) != content;
        if (has_changed) restore_in_place(name, entry.first, content);
        return has_changed;
      });
    }
  }

  void make_copies(size_t count) {
    if (count <= copy_count_) return;
    copy_count_ = count;
    for (auto& [buffer, first] : copies_) first = allocate(next_slot_++, count * stride_of(buffer));
  }

  Batch bind(size_t side) {
    Batch batch(copies_.empty() ? 1 : copy_count_);
    auto starts = starts_.at(side);
    for (size_t copy = 0; copy < batch.size(); ++copy) {
      for (auto [buffer, first] : copies_) starts[buffer] = first + copy * stride_of(buffer);
      for (const Operation& operation : workload_.sides[side].operations)
        batch[copy].push_back(context_.bind(operation, starts));
    }
    return batch;
  }

  void restore() {
    for (BoundOperation& copy : unmovable_) context_.enqueue(copy);
    for (auto [buffer, first] : copies_) {
      uint64_t stride = stride_of(buffer);
      uint64_t total = stride * copy_count_;
      CUDA_CHECKED(cuMemcpyDtoDAsync, first, starts_[0][buffer], stride, context_.stream());
      for (uint64_t done = stride; done < total; done *= 2)
        CUDA_CHECKED(cuMemcpyDtoDAsync, first + done, first, std::min(done, total - done), context_.stream());
    }
  }

  void enqueue(Batch& batch, size_t count) const {
    PTXLAB_ASSERT(copies_.empty() || count <= batch.size());
    for (size_t run = 0; run < count; ++run)
      for (BoundOperation& operation : batch[run % batch.size()]) context_.enqueue(operation);
  }

  double seconds_of_slower_side() {
    double slower = 1e-6;
    for (size_t side : {0, 1}) {
      Batch batch = bind(side);
      double fastest = 1e9;
      for (int attempt = 0; attempt < 3 && (attempt == 0 || fastest < graph_seconds); ++attempt) {
        restore();
        Sample sample{context_.record_event()};
        enqueue(batch, 1);
        sample.stop = context_.record_event();
        context_.wait();
        fastest = std::min(fastest, Context::seconds_between(sample.start.get(), sample.stop.get()));
      }
      slower = std::max(slower, fastest);
    }
    return slower;
  }

  size_t choose_batch_size() {
    if (request_.method == TimingMethod::cold || !unmovable_.empty()) return 1;
    double slower = seconds_of_slower_side();
    size_t size = request_.method == TimingMethod::graph
                      ? std::clamp<size_t>(static_cast<size_t>(graph_seconds / slower), 1, largest_graph)
                  : slower < 20e-6 ? largest_loop
                                   : std::max<size_t>(1, static_cast<size_t>(loop_seconds / slower));
    uint64_t copied = 1;
    for (auto [buffer, first] : copies_) copied += stride_of(buffer);
    // The copies should fit the L2 cache if one of them does, or the kernel would be timed on cold data.
    uint64_t fitting = context_.info().l2_bytes / 4 / copied;
    return std::min<size_t>(size, fitting == 0 ? 4 : fitting);
  }

  Owned<CUgraphExec> build_graph(Batch& batch) const {
    CUDA_CHECKED(cuStreamBeginCapture, context_.stream(), CU_STREAM_CAPTURE_MODE_RELAXED);
    enqueue(batch, batch_size_);
    CUgraph captured = nullptr;
    CUDA_CHECKED(cuStreamEndCapture, context_.stream(), &captured);
    Owned<CUgraph> graph(captured);
    CUgraphExec instance = nullptr;
    CUDA_CHECKED(cuGraphInstantiateWithFlags, &instance, captured, 0);
    return Owned<CUgraphExec>(instance);
  }

  // The untimed work in front of a sample keeps the GPU busy while the host queues the timed part.
  Sample take_sample(Batch& batch, CUgraphExec graph) {
    if (graph) {
      restore();
      CUDA_CHECKED(cuGraphLaunch, graph, context_.stream());
    }
    restore();
    if (flush_ != 0) context_.fill(flush_, 2 * context_.info().l2_bytes, {'\0'});
    Sample sample{context_.record_event()};
    if (graph)
      CUDA_CHECKED(cuGraphLaunch, graph, context_.stream());
    else
      enqueue(batch, batch_size_);
    sample.stop = context_.record_event();
    return sample;
  }

  std::array<double, 2> round(std::array<Batch, 2>& batches) {
    std::array<Owned<CUgraphExec>, 2> graphs;
    size_t built_first = random_.below(2);
    if (request_.method == TimingMethod::graph)
      for (size_t side : {built_first, 1 - built_first}) graphs.at(side) = build_graph(batches.at(side));
    // A single cold launch is so coarse a sample that a round takes more of them.
    size_t repeats = request_.method == TimingMethod::cold ? 8 : 1;
    std::vector<std::pair<size_t, Sample>> samples;
    for (size_t repeat = 0; repeat < repeats; ++repeat) {
      size_t first = random_.below(2);
      for (size_t side : {first, 1 - first, 1 - first, first})
        samples.emplace_back(side, take_sample(batches.at(side), graphs.at(side).get()));
    }
    context_.wait();
    std::array<double, 2> seconds{};
    for (const auto& [side, sample] : samples)
      seconds.at(side) += Context::seconds_between(sample.start.get(), sample.stop.get()) /
                          static_cast<double>(2 * repeats * batch_size_);
    return seconds;
  }

  // What the same method reads for kernels that do nothing on the baseline's grids, and for one that only moves data.
  void time_references(TimingResult& result) {
    copies_.clear();
    unmovable_.clear();
    context_.pool().give_all_back();
    if (flush_ != 0) flush_ = allocate(next_slot_++, 2 * context_.info().l2_bytes);
    constexpr int64_t threads = 256;
    uint64_t count = std::max<uint64_t>(request_.copy_bytes / 32, 1);
    BoundLaunch copy{
        context_.helper("copy"), {static_cast<int64_t>(round_up(count, threads)) / threads, 1, 1}, {threads, 1, 1}};
    for (uint64_t parameter : {allocate(next_slot_++, 16 * count), allocate(next_slot_++, 16 * count), count})
      append_raw(copy.parameters, parameter);
    std::array<Batch, 2> batches = {Batch(1), Batch{{copy}}};
    for (const Launch* launch : workload_.sides[0].launches())
      batches[0][0].emplace_back(BoundLaunch{context_.helper("empty"), launch->grid, launch->block});
    std::array<std::vector<double>, 2> seconds;
    for (int repeat = 0; repeat < (request_.method == TimingMethod::graph ? 1 : 2); ++repeat) {
      auto times = round(batches);
      for (size_t side : {0, 1}) seconds.at(side).push_back(times.at(side));
    }
    result.empty_seconds = std::ranges::min(seconds[0]);
    result.copy_seconds = std::ranges::min(seconds[1]);
  }

  Context& context_;
  const Workload& workload_;
  const TimingRequest& request_;
  Random random_;
  size_t next_slot_;                             // of the pool, after those of the buffers
  std::array<std::vector<uint64_t>, 2> starts_;  // by side and buffer
  std::map<size_t, uint64_t> copies_;            // by buffer that changes in place: its first copy
  std::vector<BoundOperation> unmovable_;        // these restore what changes and can have no copies
  Strings unmovable_names_;
  size_t copy_count_ = 0;
  size_t batch_size_ = 1;
  CUdeviceptr flush_ = 0;
};

}  // namespace

TimingResult time_sides(Context& context, const Workload& workload, const TimingRequest& request) {
  return Timer(context, workload, request).run();
}

}  // namespace ptxlab::gpu
