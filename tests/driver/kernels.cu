// The kernels of the tests of workloads and of the driver layer. libcuda.cpp has a host twin of each.
#define EACH_ELEMENT                             \
  int i = blockIdx.x * blockDim.x + threadIdx.x; \
  if (i < n)

extern "C" {

__global__ void halve(const int* in, int* out, int n) { EACH_ELEMENT out[i] = in[i] / 2; }
__global__ void quarter(const int* in, int* out, int n) { EACH_ELEMENT out[i] = in[i] / 4; }
__global__ void shift_twice(const int* in, int* out, int n) { EACH_ELEMENT out[i] = in[i] >> 2; }
__global__ void quarter_by_table(int* const* table, int n) { EACH_ELEMENT table[1][i] = table[0][i] / 4; }
__global__ void read_far(const int* in, int* out, int n) { EACH_ELEMENT out[i] = in[i + 300]; }
__global__ void write_before(const int* in, int* out, int n) { EACH_ELEMENT out[i - 1] = in[i]; }
__global__ void spin(const int* in, int* out, int n) {
  EACH_ELEMENT while (((volatile int*)out)[i] != 7 || in[i] != 7) {}
}

// The first differs from the others by rounding. The last fails in its last value, if that is far below zero.
__global__ void third(const float* in, float* out, int n) { EACH_ELEMENT out[i] = in[i] / 3; }
__global__ void rough_third(const float* in, float* out, int n) { EACH_ELEMENT out[i] = in[i] * (1.f / 3); }
__global__ void frail_third(const float* in, float* out, int n) {
  EACH_ELEMENT out[i] = i == n - 1 && in[i] < -200 && in[i] > -300 ? __int_as_float(0x7f800000) : in[i] * (1.f / 3);
}

// The first checks no index, so too large a grid shows.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
__global__ void __block_size__((64, 1, 1), (4, 1, 1)) halve_in_clusters(const int* in, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] / 2;
}
__global__ void __cluster_dims__(16) halve_in_large_clusters(const int* in, int* out, int n) {
  EACH_ELEMENT out[i] = in[i] / 2;
}
#endif

// Only one of these has a variable, which must not move the buffers.
__device__ int fuel = 1;
__global__ void tell_address(const int* in, int* out, int n) { EACH_ELEMENT out[i] = (size_t)in >> 40 ^ (size_t)in; }
__global__ void tell_address_too(const int* in, int* out, int n) {
  EACH_ELEMENT out[i] = ((size_t)in >> 40 ^ (size_t)in) * fuel;
}

// All four are slow while their data is not 0. Two of them leave 0 behind.
__device__ __forceinline__ int work(int x) {
  if (x != 0)
    for (int round = 0; round < 3000; ++round) x = (x * x + round) | 1;
  return x;
}
__global__ void keep_data(int* data, int n) { EACH_ELEMENT data[i] = work(data[i]) | 1; }
__global__ void spend_data(int* data, int n) { EACH_ELEMENT data[i] = work(data[i]) == 123456789; }
__global__ void keep_fuel() { fuel = work(fuel) | 1; }
__global__ void spend_fuel() { fuel = work(fuel) == 123456789; }

// Only the interpreter runs these.
__global__ void approximate(const int* in, int* out, int n) { EACH_ELEMENT out[i] = __sinf(in[i] + 0.5f) * 1e6f; }
__global__ void reverse(const int* in, int* out, int n) { EACH_ELEMENT out[i] = in[n - 1 - i]; }
}
