// Launches in the ways that a recorder has to follow. The argument chooses one. It makes each three times, checks its
// own result, and prints how long each took.
#include <cooperative_groups.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace cg = cooperative_groups;
constexpr int n = 4096;
constexpr int blocks = n / 128;
#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

__constant__ int factor;
__device__ int calls;

__global__ void by_table(int* const* table) {
  INDEX;
  table[1][i] = 3 * table[0][i];
}
__global__ void by_constant(const int* in, int* out) {
  INDEX;
  out[i] = factor * in[i];
  if (i == 0) ++calls;
}
__global__ void doubled(const int* in, int* out) {
  INDEX;
  out[i] += 2 * in[i];
}
__global__ void added(const int* in, int* out) {
  INDEX;
  out[i] += in[i];
}
__global__ void over_grid(const int* in, int* scratch, int* out) {
  INDEX;
  scratch[n - 1 - i] = in[n - 1 - i];
  cg::this_grid().sync();
  out[i] = 3 * scratch[i];
}
__global__ void over_cluster(const int* in, int* out) {
#if __CUDA_ARCH__ >= 900
  INDEX;
  __shared__ int own[128];
  own[threadIdx.x] = in[i ^ 128];
  cg::this_cluster().sync();
  out[i] = 3 * cg::this_cluster().map_shared_rank(own, cg::this_cluster().block_rank() ^ 1)[threadIdx.x];
  cg::this_cluster().sync();
#endif
}
__global__ void by_texture(cudaTextureObject_t in, int* out) {
  INDEX;
  out[i] = 3 * tex1Dfetch<int>(in, i);
}

void launch(const std::string& way, int* in, int* out, int* scratch, cudaStream_t stream) {
  if (way == "pointers") {
    int* table[] = {in, out};
    cudaMemcpy(scratch, table, sizeof table, cudaMemcpyDefault);
    by_table<<<blocks, 128>>>((int**)scratch);
  } else if (way == "constant") {
    int three = 3;
    cudaMemcpyToSymbol(factor, &three, sizeof three);
    by_constant<<<blocks, 128>>>(in, out);
  } else if (way == "graph") {
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    int* passing;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&passing, 4 * n, stream);
    cudaMemsetAsync(passing, 0, 4 * n, stream);
    doubled<<<blocks, 128, 0, stream>>>(in, passing);
    cudaMemcpyAsync(out, passing, 4 * n, cudaMemcpyDefault, stream);
    added<<<blocks, 128, 0, stream>>>(in, out);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&instance, graph);
    cudaGraphDestroy(graph);
    cudaGraphLaunch(instance, stream);
  } else if (way == "cooperative") {
    void* arguments[] = {&in, &scratch, &out};
    cudaLaunchCooperativeKernel((void*)over_grid, blocks, 128, arguments);
  } else if (way == "cluster") {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config{blocks, 128, 0, stream, &cluster, 1};
    cudaLaunchKernelEx(&config, over_cluster, in, out);
  } else if (way == "texture") {
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {in, cudaCreateChannelDesc<int>(), 4 * n};
    cudaTextureDesc description{};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &description, nullptr);
    by_texture<<<blocks, 128>>>(texture, out);
  }
}

int main(int, char** arguments) {
  int *in, *out, *scratch;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMalloc(&in, 4 * n);
  cudaMallocHost(&out, 4 * n);
  cudaMallocAsync(&scratch, 4 * n, stream);
  for (int round = 0; round < 3; ++round) {
    std::vector<int> values(n);
    for (int i = 0; i < n; ++i) values[i] = i - 100 * round;
    cudaMemcpy(in, values.data(), 4 * n, cudaMemcpyDefault);
    auto start = std::chrono::steady_clock::now();
    launch(arguments[1], in, out, scratch, stream);
    if (cudaDeviceSynchronize() != cudaSuccess) return 2;
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::printf("%c%f", round == 0 ? '[' : ',', taken.count());
    for (int i = 0; i < n; ++i)
      if (out[i] != 3 * values[i]) return 1;
  }
  std::puts("]");
}
