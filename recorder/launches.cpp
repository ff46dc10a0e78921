// Counts every launch, and stops the program at those that ptxlab wants.
#include <algorithm>
#include <set>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {
namespace {

using Shape = std::array<int64_t, 3>;

// An instantiated graph.
struct Graph {
  GraphSteps nodes;
  std::set<CUgraphNode> disabled;
  std::vector<uint32_t> tallies;
  bool is_known = false;  // to ptxlab, as it now is
  bool is_given_up = false;
};

struct Launches {
  // It is held while a launch is recorded, so that no other thread launches meanwhile.
  std::mutex mutex;
  std::map<std::tuple<uint64_t, Shape, Shape, Shape, int64_t>, std::vector<uint32_t>> tallies;
  uint64_t generation = 0;
  std::map<CUgraphExec, Graph> graphs;
  int captures = 0;  // of streams into graphs, now
};

Launches& launches() {
  static auto* const only = new Launches;
  return *only;
}

// From the start of a launch whose outcome is wanted to its end.
thread_local std::unique_lock<std::mutex> awaited;

CUresult wait_for_gpu() { return call_driver("cuCtxSynchronize"); }

// Nothing runs then. It will as part of the graph.
bool is_captured(CUstream stream, const Call& call) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (launches().captures > 0)
    RECORDER_DRIVER(cuStreamIsCapturing)(!stream && call.is_per_thread ? CU_STREAM_PER_THREAD : stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool is_wanted(const SharedMemory& shared, const std::vector<uint32_t>& tallies) {
  return launches().captures == 0 && std::ranges::any_of(tallies, [&](uint32_t number) {
           return shared.tallies.at(number).launches >= shared.tallies.at(number).ask_from;
         });
}

void count(SharedMemory& shared, const std::vector<uint32_t>& tallies) {
  for (uint32_t number : tallies) ++shared.tallies.at(number).launches;
}

int capability() {
  CUdevice device = 0;
  int major = 0;
  int minor = 0;
  call_driver("cuCtxGetDevice", &device);
  RECORDER_DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  RECORDER_DRIVER(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return 10 * major + minor;
}

Question announce(std::vector<Step> steps, bool is_graph) {
  Notice notice{.steps = std::move(steps), .is_graph = is_graph, .capability = capability()};
  // A wait would spoil a capture that is under way.
  notice.is_idle = launches().captures == 0 && wait_for_gpu() == CUDA_SUCCESS;
  if (notice.is_idle) notice.allocations = allocations_for(notice.steps);
  return tell(notice);
}

void after_launch(const Call& call) {
  if (!awaited) return;
  std::unique_lock lock = std::move(awaited);
  CUresult result = call.result == CUDA_SUCCESS ? wait_for_gpu() : call.result;
  const char* text = "an unknown error";
  RECORDER_DRIVER(cuGetErrorString)(result, &text);
  tell({.failure = result == CUDA_SUCCESS ? "" : text});
}

void before_launch(const Call& call, KernelStep step, CUstream stream, void** parameters, void** extra) {
  std::unique_lock lock(launches().mutex);
  SharedMemory* shared = connection();
  if (!shared || is_captured(stream, call)) return;
  if (std::exchange(launches().generation, code_generation()) != code_generation()) launches().tallies.clear();
  auto& tallies = launches().tallies[{step.function, step.grid, step.block, step.cluster, step.shared_bytes}];
  Question word;
  if (tallies.empty() || is_wanted(*shared, tallies)) {
    complete(step, parameters, extra);
    word = announce({std::move(step)}, false);
    tallies = word.tallies;
  }
  count(*shared, tallies);
  if (word.wants_outcome) awaited = std::move(lock);
}

KernelStep shape_of(CUfunction function, const auto& given) {
  return {.function = reinterpret_cast<uint64_t>(function),
          .grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
          .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
          .shared_bytes = given.sharedMemBytes};
}

void before_plain_launch(const Call& call) {
  const auto& given = call.as<cuLaunchKernel_params>();
  before_launch(call, shape_of(given.f, given), given.hStream, given.kernelParams, given.extra);
}

void before_cooperative_launch(const Call& call) {
  const auto& given = call.as<cuLaunchCooperativeKernel_params>();
  KernelStep step = shape_of(given.f, given);
  step.is_cooperative = true;
  before_launch(call, step, given.hStream, given.kernelParams, nullptr);
}

void before_launch_with_attributes(const Call& call) {
  const auto& given = call.as<cuLaunchKernelEx_params>();
  if (!given.config) return;
  KernelStep step = shape_of(given.f, *given.config);
  for (unsigned index = 0; index < given.config->numAttrs; ++index) {
    const auto& [id, padding, value] = given.config->attrs[index];
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && value.clusterDim.x != 0)
      step.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) step.is_cooperative = value.cooperative != 0;
  }
  before_launch(call, step, given.config->hStream, given.kernelParams, given.extra);
}

void before_graph_launch(const Call& call) {
  const auto& given = call.as<cuGraphLaunch_params>();
  std::unique_lock lock(launches().mutex);
  SharedMemory* shared = connection();
  if (!shared || is_captured(given.hStream, call)) return;
  Graph& graph = launches().graphs[given.hGraph];
  Question word;
  if (!graph.is_known || (!graph.is_given_up && is_wanted(*shared, graph.tallies))) {
    std::vector<Step> all;
    for (const auto& [node, steps] : graph.nodes)
      if (!graph.disabled.contains(node)) all.insert(all.end(), steps.begin(), steps.end());
    word = announce(std::move(all), true);
    graph.tallies = word.tallies;
    graph.is_known = true;
    graph.is_given_up = word.gives_up_graph;
  }
  count(*shared, graph.tallies);
  if (word.wants_outcome) awaited = std::move(lock);
}

// The graph itself may be destroyed before its instance is launched, so it is read now.
void set_graph(CUgraphExec instance, CUgraph graph) {
  GraphSteps nodes = steps_of(graph);
  std::scoped_lock lock(launches().mutex);
  Graph& known = launches().graphs[instance];
  // An instance that is updated goes on naming its nodes as the first graph did.
  for (size_t index = 0; index < std::min(nodes.size(), known.nodes.size()); ++index)
    nodes[index].first = known.nodes[index].first;
  known = {std::move(nodes), known.disabled};
}

void set_node(CUgraphExec instance, CUgraphNode node, Step step) {
  std::scoped_lock lock(launches().mutex);
  Graph& graph = launches().graphs[instance];
  graph.is_known = false;
  auto found = std::ranges::find(graph.nodes, node, &GraphSteps::value_type::first);
  if (found == graph.nodes.end()) {
    graph.nodes.insert(graph.nodes.begin(), {node, {OpaqueStep{"a node of a child graph that was changed"}}});
    return;
  }
  auto* now = std::get_if<KernelStep>(&step);
  if (const auto* before = found->second.empty() ? nullptr : std::get_if<KernelStep>(found->second.data());
      now && before) {
    now->cluster = before->cluster;
    now->is_cooperative = before->is_cooperative;
  }
  found->second = {std::move(step)};
}

void watch_graphs(Handlers& handlers) {
  // The parameters of each group start alike.
  for (const char* name :
       {"cuGraphInstantiate", "cuGraphInstantiate_v2", "cuGraphInstantiateWithFlags", "cuGraphInstantiateWithParams"})
    on_success<cuGraphInstantiateWithFlags_params>(handlers, name,
                                                   [](const auto& call) { set_graph(*call.phGraphExec, call.hGraph); });
  for (const char* name : {"cuGraphExecUpdate", "cuGraphExecUpdate_v2"})
    on_success<cuGraphExecUpdate_v2_params>(handlers, name,
                                            [](const auto& call) { set_graph(call.hGraphExec, call.hGraph); });
  for (const char* name :
       {"cuGraphExecKernelNodeSetParams", "cuGraphExecMemcpyNodeSetParams", "cuGraphExecMemsetNodeSetParams",
        "cuGraphExecChildGraphNodeSetParams", "cuGraphExecNodeSetParams"})
    on_success<cuGraphNodeSetEnabled_params>(handlers, name, [](const auto& call) {
      set_node(call.hGraphExec, call.hNode, OpaqueStep{"a node that was changed after instantiation"});
    });
  on_success<cuGraphExecKernelNodeSetParams_v2_params>(
      handlers, "cuGraphExecKernelNodeSetParams_v2",
      [](const auto& call) { set_node(call.hGraphExec, call.hNode, step_of(*call.nodeParams)); });
  on_success<cuGraphNodeSetEnabled_params>(handlers, "cuGraphNodeSetEnabled", [](const auto& call) {
    std::scoped_lock lock(launches().mutex);
    Graph& graph = launches().graphs[call.hGraphExec];
    graph.is_known = false;
    graph.disabled.erase(call.hNode);
    if (call.isEnabled == 0) graph.disabled.insert(call.hNode);
  });
  on_success<cuGraphExecDestroy_params>(handlers, "cuGraphExecDestroy", [](const auto& call) {
    std::scoped_lock lock(launches().mutex);
    launches().graphs.erase(call.hGraphExec);
  });
}

void watch_captures(Handlers& handlers) {
  for (const char* name : {"cuStreamBeginCapture", "cuStreamBeginCapture_v2", "cuStreamBeginCaptureToGraph"})
    handlers.emplace(name, [](const Call& call) {
      std::scoped_lock lock(launches().mutex);
      launches().captures += !call.has_returned ? 1 : call.result != CUDA_SUCCESS ? -1 : 0;
    });
  // A capture also ends when its end fails.
  handlers.emplace("cuStreamEndCapture", [](const Call& call) {
    std::scoped_lock lock(launches().mutex);
    if (call.has_returned && launches().captures > 0) --launches().captures;
  });
}

}  // namespace

void forget_launches() {
  std::scoped_lock lock(launches().mutex);
  launches().graphs.clear();
  launches().tallies.clear();
  launches().captures = 0;
}

void watch_launches(Handlers& handlers) {
  for (auto [name, before] : {std::pair{"cuLaunchKernel", &before_plain_launch},
                              {"cuLaunchCooperativeKernel", &before_cooperative_launch},
                              {"cuLaunchKernelEx", &before_launch_with_attributes},
                              {"cuGraphLaunch", &before_graph_launch}})
    handlers.emplace(name, [before = before](const Call& call) { (call.has_returned ? after_launch : before)(call); });
  watch_graphs(handlers);
  watch_captures(handlers);
}

}  // namespace ptxlab::recorder
