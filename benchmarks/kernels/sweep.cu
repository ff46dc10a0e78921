// Four kernels with four different codes, so that none is skipped as identical.
#define KERNEL(name, expression)                                    \
  extern "C" __global__ void name(const int* in, int* out, int n) { \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                  \
    if (i < n) out[i] = expression;                                 \
  }

KERNEL(times_two, in[i] * 2)
KERNEL(halve, in[i] / 2)
KERNEL(shift_right, in[i] >> 1)
KERNEL(divide_by_n, in[i] / n)
