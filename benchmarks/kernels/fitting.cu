// The pairs that the model of kernel time was fitted to. In each, NAME_a is held against NAME_b.
#include "pairs.cuh"

PAIR(scale, float, EACH out[i] = in[i] * 2, EACH out[i] = in[i] / 3)
PAIR(strided, float, EACH out[i] = in[i], EACH out[i] = in[4 * i])
PAIR(chain, float, EACH out[i] = repeat<64>(in[i], [](float x) { return x * x + 0.1f; }),
     EACH out[i] = repeat<256>(in[i], [](float x) { return x * x + 0.1f; }))
PAIR(special, float, EACH out[i] = repeat<16>(in[i], [](float x) { return __sinf(x); }),
     EACH out[i] = repeat<16>(in[i], [](float x) { return sinf(x); }))
PAIR(banks, float, out[i] = through_banks<1>(in[i]), out[i] = through_banks<8>(in[i]))
PAIR(total, float, EACH atomicAdd(out, in[i]), float sum = warp_sum(in[i]); if (threadIdx.x % 32 == 0) atomicAdd(out, sum))
PAIR(block_sum, float, tree_sum<false>(in[i], out), tree_sum<true>(in[i], out))
PAIR(wide, double, EACH out[i] = repeat<32>(in[i], [](double x) { return x * x + 0.1; }),
     EACH out[i] = repeat<8>(in[i], [](double x) { return 1 / (x + 1); }))
PAIR(scatter, int, EACH out[i] = in[i], EACH out[i * 33 & (n - 1)] = in[i])
PAIR(window, float, EACH out[i] = window_sum<3>(in, i, n), EACH out[i] = window_sum<17>(in, i, n))
