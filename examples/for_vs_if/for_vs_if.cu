// Does a loop cost more than writing its steps out? Each thread adds up those of its four values that pass a limit.

__global__ void with_loop(const int* in, int* out, int n, int limit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const int* values = in + 4 * i;
  int sum = 0;
  for (int j = 0; j < 4; ++j)
    if (values[j] > limit) sum += values[j];
  out[i] = sum;
}

__global__ void with_ifs(const int* in, int* out, int n, int limit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const int* values = in + 4 * i;
  int sum = 0;
  if (values[0] > limit) sum += values[0];
  if (values[1] > limit) sum += values[1];
  if (values[2] > limit) sum += values[2];
  if (values[3] > limit) sum += values[3];
  out[i] = sum;
}

// The same loop, with the compiler forbidden to write it out.
__global__ void with_rolled_loop(const int* in, int* out, int n, int limit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const int* values = in + 4 * i;
  int sum = 0;
#pragma unroll 1
  for (int j = 0; j < 4; ++j)
    if (values[j] > limit) sum += values[j];
  out[i] = sum;
}
