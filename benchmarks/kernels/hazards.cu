// Each kernel is correct, and has one fault with BUG. Launched as 2 blocks of 128 threads, on n = 256 elements of T, with
// room for 128 of them in dynamic shared memory. `out` starts uninitialised.
#include <cuda_pipeline.h>

#include <cuda/atomic>

#define KERNEL(name)                         \
  template <class T, bool BUG>               \
  __global__ void name(const T* in, T* out, int n)
#define INDICES int t = threadIdx.x, i = blockIdx.x * blockDim.x + t

// Addresses.
KERNEL(read_past_end) { INDICES; out[i] = in[i] + (i + 1 < n + BUG ? in[i + 1] : 0); }
KERNEL(write_past_end) { INDICES; for (int j = i; j < n + BUG; j += 256) out[j] = j; }
KERNEL(read_before_start) { INDICES; out[i] = BUG || i > 0 ? in[i - 1] : 0; }
KERNEL(misaligned_vector) {
  INDICES;
  struct alignas(2 * sizeof(T)) Two { T a, b; };
  Two two = *(const Two*)(in + i / 4 * 2 + BUG);
  out[i] = two.a + two.b;
}
KERNEL(past_dynamic_shared) {
  INDICES;
  extern __shared__ __align__(16) char memory[];
  T* s = (T*)memory;
  s[BUG ? 64 * t : t] = in[i];
  __syncthreads();
  out[i] = s[BUG ? 64 * (t ^ 1) : t ^ 1];
}
KERNEL(into_the_next_shared_array) {
  INDICES;
  __shared__ T first[128], second[128];
  first[t] = in[i], second[t] = t;
  __syncthreads();
  out[i] = first[BUG ? t + 1 : t ^ 1] + second[127 - t];
}
KERNEL(shared_array_after_an_odd_one) {
  INDICES;
  struct alignas(2 * sizeof(T)) Two { T a, b; };
  __shared__ T odd[BUG ? 3 : 4];
  __shared__ T s[128];
  if (t < 3) odd[t] = t;
  s[t] = in[i];
  __syncthreads();
  Two two = ((const Two*)s)[t / 2];
  out[i] = two.a + two.b + odd[t % 3];
}
KERNEL(past_local_array) {
  INDICES;
  volatile T own[8];
  for (int j = 0; j < 8; ++j) own[j] = in[i] + j;
  out[i] = own[BUG ? t * 64 : t % 8];
}
KERNEL(shared_offset_as_pointer) {
  INDICES;
  __shared__ unsigned s[128];
  s[t] = in[i];
  __syncthreads();
  unsigned value;
  size_t address = BUG ? __cvta_generic_to_shared(s + (t ^ 1)) : (size_t)(s + (t ^ 1));
  asm volatile("ld.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  out[i] = value;
}
KERNEL(misaligned_matrix_row) {
  INDICES;
  __shared__ __align__(16) unsigned s[32][BUG ? 5 : 4];
  s[t / 4][t % 4] = in[i];
  __syncthreads();
  unsigned value, row = __cvta_generic_to_shared(s[t % 8]);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(value) : "r"(row) : "memory");
  out[i] = value;
}

// Races.
KERNEL(read_before_barrier) {
  INDICES;
  __shared__ T s[128];
  s[t] = in[i];
  if (!BUG) __syncthreads();
  out[i] = s[127 - t];
}
KERNEL(tile_reused_early) {
  INDICES;
  __shared__ T s[128];
  T sum = 0;
  for (int start = 0; start < n; start += 128) {
    s[t] = in[start + t];
    __syncthreads();
    sum += s[127 - t];
    if (!BUG) __syncthreads();
  }
  out[i] = sum;
}
KERNEL(volatile_warp_tail) {
  INDICES;
  __shared__ volatile T s[128];
  s[t] = in[i];
  __syncthreads();
  for (int step = 16; step > 0 && t < 32; step /= 2) {
    T sum = s[t] + s[t + step];
    if (!BUG) __syncwarp();
    s[t] = sum;
    if (!BUG) __syncwarp();
  }
  __syncthreads();
  out[i] = s[0];
}
KERNEL(fence_for_barrier) {
  INDICES;
  __shared__ T s[128];
  s[t] = in[i];
  if (BUG) __threadfence_block(); else __syncthreads();
  out[i] = s[t ^ 32];
}
KERNEL(shuffle_for_syncwarp) {
  INDICES;
  __shared__ T s[128];
  s[t] = in[i];
  int other = __shfl_xor_sync(~0u, t, 1);
  if (!BUG) __syncwarp();
  out[i] = s[other];
}
KERNEL(other_named_barrier) {
  INDICES;
  __shared__ T s[128];
  s[t] = in[i];
  asm volatile("bar.sync %0, 64;" ::"r"(1 + t / 64) : "memory");
  out[i] = s[BUG ? 127 - t : t ^ 63];
}
KERNEL(arrives_before_storing) {
  INDICES;
  __shared__ T s[64];
  T value = in[i];
  if (t < 64) {
    if (!BUG) s[t] = value;
    asm volatile("bar.arrive 1, 128;" ::: "memory");
    if (BUG) s[t] = value;
  } else {
    asm volatile("bar.sync 1, 128;" ::: "memory");
    value = s[t - 64];
  }
  out[i] = value;
}
KERNEL(count_without_atomics) {
  INDICES;
  __shared__ int bins[4];
  if (t < 4) bins[t] = 0;
  __syncthreads();
  if (BUG) bins[t % 4] += 1; else atomicAdd(bins + t % 4, 1);
  __syncthreads();
  out[i] = bins[t % 4] + in[i];
}
KERNEL(blocks_overlap) { INDICES; out[BUG ? t : i] = in[i]; }
template <class T, bool BUG> __device__ unsigned counter;
KERNEL(block_scoped_atomic) {
  INDICES;
  if (BUG) atomicAdd_block(&counter<T, BUG>, 1); else atomicAdd(&counter<T, BUG>, 1);
  out[i] = in[i];
}
KERNEL(last_block_without_fence) {
  INDICES;
  static unsigned tickets;
  __shared__ bool is_last;
  out[i] = in[i];
  if (!BUG) __threadfence();
  __syncthreads();
  if (t == 0) is_last = atomicInc(&tickets, 1) == 1;
  __syncthreads();
  if (is_last) out[i] += ((volatile T*)out)[i ^ 128];
  if (is_last && t == 0) tickets = 0;
}
KERNEL(flag_without_acquire) {
  INDICES;
  static int flag;
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(flag);
  if (i == 0) out[0] = in[0], ready.store(1, cuda::memory_order_release);
  if (i != 128) return;
  while (ready.load(BUG ? cuda::memory_order_relaxed : cuda::memory_order_acquire) == 0) {}
  out[1] = out[0];
}
KERNEL(noncoherent_load) {
  INDICES;
  out[i] = in[i];
  __syncthreads();
  T value = BUG ? __ldg(out + (i ^ 1)) : out[i ^ 1];
  __syncthreads();
  out[i] = value;
}

// Barriers and masks.
KERNEL(barrier_in_a_branch) {
  INDICES;
  __shared__ T s[128];
  s[t] = in[i];
  if (!BUG || t % 32 < 16) __syncthreads();
  out[i] = s[t] + (t % 32 < 16 ? s[t ^ 32] : 0);
}
KERNEL(not_in_its_mask) { INDICES; __syncwarp(BUG ? 0xffff : ~0u); out[i] = in[i]; }
KERNEL(shuffle_outside_mask) { INDICES; out[i] = __shfl_xor_sync(0xffffu << (t & 16), in[i], BUG ? 16 : 8); }

// Values that were never set.
KERNEL(output_not_cleared) { INDICES; out[i] = (BUG ? out[i] : 0) + in[i]; }
KERNEL(shared_not_filled) {
  INDICES;
  __shared__ T s[128];
  if (t < 120 || !BUG) s[t] = in[i];
  __syncthreads();
  out[i] = s[127 - t];
}
KERNEL(copy_not_awaited) {
  INDICES;
  __shared__ int s[128];
  __pipeline_memcpy_async(s + t, (const int*)in + t, 4);
  __pipeline_commit();
  if (!BUG) __pipeline_wait_prior(0);
  __syncthreads();
  out[i] = s[t ^ 32];
  __pipeline_wait_prior(0);
}
