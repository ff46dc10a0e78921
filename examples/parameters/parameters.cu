// Are a kernel's parameters in registers?
struct Table {
  float weights[16];
};

__device__ __noinline__ float weigh(const Table& table, int which, float x) { return table.weights[which & 15] * x; }

__global__ void scale(const float* in, float* out, int n, float factor, const Table table, int spare) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = weigh(table, i, in[i]) * factor;
}
