// A product of square matrices, in tiles that go through shared memory. Each thread makes one element.
__global__ void product(const float* a, const float* b, float* c, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    // This is wrong where UNROLL does not divide TILE.
#pragma unroll 1
    for (int first = 0; first + UNROLL <= TILE; first += UNROLL)
      for (int k = first; k < first + UNROLL; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}
