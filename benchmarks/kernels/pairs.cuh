// What the pairs of kernels for the estimates are made of. Blocks have 256 threads.
#pragma once

#define EACH if (i < n)
#define KERNEL(name, T, ...)                           \
  __global__ void name(const T* in, T* out, int n) {   \
    int i = blockIdx.x * blockDim.x + threadIdx.x;     \
    __VA_ARGS__;                                       \
  }
#define PAIR(name, T, a, b) KERNEL(name##_a, T, a) KERNEL(name##_b, T, b)

template <int times, class T, class Step>
__device__ T repeat(T x, Step step) {
#pragma unroll
  for (int k = 0; k < times; ++k) x = step(x);
  return x;
}

template <int stride>
__device__ float through_banks(float x) {
  __shared__ volatile float cells[32 * 33 + 32];
  for (int at = threadIdx.x; at < 32 * 33 + 32; at += 256) cells[at] = x;
  __syncthreads();
#pragma unroll
  for (int k = 0; k < 32; ++k) x += cells[threadIdx.x % 32 * stride + k];
  return x;
}

__device__ inline float warp_sum(float x) {
  for (int d = 16; d > 0; d /= 2) x += __shfl_xor_sync(~0u, x, d);
  return x;
}

template <bool is_interleaved>
__device__ void tree_sum(float x, float* out) {
  __shared__ float cells[256];
  unsigned t = threadIdx.x;
  cells[t] = x;
#pragma unroll
  for (unsigned d = 1; d < 256; d *= 2) {
    __syncthreads();
    if (is_interleaved ? t % (2 * d) == 0 : t < 128 / d) cells[t] += cells[t + (is_interleaved ? d : 128 / d)];
  }
  if (t == 0) out[blockIdx.x] = cells[0];
}

template <int width>
__device__ float window_sum(const float* in, int i, int n) {
  float sum = 0;
#pragma unroll
  for (int k = 0; k < width; ++k) sum += in[min(i + k, n - 1)];
  return sum;
}

__device__ inline float either(bool is_first, float x) {
  if (is_first) return repeat<100>(x, [](float y) { return y * y + 0.1f; });
  return repeat<100>(x, [](float y) { return y * 0.5f - y * y; });
}

template <bool by_index>
__device__ int pick(int x) {
  int table[16], found = 0;
  for (int k = 0; k < 16; ++k) table[k] = x * k ^ k;
  for (int k = 0; k < 16; ++k) found = k == (x & 15) ? table[k] : found;
  return by_index ? table[x & 15] : found;
}
