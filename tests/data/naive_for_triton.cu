// What the kernels of tests/cli/triton_kernels.py compute, the plain way. A block has 64 threads.
#include <cuda_fp16.h>

__global__ void attention(const half* q, const half* k, const half* v, half* out, int n) {
  int row = blockIdx.x * 64 + threadIdx.x;
  float total = 0, sums[64] = {};
  for (int j = 0; j < n; ++j) {
    float score = 0;
    for (int d = 0; d < 64; ++d) score += float(q[64 * row + d]) * float(k[64 * j + d]);
    float weight = expf(score / 8);
    total += weight;
    for (int d = 0; d < 64; ++d) sums[d] += weight * float(v[64 * j + d]);
  }
  for (int d = 0; d < 64; ++d) out[64 * row + d] = sums[d] / total;
}

__global__ void product(const half* a, const half* b, half* out, int n) {
  int column = blockIdx.y * 64 + threadIdx.x;
  for (int row = 64 * blockIdx.x; row < 64 * blockIdx.x + 64; ++row) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += float(a[row * n + k]) * float(b[k * n + column]);
    out[row * n + column] = sum;
  }
}
