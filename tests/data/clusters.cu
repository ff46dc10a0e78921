// Blocks of 64 threads that work together. Each kernel is right with a BUG of 0, and has one fault with any other.
#include <cooperative_groups.h>
#include <cuda/ptx>

namespace cg = cooperative_groups;
using namespace cuda::ptx;

#define IN_CLUSTERS(name) \
  template <int BUG>      \
  __global__ void __cluster_dims__(4) name(const int* in, int* out)
#define START                           \
  __shared__ alignas(16) int s[64];     \
  auto cluster = cg::this_cluster();    \
  const int rank = cluster.block_rank(); \
  const int t = threadIdx.x, i = blockIdx.x * 64 + t

__device__ void wait(uint64_t* barrier, int parity) {
  while (!mbarrier_try_wait_parity(sem_acquire, scope_cluster, barrier, parity)) {
  }
}

__device__ void publish_barriers() {
  fence_mbarrier_init(sem_release, scope_cluster);
  barrier_cluster_arrive(sem_relaxed);
  barrier_cluster_wait();
}

// Each block takes the values of the next one.
IN_CLUSTERS(pull) {
  START;
  if (BUG == 1) cluster.sync();
  s[t] = in[i];
  if (BUG == 1) __syncthreads();
  if (BUG == 5) __threadfence_block();
  if (BUG >= 4) barrier_cluster_arrive(sem_relaxed), barrier_cluster_wait();
  if (BUG != 1 && BUG < 4) cluster.sync();
  out[i] = *cluster.map_shared_rank(s + t, BUG == 3 ? rank + 1 : (rank + 1) % 4);
  if (BUG != 2) cluster.sync();
}

IN_CLUSTERS(push) {
  START;
  // A loop that may wait for others does not show that they have started.
  while (BUG == 3 && atomicCAS(out + i, 0, 0) == -1) {
  }
  if (BUG != 1 && BUG != 3) cluster.sync();
  *cluster.map_shared_rank(s + t, (rank + 3) % 4) = in[i];
  cluster.barrier_arrive();
  if (BUG == 2) out[i] = s[t];
  cluster.barrier_wait();
  if (BUG != 2) out[i] = s[t];
}

IN_CLUSTERS(push_async) {
  START;
  __shared__ uint64_t full;
  if (t == 0) mbarrier_init(&full, 1);
  publish_barriers();
  if (t == 0) mbarrier_arrive_expect_tx(sem_release, scope_cluster, space_shared, &full, BUG == 2 ? 260 : 256);
  st_async(cluster.map_shared_rank(s + t, (rank + 3) % 4), in[i],
           BUG == 3 ? &full : cluster.map_shared_rank(&full, (rank + 3) % 4));
  if (BUG == 1) out[i] = s[t];
  wait(&full, 0);
  if (BUG != 1) out[i] = s[t];
}

IN_CLUSTERS(push_in_bulk) {
  START;
  __shared__ alignas(16) int own[64];
  __shared__ uint64_t full;
  own[t] = in[i];
  if (t == 0) mbarrier_init(&full, 1);
  fence_proxy_async();
  cluster.sync();
  if (t == 0) {
    mbarrier_arrive_expect_tx(sem_release, scope_cluster, space_shared, &full, 256);
    cp_async_bulk(space_cluster, space_shared, cluster.map_shared_rank(s, (rank + 3) % 4), own, 256,
                  BUG == 2 ? &full : cluster.map_shared_rank(&full, (rank + 3) % 4));
  }
  wait(&full, 0);
  out[i] = s[t];
  if (BUG != 1) cluster.sync();
}

// Each block gets the sums over its cluster, thread by thread.
IN_CLUSTERS(add_atomically) {
  START;
  if (BUG == 1) cluster.sync();
  s[t] = 0;
  if (BUG != 1) cluster.sync();
  for (int to = 0; to < 4; ++to) atomicAdd(cluster.map_shared_rank(s + t, to), in[i]);
  if (BUG != 2 || rank != 0) cluster.sync();
  if (BUG == 3) asm volatile("red.relaxed.cluster.global.add.u32 [%0], 1;" ::"l"(out));
  if (BUG != 3) out[i] = s[t];
}

IN_CLUSTERS(add_multicast) {
  START;
  __shared__ uint64_t full, empty;
  if (t == 0) mbarrier_init(&full, 1), mbarrier_init(&empty, 4);
  publish_barriers();
  int sum = 0;
  for (int round = 0; round < 4; ++round) {
    if (t == 0) {
      if (BUG != 1 && round > 0) wait(&empty, (round - 1) & 1);
      mbarrier_arrive_expect_tx(sem_release, scope_cluster, space_shared, &full, 256);
      cp_async_bulk(space_cluster, space_global, s + 16 * rank, in + (blockIdx.x - rank + round) * 64 + 16 * rank, 64,
                    &full, uint16_t{BUG == 2 ? 7 : 15});
    }
    wait(&full, round & 1);
    sum += s[t];
    __syncthreads();
    if (t < 4 && BUG != 1) mbarrier_arrive(sem_release, scope_cluster, space_cluster, cluster.map_shared_rank(&empty, t));
  }
  out[i] = sum;
  cluster.sync();
}

// Three times over, each block of the grid takes the values of the next one.
template <int BUG>
__global__ void rotate_grid(const int* in, int* out) {
  auto grid = cg::this_grid();
  const int i = grid.thread_rank();
  __shared__ volatile int own[64];
  own[threadIdx.x] = in[i];
  out[i] = own[BUG == 4 ? threadIdx.x ^ 1 : threadIdx.x];
  for (int round = 0; round < 3; ++round) {
    if (BUG != 1 || round != 2) grid.sync();
    int next = out[(i + 64) % grid.size()];
    if (BUG == 3 && blockIdx.x == 5) return;
    if (BUG != 2 || round != 1) grid.sync();
    out[i] = next;
  }
}
