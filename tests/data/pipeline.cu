// A producer warp brings tiles in with bulk copies, and a warpgroup multiplies them. FAULT plants one mistake.
#include <cuda_fp16.h>

enum Fault { none, no_wait, wrong_parity, too_few_bytes, too_many_bytes, early_release, no_release_wait, no_barrier, early_reuse };

__device__ unsigned shared_address(const void* place) { return __cvta_generic_to_shared(place); }

__device__ void wait(const void* barrier, int parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }"
               :: "r"(shared_address(barrier)), "r"(parity) : "memory");
}

// out[64 x 8] is the sum of 6 products, each of a tile of 64 x 16 and one of 8 x 16 that follows it.
template <Fault FAULT>
__global__ void pipeline(const half* in, float* out) {
  constexpr int rounds = 6, tile_bytes = 72 * 32;
  __shared__ __align__(128) char tiles[2][tile_bytes];
  __shared__ __align__(128) float staged[512];
  __shared__ unsigned long long full[2], empty[2];
  if (threadIdx.x < 2) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(shared_address(full + threadIdx.x)) : "memory");
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(shared_address(empty + threadIdx.x)) : "memory");
    asm volatile("fence.proxy.async;");
  }
  if (FAULT != no_barrier) __syncthreads();
  for (int round = 0; threadIdx.x == 128 && round < rounds; ++round) {
    unsigned barrier = shared_address(full + round % 2);
    if (FAULT != no_release_wait) wait(empty + round % 2, round / 2 % 2 ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :: "r"(barrier), "r"(FAULT == too_few_bytes ? 2048 : tile_bytes + 16 * (FAULT == too_many_bytes)) : "memory");
    for (int start = 0; start < tile_bytes; start += 2048)
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                   :: "r"(shared_address(tiles[round % 2] + start)), "l"(in + (round * tile_bytes + start) / 2),
                      "r"(min(2048, tile_bytes - start)), "r"(barrier) : "memory");
  }
  if (threadIdx.x >= 128) return;

  float sums[4] = {};
  for (int round = 0; round < rounds; ++round) {
    auto release = [&] {
      if (threadIdx.x == 77)
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" :: "r"(shared_address(empty + round % 2)) : "memory");
    };
    if (FAULT != no_wait || round != 3) wait(full + round % 2, round / 2 % 2 ^ (FAULT == wrong_parity));
    unsigned long long a = shared_address(tiles[round % 2]) % (1 << 18) / 16 | 8 << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "l"(a), "l"(a + 128) : "memory");
    if (FAULT == early_release) release();
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) :: "memory");
    if (FAULT != early_release) release();
  }
  for (int index = 0; index < 4; ++index) staged[4 * threadIdx.x + index] = sums[index];
  asm volatile("fence.proxy.async; bar.sync 1, 128;" ::: "memory");
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 2048; cp.async.bulk.commit_group;"
               :: "l"(out), "r"(shared_address(staged)) : "memory");
  if (FAULT == early_reuse) *(volatile float*)staged = 0;
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}
