// A replacement for the Triton kernel of train.py. It takes one warp for a row, so it needs no shared memory and no
// barrier. The number of columns must be a multiple of 4.
__global__ void rms_norm(const float* x, const float* weight, float* y, int columns, float epsilon) {
  size_t start = (size_t)(blockIdx.x * blockDim.y + threadIdx.y) * columns;
  auto* row = reinterpret_cast<const float4*>(x + start);
  float squares = 0;
  for (int i = threadIdx.x; i < columns / 4; i += 32)
    squares += row[i].x * row[i].x + row[i].y * row[i].y + row[i].z * row[i].z + row[i].w * row[i].w;
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
  float scale = rsqrtf(squares / columns + epsilon);
  for (int i = threadIdx.x; i < columns / 4; i += 32) {
    float4 value = row[i], factor = reinterpret_cast<const float4*>(weight)[i];
    reinterpret_cast<float4*>(y + start)[i] = {value.x * scale * factor.x, value.y * scale * factor.y,
                                               value.z * scale * factor.z, value.w * scale * factor.w};
  }
}
