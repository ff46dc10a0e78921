// Times two kernels in rounds. A round takes two samples of each, in the order ABBA or BAAB, so that drift cancels.
//
// By default a sample is one replay of a CUDA graph that holds a batch of launches, which keeps the host's launch rate
// out of the figure. Each instantiated graph carries a small bias of its own that repeating it does not average out, so
// both graphs are built anew every round, in random order, and the round is the unit that the statistics count.
//
// A kernel that updates a buffer in place would see other data at each launch. Each launch of a batch therefore gets a
// copy of its own, and all copies are restored, untimed, before each sample.
#include "base/bytes.hpp"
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

// The launches of one batch: one for each copy of the data.
using Batch = std::vector<BoundLaunch>;

class Timer {
 public:
  Timer(Context& context, const TimingRequest& request) : context_(context), request_(request), random_(request.seed) {
    context.pool().take_all_back();
    for (const auto& buffer : request.workload.buffers) {
      originals_.push_back(buffer.is_variable || buffer.size == 0 ? 0 : allocate(buffer.size));
      if (originals_.back() != 0) context.fill(originals_.back(), buffer.size, buffer.pattern);
    }
    for (const auto& launch : request.workload.launches) context.set_variables(request.workload, launch);
    if (request.method == TimingMethod::cold) flush_ = allocate(2 * context.info().l2_bytes);
  }

  TimingResult run() {
    make_copies(1);
    batch_size_ = request_.batch != 0 ? request_.batch : choose_batch_size();
    if (request_.method == TimingMethod::graph) make_copies(batch_size_);
    TimingResult result{.batch = batch_size_};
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
  CUdeviceptr allocate(uint64_t size) {
    size = round_up(size, allocation_alignment);
    return context_.pool().take(size).end() - size;
  }

  uint64_t stride_of(size_t buffer) const {
    return round_up(request_.workload.buffers[buffer].size, allocation_alignment);
  }

  void make_copies(size_t count) {
    if (count <= copy_count_) return;
    copy_count_ = count;
    for (size_t buffer = 0; buffer < originals_.size(); ++buffer)
      if (request_.workload.buffers[buffer].is_updated && originals_[buffer] != 0)
        copies_[buffer] = allocate(count * stride_of(buffer));
  }

  Batch bind(size_t side) {
    Batch batch;
    for (size_t copy = 0; copy < (copies_.empty() ? 1 : copy_count_); ++copy) {
      auto addresses = originals_;
      for (auto [buffer, first] : copies_) addresses[buffer] = first + copy * stride_of(buffer);
      batch.push_back(context_.bind(request_.workload.launches.at(side), addresses));
    }
    return batch;
  }

  void restore() {
    for (auto [buffer, first] : copies_) {
      uint64_t stride = stride_of(buffer);
      uint64_t total = stride * copy_count_;
      CUDA_CHECKED(cuMemcpyDtoDAsync, first, originals_[buffer], stride, context_.stream());
      for (uint64_t done = stride; done < total; done *= 2)
        CUDA_CHECKED(cuMemcpyDtoDAsync, first + done, first, std::min(done, total - done), context_.stream());
    }
  }

  void enqueue(Batch& batch, size_t count) const {
    for (size_t i = 0; i < count; ++i) context_.enqueue(batch[i % batch.size()]);
  }

  size_t choose_batch_size() {
    if (request_.method == TimingMethod::cold) return 1;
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
    if (request_.method == TimingMethod::loop)
      return slower < 20e-6 ? largest_loop : std::max<size_t>(1, static_cast<size_t>(loop_seconds / slower));
    size_t size = std::clamp<size_t>(static_cast<size_t>(graph_seconds / slower), 1, largest_graph);
    uint64_t copied = 1;
    for (auto [buffer, first] : copies_) copied += stride_of(buffer);
    // The copies should fit the L2 cache if one of them does, or the kernel would be timed on cold data.
    uint64_t fitting = context_.info().l2_bytes / 4 / copied;
    return fitting == 0 ? std::min<size_t>(size, 4) : std::min<size_t>(size, fitting);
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

  // What the same method reads for a kernel that does nothing on the baseline's grid, and for one that only moves data.
  void time_references(TimingResult& result) {
    copies_.clear();
    context_.pool().take_all_back();
    if (flush_ != 0) flush_ = allocate(2 * context_.info().l2_bytes);
    constexpr int64_t threads = 256;
    uint64_t count = std::max<uint64_t>(request_.copy_bytes / 32, 1);
    BoundLaunch copy{
        context_.helper("copy"),
        {.grid = {static_cast<int64_t>(round_up(count, threads)) / threads, 1, 1}, .block = {threads, 1, 1}}};
    for (uint64_t parameter : {uint64_t{allocate(16 * count)}, uint64_t{allocate(16 * count)}, count})
      append_raw(copy.launch.parameters, parameter);
    const auto& baseline = request_.workload.launches[0];
    std::array<Batch, 2> batches = {Batch{{context_.helper("empty"), {.grid = baseline.grid, .block = baseline.block}}},
                                    Batch{copy}};
    std::array<std::vector<double>, 2> seconds;
    for (int repeat = 0; repeat < (request_.method == TimingMethod::graph ? 1 : 2); ++repeat) {
      auto times = round(batches);
      for (size_t side : {0, 1}) seconds.at(side).push_back(times.at(side));
    }
    result.empty_seconds = std::ranges::min(seconds[0]);
    result.copy_seconds = std::ranges::min(seconds[1]);
  }

  Context& context_;
  const TimingRequest& request_;
  Random random_;
  std::vector<CUdeviceptr> originals_;    // by buffer
  std::map<size_t, CUdeviceptr> copies_;  // of the buffers that are updated in place
  size_t copy_count_ = 0;
  size_t batch_size_ = 1;
  CUdeviceptr flush_ = 0;
};

}  // namespace

TimingResult time_pair(Context& context, const TimingRequest& request) { return Timer(context, request).run(); }

}  // namespace ptxlab::gpu
