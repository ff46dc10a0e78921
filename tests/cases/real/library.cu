// Kernels of the kinds that people really write, to be run on both the GPU and the interpreter.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

constexpr int threads = 128;
constexpr int items = 4;

template <class T>
__device__ void load_items(const T* in, T (&values)[items]) {
  for (int j = 0; j < items; ++j) values[j] = in[(blockIdx.x * threads + threadIdx.x) * items + j];
}

template <class T>
__device__ void store_items(T* out, const T (&values)[items]) {
  for (int j = 0; j < items; ++j) out[(blockIdx.x * threads + threadIdx.x) * items + j] = values[j];
}

__global__ void __launch_bounds__(threads) reduce(const float* in, float* out) {
  using Reduce = cub::BlockReduce<float, threads>;
  __shared__ Reduce::TempStorage storage;
  float values[items];
  load_items(in, values);
  float total = Reduce(storage).Sum(values);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

__global__ void __launch_bounds__(threads) scan(const float* in, float* out) {
  using Scan = cub::BlockScan<float, threads>;
  __shared__ Scan::TempStorage storage;
  float values[items];
  load_items(in, values);
  Scan(storage).InclusiveSum(values, values);
  store_items(out, values);
}

__global__ void __launch_bounds__(threads) sort(const float* in, float* out) {
  using Sort = cub::BlockRadixSort<float, threads, items>;
  __shared__ Sort::TempStorage storage;
  float values[items];
  load_items(in, values);
  Sort(storage).Sort(values);
  store_items(out, values);
}

__global__ void product(const float* x, const float* y, float* out, int n) {
  __shared__ float left[16][16], right[16][16];
  int u = threadIdx.x, v = threadIdx.y, column = blockIdx.x * 16 + u, row = blockIdx.y * 16 + v;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    left[v][u] = x[row * n + k + u];
    right[v][u] = y[(k + v) * n + column];
    __syncthreads();
    for (int j = 0; j < 16; ++j) sum += left[v][j] * right[j][u];
    __syncthreads();
  }
  out[row * n + column] = sum;
}
