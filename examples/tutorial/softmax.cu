// A softmax over rows of n floats, and two rewrites. Launch one warp for each row.
__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  return value;
}

__device__ float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

__global__ void three_pass(const float* in, float* out, int n) {
  const float* row = in + blockIdx.x * n;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) top = fmaxf(top, row[i]);
  top = warp_max(top);
  for (int i = threadIdx.x; i < n; i += 32) sum += expf(row[i] - top);
  sum = warp_sum(sum);
  for (int i = threadIdx.x; i < n; i += 32) out[blockIdx.x * n + i] = expf(row[i] - top) / sum;
}

// The maximum cancels, so why look for it?
__global__ void unshifted(const float* in, float* out, int n) {
  const float* row = in + blockIdx.x * n;
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) sum += expf(row[i]);
  float scale = 1 / warp_sum(sum);
  for (int i = threadIdx.x; i < n; i += 32) out[blockIdx.x * n + i] = expf(row[i]) * scale;
}

// Finds the maximum and the sum in one pass.
__global__ void online(const float* in, float* out, int n) {
  const float* row = in + blockIdx.x * n;
  float top = -3e38F, sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) {
    float next = fmaxf(top, row[i]);
#ifndef FORGET_TO_RESCALE
    sum *= expf(top - next);
#endif
    sum += expf(row[i] - next);
    top = next;
  }
  float highest = warp_max(top), scale = 1 / warp_sum(sum * expf(top - highest));
  for (int i = threadIdx.x; i < n; i += 32) out[blockIdx.x * n + i] = expf(row[i] - highest) * scale;
}
