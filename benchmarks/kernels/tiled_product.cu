// A product of square matrices. BX x BY threads make a tile of the result, each of them ROWS x COLUMNS elements, from
// slices that are DEPTH deep. With SHORTCUT, a quarter of each slice is left out: that is quick, and wrong.
extern "C" __global__ void __launch_bounds__(BX* BY) product(const float* a, const float* b, float* c, int n) {
  constexpr int height = BY * ROWS, width = BX * COLUMNS;
  __shared__ float left[DEPTH][height + 1], right[DEPTH][width];
  int x = threadIdx.x, y = threadIdx.y, thread = y * BX + x;
  a += blockIdx.y * height * n;
  b += blockIdx.x * width;
  c += blockIdx.y * height * n + blockIdx.x * width;
  float sums[ROWS][COLUMNS] = {};
  for (int start = 0; start < n; start += DEPTH) {
    for (int i = thread; i < height * DEPTH; i += BX * BY) left[i % DEPTH][i / DEPTH] = a[i / DEPTH * n + start + i % DEPTH];
    for (int i = thread; i < DEPTH * width; i += BX * BY) right[i / width][i % width] = b[(start + i / width) * n + i % width];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < (SHORTCUT ? DEPTH * 3 / 4 : DEPTH); ++k)
#pragma unroll
      for (int row = 0; row < ROWS; ++row)
#pragma unroll
        for (int column = 0; column < COLUMNS; ++column)
          sums[row][column] += left[k][row * BY + y] * right[k][column * BX + x];
    __syncthreads();
  }
#pragma unroll
  for (int row = 0; row < ROWS; ++row)
#pragma unroll
    for (int column = 0; column < COLUMNS; ++column) c[(row * BY + y) * n + column * BX + x] = sums[row][column];
}
