// CUDA graphs. A node is a call that waits to be made. Each branch of a graph runs on a stream of its own, so that a
// missing edge shows as a race.
#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "connection.hpp"

// NOLINTBEGIN(misc-use-internal-linkage): the toolkit declares these.
struct CUgraphNode_st {
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  ptxlab::runtime::Work work;
  std::vector<cudaGraphNode_t> dependencies;
  cudaGraph_t child = nullptr;  // of which each instance has an instance of its own
};

// Nodes are never freed, since an instance goes on naming them.
struct CUgraph_st {
  std::vector<cudaGraphNode_t> nodes;
};

struct CUgraphExec_st {
  struct Step {
    cudaGraphNode_t node = nullptr;
    ptxlab::runtime::Work work;
    size_t branch = 0;
    std::vector<size_t> waits_for;  // steps of other branches
    cudaEvent_t done = nullptr;
  };
  std::vector<Step> steps;             // in an order in which they may run
  std::vector<cudaStream_t> branches;  // the first stands for the stream that it is launched on
  cudaEvent_t boundary = nullptr;
};
// NOLINTEND(misc-use-internal-linkage)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit declares these calls.
namespace ptxlab::runtime {
namespace {

using Nodes = std::vector<cudaGraphNode_t>;

// What the next work on a stream will follow, or what an event stands for.
struct Frontier {
  cudaGraph_t graph = nullptr;
  Nodes nodes;
};
struct Capture {
  uint64_t origin = 0;  // the stream
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
};
using Captures = std::map<cudaGraph_t, Capture>;
using StreamFrontiers = std::map<uint64_t, Frontier>;
using EventFrontiers = std::map<cudaEvent_t, Frontier>;

thread_local bool is_running_graph = false;

Frontier* frontier_of(cudaStream_t stream) {
  auto& known = lasting<StreamFrontiers>();
  auto found = known.empty() ? known.end() : known.find(stream_number(stream));
  return found == known.end() ? nullptr : &found->second;
}

cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies, size_t count,
                     cudaGraphNodeType type, Work work) {
  if (!work) return finish_with(cudaErrorInvalidValue);
  graph->nodes.push_back(*node =
                             new CUgraphNode_st{type, std::move(work), {dependencies, dependencies + count}, nullptr});
  return finish_with();
}

cudaError_t no_work(cudaStream_t /*stream*/) { return cudaSuccess; }

Work work_of(const cudaKernelNodeParams& node) {
  if (node.extra) stop_at("gives a graph's kernel its parameters through `extra`");
  return launch_later(node.func, node.gridDim, node.blockDim, node.sharedMemBytes, node.kernelParams);
}

cudaError_t run_graph(CUgraphExec_st& instance, cudaStream_t stream);

Work work_of(const CUgraphNode_st& node) {
  cudaGraphExec_t instance = nullptr;
  if (!node.child || cudaGraphInstantiateWithFlags(&instance, node.child, 0) != cudaSuccess) return node.work;
  return [own = std::shared_ptr<CUgraphExec_st>(instance)](cudaStream_t stream) { return run_graph(*own, stream); };
}

// False if the graph has a cycle.
bool put_in_order(const CUgraph_st& graph, std::vector<CUgraphExec_st::Step>& steps) {
  std::map<cudaGraphNode_t, size_t> places;
  std::vector<size_t> branch_ends;
  for (size_t placed = SIZE_MAX; placed != steps.size();) {
    placed = steps.size();
    for (cudaGraphNode_t node : graph.nodes) {
      auto is_placed = [&](cudaGraphNode_t other) { return places.count(other) != 0; };
      if (is_placed(node) || !std::all_of(node->dependencies.begin(), node->dependencies.end(), is_placed)) continue;
      CUgraphExec_st::Step step{node, work_of(*node), branch_ends.size(), {}, nullptr};
      for (cudaGraphNode_t earlier : node->dependencies) {
        size_t place = places[earlier];
        if (step.branch == branch_ends.size() && branch_ends[steps[place].branch] == place)
          step.branch = steps[place].branch;
        else
          step.waits_for.push_back(place);
      }
      branch_ends.resize(std::max(branch_ends.size(), step.branch + 1));
      branch_ends[step.branch] = places[node] = steps.size();
      steps.push_back(std::move(step));
    }
  }
  return steps.size() == graph.nodes.size();
}

cudaError_t run_graph(CUgraphExec_st& instance, cudaStream_t stream) {
  auto& branches = instance.branches;
  branches[0] = stream;
  // The launches of one instance run one after another, whatever their streams.
  cudaStreamWaitEvent(stream, instance.boundary);
  cudaEventRecord(instance.boundary, stream);
  for (size_t branch = 1; branch < branches.size(); ++branch) cudaStreamWaitEvent(branches[branch], instance.boundary);
  cudaError_t error = cudaSuccess;
  bool is_nested = std::exchange(is_running_graph, true);
  for (const auto& step : instance.steps) {
    for (size_t earlier : step.waits_for) cudaStreamWaitEvent(branches[step.branch], instance.steps[earlier].done);
    if (error == cudaSuccess) error = step.work(branches[step.branch]);
    if (branches.size() > 1) cudaEventRecord(step.done, branches[step.branch]);
  }
  is_running_graph = is_nested;
  // A GPU would have refused the node when it was added, and the program may have dealt with that.
  if (error != cudaSuccess && error != cudaErrorAssert) {
    ask(Call::error_was_seen);
    stop_at(std::string("launches a graph with a node that fails (") + cudaGetErrorString(error) + ")");
  }
  for (const auto& step : instance.steps)
    if (step.branch != 0) cudaStreamWaitEvent(stream, step.done);
  cudaEventRecord(instance.boundary, stream);
  return finish_with(error);
}

}  // namespace

bool is_in_graph() { return is_running_graph; }

void check_against_captures(Call call, uint64_t stream) {
  bool is_on_default_stream =
      stream == default_stream && (call == Call::launch || call == Call::copy || call == Call::upload ||
                                   call == Call::download || call == Call::fill || call == Call::finish_stream);
  for (const auto& [graph, capture] : lasting<Captures>()) {
    bool is_strict = capture.mode == cudaStreamCaptureModeGlobal ||
                     (capture.mode == cudaStreamCaptureModeThreadLocal && capture.thread == std::this_thread::get_id());
    if (call == Call::finish_all) stop_at("waits for the device or frees memory, and so spoils a stream capture");
    if (call == Call::allocate && is_strict) stop_at("allocates memory, and so spoils a stream capture");
    if (is_on_default_stream && is_blocking(capture.origin))
      stop_at("uses the default stream, and so spoils a stream capture");
  }
}

cudaError_t outside_captures(const std::function<cudaError_t()>& call) {
  auto lock = lock_tables();
  Captures open = std::exchange(lasting<Captures>(), {});
  cudaError_t error = call();
  lasting<Captures>() = std::move(open);
  return error;
}

bool is_captured(cudaEvent_t event) {
  auto lock = lock_tables();
  return lasting<EventFrontiers>().count(event) != 0;
}

bool is_capturing(cudaStream_t stream) {
  auto lock = lock_tables();
  return frontier_of(stream) != nullptr;
}

bool capture(cudaStream_t stream, cudaGraphNodeType type, const Work& work) {
  auto lock = lock_tables();
  Frontier* frontier = frontier_of(stream);
  if (!frontier) return false;
  cudaGraphNode_t node = nullptr;
  add_node(&node, frontier->graph, frontier->nodes.data(), frontier->nodes.size(), type, work);
  frontier->nodes = {node};
  return true;
}

bool capture_event(cudaStream_t stream, cudaEvent_t event) {
  auto lock = lock_tables();
  const Frontier* frontier = frontier_of(stream);
  lasting<EventFrontiers>().erase(event);
  if (frontier) lasting<EventFrontiers>()[event] = *frontier;
  return frontier != nullptr;
}

bool capture_wait(cudaStream_t stream, cudaEvent_t event) {
  auto lock = lock_tables();
  auto recorded = lasting<EventFrontiers>().find(event);
  if (recorded == lasting<EventFrontiers>().end()) return false;
  Frontier& frontier = lasting<StreamFrontiers>()[stream_number(stream)];
  frontier.graph = recorded->second.graph;
  frontier.nodes.insert(frontier.nodes.end(), recorded->second.nodes.begin(), recorded->second.nodes.end());
  return true;
}

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  *graph = new CUgraph_st;
  return finish_with();
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return finish_with();
}
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  cudaGraphCreate(clone, 0);
  std::map<cudaGraphNode_t, cudaGraphNode_t> twins;
  for (cudaGraphNode_t node : graph->nodes) (*clone)->nodes.push_back(twins[node] = new CUgraphNode_st(*node));
  for (cudaGraphNode_t node : (*clone)->nodes)
    for (cudaGraphNode_t& earlier : node->dependencies) earlier = twins[earlier];
  return finish_with();
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  *count = nodes ? std::min(*count, graph->nodes.size()) : graph->nodes.size();
  if (nodes) std::copy_n(graph->nodes.begin(), *count, nodes);
  return finish_with();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  auto lock = lock_tables();
  if (stream_number(stream) == default_stream) return finish_with(cudaErrorStreamCaptureUnsupported);
  if (is_capturing(stream)) return finish_with(cudaErrorIllegalState);
  cudaGraph_t& graph = lasting<StreamFrontiers>()[stream_number(stream)].graph = new CUgraph_st;
  lasting<Captures>()[graph] = {stream_number(stream), mode, std::this_thread::get_id()};
  return finish_with();
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  auto lock = lock_tables();
  if (!is_capturing(stream)) return finish_with(cudaErrorIllegalState);
  Nodes open = frontier_of(stream)->nodes;
  *graph = frontier_of(stream)->graph;
  if (lasting<Captures>().extract(*graph).mapped().origin != stream_number(stream))
    stop_at("ends a stream capture on another stream than it began on");
  auto forget = [&](auto& frontiers) {
    for (auto each = frontiers.begin(); each != frontiers.end();)
      each = each->second.graph == *graph ? frontiers.erase(each) : std::next(each);
  };
  forget(lasting<StreamFrontiers>());
  forget(lasting<EventFrontiers>());
  // Every stream that took part must have been joined to this one.
  std::set<cudaGraphNode_t> joined;
  while (!open.empty()) {
    cudaGraphNode_t node = open.back();
    open.pop_back();
    if (joined.insert(node).second) open.insert(open.end(), node->dependencies.begin(), node->dependencies.end());
  }
  if (joined.size() == (*graph)->nodes.size()) return finish_with();
  *graph = nullptr;
  return finish_with(cudaErrorStreamCaptureUnjoined);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return finish_with();
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                  size_t count) {
  return add_node(node, graph, after, count, cudaGraphNodeTypeEmpty, no_work);
}
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                                   const cudaKernelNodeParams* kernel) {
  return add_node(node, graph, after, count, cudaGraphNodeTypeKernel, work_of(*kernel));
}
cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                                 const cudaHostNodeParams* host) {
  return add_node(node, graph, after, count, cudaGraphNodeTypeHost,
                  [own = *host](cudaStream_t stream) { return cudaLaunchHostFunc(stream, own.fn, own.userData); });
}
cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     size_t count, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return add_node(node, graph, after, count, cudaGraphNodeTypeMemcpy,
                  [=](cudaStream_t stream) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}
cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                                   const cudaMemcpy3DParms* copy) {
  return add_node(node, graph, after, count, cudaGraphNodeTypeMemcpy,
                  [own = *copy](cudaStream_t stream) { return cudaMemcpy3DAsync(&own, stream); });
}
cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                                   const cudaMemsetParams* fill) {
  std::string row;
  for (size_t element = 0; element < fill->width; ++element)
    row.append(reinterpret_cast<const char*>(&fill->value), fill->elementSize);
  return add_node(node, graph, after, count, cudaGraphNodeTypeMemset, [own = *fill, row](cudaStream_t stream) {
    if (row.empty() || row.find_first_not_of(row[0]) == std::string::npos)
      return cudaMemset2DAsync(own.dst, own.pitch, static_cast<int>(own.value), row.size(), own.height, stream);
    for (size_t line = 0; line < own.height; ++line)
      cudaMemcpyAsync(static_cast<char*>(own.dst) + line * own.pitch, row.data(), row.size(), cudaMemcpyHostToDevice,
                      stream);
    return finish_with();
  });
}
cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     size_t count, cudaMemAllocNodeParams* wanted) {
  cudaError_t error = allocate_for_graph(&wanted->dptr, wanted->bytesize);
  return error != cudaSuccess ? error : add_node(node, graph, after, count, cudaGraphNodeTypeMemAlloc, no_work);
}
cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                    size_t count, void* /*pointer*/) {
  return add_node(node, graph, after, count, cudaGraphNodeTypeMemFree, no_work);
}
cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                       size_t count, cudaGraph_t child) {
  add_node(node, graph, after, count, cudaGraphNodeTypeGraph, no_work);
  return cudaGraphClone(&(*node)->child, child);
}
#if CUDART_VERSION >= 13000
cudaError_t cudaGraphAddDependencies(cudaGraph_t /*graph*/, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* /*kinds*/, size_t count) {
#else
cudaError_t cudaGraphAddDependencies(cudaGraph_t /*graph*/, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     size_t count) {
#endif
  for (size_t edge = 0; edge < count; ++edge) to[edge]->dependencies.push_back(from[edge]);
  return finish_with();
}
cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* kernel) {
  Work work = work_of(*kernel);
  if (work) node->work = work;
  return finish_with(work ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long /*flags*/) {
  auto instance = std::make_unique<CUgraphExec_st>();
  if (!graph || !put_in_order(*graph, instance->steps)) return finish_with(cudaErrorInvalidValue);
  instance->branches = {nullptr};
  cudaEventCreate(&instance->boundary);
  for (auto& step : instance->steps) {
    cudaEventCreate(&step.done);
    if (step.branch == instance->branches.size())
      cudaStreamCreateWithFlags(&instance->branches.emplace_back(), cudaStreamNonBlocking);
  }
  *made = instance.release();
  return finish_with();
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(made, graph, flags);
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  delete instance;
  return finish_with();
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  auto lock = lock_tables();
  if (!instance) return finish_with(cudaErrorInvalidValue);
  return is_capturing(stream) ? finish_with(cudaErrorStreamCaptureUnsupported) : run_graph(*instance, stream);
}
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* kernel) {
  Work work = work_of(*kernel);
  auto step = std::find_if(instance->steps.begin(), instance->steps.end(),
                           [&](const CUgraphExec_st::Step& each) { return each.node == node; });
  if (!work || step == instance->steps.end()) return finish_with(cudaErrorInvalidValue);
  step->work = work;
  return finish_with();
}
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* outcome) {
  std::vector<CUgraphExec_st::Step> steps;
  bool fits = put_in_order(*graph, steps) && std::equal(steps.begin(), steps.end(), instance->steps.begin(),
                                                        instance->steps.end(), [](const auto& a, const auto& b) {
                                                          return a.node->type == b.node->type && a.branch == b.branch &&
                                                                 a.waits_for == b.waits_for;
                                                        });
  for (size_t index = 0; fits && index < steps.size(); ++index) instance->steps[index].work = steps[index].work;
  if (outcome)
    *outcome = {fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged, nullptr, nullptr};
  return finish_with(fits ? cudaSuccess : cudaErrorGraphExecUpdateFailure);
}
}

}  // namespace ptxlab::runtime
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
