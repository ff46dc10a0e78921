// Dependent chains whose lengths differ by a known fraction.
#define CHAIN(name, steps)                                              \
  extern "C" __global__ void name(const float* in, float* out, int n) { \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                      \
    if (i >= n) return;                                                 \
    float x = in[i];                                                    \
    _Pragma("unroll") for (int step = 0; step < steps; ++step) {        \
      x = fmaf(x, 0.999f, 0.001f);                                      \
    }                                                                   \
    out[i] = x;                                                         \
  }

CHAIN(chain, 1000)
CHAIN(same_chain, 1000)
CHAIN(half_percent_longer, 1005)
CHAIN(one_percent_longer, 1010)
