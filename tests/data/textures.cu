// Prints what each kind of texture gives at a few places. With an argument, it makes that mistake instead.
#include <cstdio>
#include <string>

template <class Fetch>
__global__ void fetch_each(Fetch fetch, float* out) {
  out[threadIdx.x] = fetch(int(threadIdx.x));
}

template <class Fetch>
void show(const char* name, Fetch fetch) {
  float *out, values[12];
  cudaMalloc(&out, sizeof values);
  fetch_each<<<1, 12>>>(fetch, out);
  cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
  printf("%s:", name);
  for (float value : values) printf(" %.4f", value);
  printf("\n");
}

// Of 4 x 3 x 2 elements, which count from 1 in steps of 3.
template <class T>
cudaResourceDesc array_of(cudaChannelFormatDesc format, size_t depth, unsigned flags = 0) {
  T values[24 * 2];
  for (int i = 0; i < 24 * 2; ++i) values[i] = T(1 + 3 * i);
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaMalloc3DArray(&resource.res.array.array, &format, {4, 3, depth}, flags);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {values, size_t(format.x + format.y) / 2, 4, 3};
  copy.dstArray = resource.res.array.array;
  copy.extent = {4, 3, depth == 0 ? 1 : depth};
  copy.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&copy);
  return resource;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureAddressMode edge = cudaAddressModeClamp,
                               bool is_normalised = false, bool is_filtered = false, bool reads_fractions = false) {
  cudaTextureDesc use{{edge, edge, edge}};
  use.normalizedCoords = is_normalised;
  use.filterMode = is_filtered ? cudaFilterModeLinear : cudaFilterModePoint;
  use.readMode = reads_fractions ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &use, nullptr);
  return texture;
}

int main(int count, char** words) {
  std::string mistake = count > 1 ? words[1] : "";
  auto floats = cudaCreateChannelDesc<float>();
  auto plane = array_of<float>(floats, 0, cudaArraySurfaceLoadStore);
  const char* edges[] = {"wrap", "clamp", "mirror", "border"};
  for (int edge = 0; edge < 4; ++edge) {
    auto t = texture_of(plane, cudaTextureAddressMode(edge), true);
    show(edges[edge], [=] __device__(int i) { return tex2D<float>(t, (i - 3.5f) / 4, 0.5f); });
  }
  auto t = texture_of(plane, cudaAddressModeClamp, false, true);
  show("filtered", [=] __device__(int i) { return tex2D<float>(t, 0.5f * i, 0.75f); });
  t = texture_of(array_of<float>(floats, 2), cudaAddressModeClamp, false, true);
  show("volume", [=] __device__(int i) { return tex3D<float>(t, 1.5f, 0.5f, 0.25f * i); });
  t = texture_of(array_of<short>(cudaCreateChannelDesc<short2>(), 2, cudaArrayLayered));
  show("layers", [=] __device__(int i) { return tex2DLayered<short2>(t, i % 4, 2, i / 4).y; });
  t = texture_of(array_of<unsigned char>(cudaCreateChannelDesc<uchar1>(), 0), cudaAddressModeClamp, false, false, true);
  show("fractions", [=] __device__(int i) { return tex2D<float>(t, i % 4, i / 4); });

  int* numbers;
  cudaMallocManaged(&numbers, 8 * sizeof(int));
  for (int i = 0; i < 8; ++i) numbers[i] = -i;
  cudaResourceDesc row{cudaResourceTypeLinear};
  row.res.linear = {numbers, cudaCreateChannelDesc<int>(), 8 * sizeof(int)};
  auto pairs = row, shifted = row;
  shifted.res.linear.devPtr = numbers + 1;
  cudaTextureDesc plain{};
  if (cudaCreateTextureObject(&t, &shifted, &plain, nullptr) == cudaSuccess) return 1;
  pairs.res.linear.desc = cudaCreateChannelDesc<int2>();
  t = texture_of(pairs);
  show("first of each pair", [=] __device__(int i) {
    if (i < 4) numbers[2 * i + 1] = -2 * i - 1;
    return tex1Dfetch<int2>(t, i).x;
  });
  t = texture_of(row);
  if (mistake == "destroyed") cudaDestroyTextureObject(t);
  show("row", [=, writes = mistake == "written"] __device__(int i) {
    if (writes && i == 0) numbers[3] = 9;
    return tex1Dfetch<int>(t, i - 1);
  });

  cudaSurfaceObject_t surface;
  cudaCreateSurfaceObject(&surface, &plane);
  show("surface", [=, shift = mistake == "outside" ? 4 : 0] __device__(int i) {
    float old = surf2Dread<float>(surface, i % 4 * 4 + shift, i / 4);
    surf2Dwrite(-old, surface, i % 4 * 4, i / 4);
    return old;
  });
  t = texture_of(plane);
  show("negated", [=] __device__(int i) { return tex2D<float>(t, i % 4, i / 4); });
}
