// Pairs that the model of kernel time is judged on. None may be used to change it.
#include "pairs.cuh"

PAIR(halve, int, EACH out[i] = in[i] / 2, EACH out[i] = in[i] >> 1)
PAIR(divide, int, EACH out[i] = repeat<12>(in[i], [=](int x) { return x / (n | 3) + x; }),
     EACH out[i] = repeat<12>(in[i], [](int x) { return x / 7 + x; }))
PAIR(modulo, unsigned, EACH out[i] = repeat<24>(in[i], [](unsigned x) { return x * x % 1000003; }),
     EACH out[i] = repeat<24>(in[i], [](unsigned x) { return x * x & 1048575 | 3; }))
PAIR(hash, unsigned, EACH out[i] = repeat<8>(in[i], [](unsigned x) { return (x ^ x >> 15) * 2146121005u; }),
     EACH out[i] = repeat<64>(in[i], [](unsigned x) { return (x ^ x >> 15) * 2146121005u; }))
PAIR(long_hash, unsigned long long, EACH out[i] = repeat<32>(in[i], [](auto x) { return (x ^ x >> 31) * 0x9e3779b97f4a7c15; }),
     EACH out[i] = repeat<32>(in[i], [](auto x) { return x ^ x >> 31 ^ x << 7; }))
PAIR(bit_count, unsigned, EACH out[i] = repeat<16>(in[i], [](unsigned x) { return x + __popc(x); }),
     EACH out[i] = repeat<16>(in[i], [](unsigned x) { return x + (x >> 3); }))
PAIR(exponent, float, EACH out[i] = repeat<20>(in[i], [](float x) { return expf(-x); }),
     EACH out[i] = repeat<20>(in[i], [](float x) { return __expf(-x); }))
PAIR(logarithm, float, EACH out[i] = repeat<10>(in[i], [](float x) { return logf(x + 2); }),
     EACH out[i] = repeat<10>(in[i], [](float x) { return __logf(x + 2); }))
PAIR(root, float, EACH out[i] = repeat<12>(in[i], [](float x) { return 1 / sqrtf(x + 1); }),
     EACH out[i] = repeat<12>(in[i], [](float x) { return rsqrtf(x + 1); }))
PAIR(power, float, EACH out[i] = powf(in[i], 2.5f), EACH out[i] = in[i] * in[i] * sqrtf(in[i]))
PAIR(gelu, float, EACH out[i] = 0.5f * in[i] * (1 + erff(in[i] * 0.7071f)),
     EACH out[i] = 0.5f * in[i] * (1 + tanhf(0.7979f * in[i])))
PAIR(literal, float, EACH out[i] = repeat<24>(in[i], [](float x) -> float { return x * 0.9 + 0.1; }),
     EACH out[i] = repeat<24>(in[i], [](float x) { return x * 0.9f + 0.1f; }))
PAIR(quotient, float, EACH out[i] = repeat<20>(in[i], [](float x) { return 2 / (x + 1); }),
     EACH out[i] = repeat<20>(in[i], [](float x) { return __fdividef(2, x + 1); }))
PAIR(double_root, double, EACH out[i] = repeat<6>(in[i], [](double x) { return sqrt(x + 1); }),
     EACH out[i] = repeat<6>(in[i], [](double x) -> double { return sqrtf(x + 1); }))
PAIR(stride_two, float, EACH out[i] = in[2 * i], EACH out[i] = in[i])
PAIR(stride_eight, int, EACH out[i] = in[i], EACH out[i] = in[8 * i])
PAIR(spread_stores, float, EACH out[i] = in[i], EACH out[4 * i] = in[i])
PAIR(transpose, float, EACH out[i] = in[i], EACH out[i % 1024 * (n / 1024) + i / 1024] = in[i])
PAIR(reverse, float, EACH out[i] = in[i], EACH out[i] = in[n - 1 - i])
PAIR(wide_window, float, EACH out[i] = window_sum<5>(in, i, n), EACH out[i] = window_sum<41>(in, i, n))
PAIR(two_way, float, out[i] = through_banks<1>(in[i]), out[i] = through_banks<2>(in[i]))
PAIR(all_ways, float, out[i] = through_banks<32>(in[i]), out[i] = through_banks<33>(in[i]))
PAIR(shuffles, float, out[i] = warp_sum(in[i]), out[i] = repeat<6>(in[i], [](float x) { return warp_sum(x) / 32; }))
PAIR(sum_by_warps, float, tree_sum<true>(in[i], out), float sum = warp_sum(in[i]); if (threadIdx.x % 32 == 0) out[i / 32] = sum)
PAIR(bins, int, EACH atomicAdd(out + (in[i] & 15), 1), EACH atomicAdd(out + i, in[i]))
PAIR(divergent, float, EACH out[i] = either(i % 2, in[i]), EACH out[i] = either(i / 32 % 2, in[i]))
PAIR(local_array, int, EACH out[i] = pick<true>(in[i]), EACH out[i] = pick<false>(in[i]))
