// Describes a launch, or the nodes of a graph, to ptxlab.
#include <algorithm>
#include <cstring>
#include <set>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr): the driver's keys are small numbers cast to pointers.
std::string packed_parameters(void** extra) {
  const char* bytes = nullptr;
  size_t size = 0;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) bytes = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<const size_t*>(extra[1]);
  }
  return bytes ? std::string(bytes, size) : "";
}
// NOLINTEND(performance-no-int-to-ptr)

Step kernel_node(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS given{};
  if (RECORDER_DRIVER(cuGraphKernelNodeGetParams)(node, &given) != CUDA_SUCCESS)
    return OpaqueStep{"a kernel that the driver does not describe"};
  KernelStep step = step_of(given);
  auto attribute = [&](CUkernelNodeAttrID which) {
    CUkernelNodeAttrValue value{};
    RECORDER_DRIVER(cuGraphKernelNodeGetAttribute)(node, which, &value);
    return value;
  };
  if (auto cluster = attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim; cluster.x != 0)
    step.cluster = {cluster.x, cluster.y, cluster.z};
  step.is_cooperative = attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0;
  return step;
}

std::vector<Step> copy_node(CUgraphNode node) {
  CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_HOST, .dstMemoryType = CU_MEMORYTYPE_HOST};
  if (RECORDER_DRIVER(cuGraphMemcpyNodeGetParams)(node, &copy) != CUDA_SUCCESS ||
      copy.srcMemoryType == CU_MEMORYTYPE_ARRAY || copy.dstMemoryType == CU_MEMORYTYPE_ARRAY || copy.Depth > 1)
    return {OpaqueStep{"a copy of an array or in three dimensions"}};
  auto start = [](CUmemorytype type, const void* host, CUdeviceptr device) -> uint64_t {
    return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uint64_t>(host) : device;
  };
  uint64_t from = start(copy.srcMemoryType, copy.srcHost, copy.srcDevice) + copy.srcXInBytes;
  uint64_t to = start(copy.dstMemoryType, copy.dstHost, copy.dstDevice) + copy.dstXInBytes;
  std::vector<Step> rows;
  rows.reserve(copy.Height);
  for (size_t row = 0; row < copy.Height; ++row)
    rows.emplace_back(CopyStep{{to + (copy.dstY + row) * copy.dstPitch, copy.WidthInBytes},
                               from + (copy.srcY + row) * copy.srcPitch});
  return rows;
}

std::vector<Step> fill_node(CUgraphNode node) {
  CUDA_MEMSET_NODE_PARAMS fill{};
  RECORDER_DRIVER(cuGraphMemsetNodeGetParams)(node, &fill);
  std::string pattern(reinterpret_cast<const char*>(&fill.value), fill.elementSize);
  std::vector<Step> rows;
  rows.reserve(fill.height);
  for (size_t row = 0; row < fill.height; ++row)
    rows.emplace_back(FillStep{{fill.dst + row * fill.pitch, fill.width * fill.elementSize}, pattern});
  return rows;
}

std::vector<Step> child_graph_node(CUgraphNode node) {
  CUgraph child = nullptr;
  RECORDER_DRIVER(cuGraphChildGraphNodeGetGraph)(node, &child);
  std::vector<Step> all;
  for (const auto& [inner, steps] : steps_of(child)) all.insert(all.end(), steps.begin(), steps.end());
  return all;
}

std::vector<Step> any_node(CUgraphNode node) {
  CUgraphNodeType type{};
  RECORDER_DRIVER(cuGraphNodeGetType)(node, &type);
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return {kernel_node(node)};
    case CU_GRAPH_NODE_TYPE_MEMCPY: return copy_node(node);
    case CU_GRAPH_NODE_TYPE_MEMSET: return fill_node(node);
    case CU_GRAPH_NODE_TYPE_GRAPH: return child_graph_node(node);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      CUDA_MEM_ALLOC_NODE_PARAMS made{};
      RECORDER_DRIVER(cuGraphMemAllocNodeGetParams)(node, &made);
      return {AllocationStep{{made.dptr, made.bytesize}}};
    }
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return {};
    case CU_GRAPH_NODE_TYPE_HOST: return {OpaqueStep{"a host function"}};
    default: return {OpaqueStep{"a condition, a semaphore or a memory operation"}};
  }
}

std::multimap<CUgraphNode, CUgraphNode> edges_of(CUgraph graph) {
  size_t count = 0;
  call_driver("cuGraphGetEdges_v2", graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  // The driver refuses to leave out what kind of edge each is.
  std::vector<uint64_t> kinds(count);
  if (count > 0) call_driver("cuGraphGetEdges_v2", graph, from.data(), to.data(), kinds.data(), &count);
  std::multimap<CUgraphNode, CUgraphNode> edges;
  for (size_t index = 0; index < count; ++index) edges.emplace(from[index], to[index]);
  return edges;
}

}  // namespace

void complete(KernelStep& step, void** parameters, void** extra) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it was a handle before.
  CUfunction function = function_of(reinterpret_cast<CUfunction>(step.function));
  const char* symbol = nullptr;
  if (call_driver("cuFuncGetName", &symbol, function) == CUDA_SUCCESS && symbol) step.symbol = symbol;
  step.parameters = packed_parameters(extra);
  size_t offset = 0;
  size_t size = 0;
  for (size_t index = 0; parameters && call_driver("cuFuncGetParamInfo", function, index, &offset, &size) == 0;
       ++index) {
    step.parameters.resize(std::max(step.parameters.size(), offset + size));
    std::memcpy(&step.parameters[offset], parameters[index], size);
  }
}

KernelStep step_of(const CUDA_KERNEL_NODE_PARAMS& node) {
  KernelStep step{.function = node.func ? reinterpret_cast<uint64_t>(node.func) : reinterpret_cast<uint64_t>(node.kern),
                  .grid = {node.gridDimX, node.gridDimY, node.gridDimZ},
                  .block = {node.blockDimX, node.blockDimY, node.blockDimZ},
                  .shared_bytes = node.sharedMemBytes};
  complete(step, node.kernelParams, node.extra);
  return step;
}

GraphSteps steps_of(CUgraph graph) {
  size_t count = 0;
  RECORDER_DRIVER(cuGraphGetNodes)(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) RECORDER_DRIVER(cuGraphGetNodes)(graph, nodes.data(), &count);
  auto edges = edges_of(graph);
  std::map<CUgraphNode, size_t> waits_for;
  for (const auto& [from, to] : edges) ++waits_for[to];
  GraphSteps order;
  for (CUgraphNode node : nodes)
    if (waits_for[node] == 0) order.emplace_back(node, any_node(node));
  for (size_t next = 0; next < order.size(); ++next)
    for (auto [edge, last] = edges.equal_range(order[next].first); edge != last; ++edge)
      if (--waits_for[edge->second] == 0) order.emplace_back(edge->second, any_node(edge->second));
  return order;
}

}  // namespace ptxlab::recorder
