// CUDA arrays, which are plain rows here, and texture and surface objects.
#include <algorithm>
#include <set>

#include "connection.hpp"
#include "texture.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit declares these calls.
namespace ptxlab::runtime {
namespace {

using Arrays = std::set<cudaArray_const_t>;

const Texture& layout_of(cudaArray_const_t array) {
  auto lock = lock_tables();
  if (lasting<Arrays>().count(array) == 0) stop_at("uses a CUDA array that is freed, or was never allocated");
  return *reinterpret_cast<const Texture*>(array);
}

size_t element_bytes(const Texture& texture) { return size_t{texture.channels} * texture.channel_bytes; }

char* byte_at(cudaArray_const_t array, size_t byte, size_t row) {
  return pointer_of<char*>(layout_of(array).data) + row * layout_of(array).row_bytes + byte;
}

Texture layout_for(const cudaChannelFormatDesc& format, const cudaExtent& extent) {
  // What a host function does must run on a GPU too, which has its own objects.
  if (!card().shares_memory) stop_at("creates a texture or a CUDA array");
  Texture made;
  for (int bits : {format.x, format.y, format.z, format.w}) made.channels += bits == format.x ? 1 : 0;
  made.channel_bytes = format.x / 8;
  if (format.f > cudaChannelFormatKindFloat || (format.x != 8 && format.x != 16 && format.x != 32) ||
      made.channels == 3 || format.x + format.y + format.z + format.w != made.channels * format.x)
    stop_at("uses an unusual channel format");
  made.number = static_cast<Texture::Number>(format.f);
  for (size_t axis = 0; axis < 3; ++axis)
    made.lengths.at(axis) = std::max<size_t>(std::array{extent.width, extent.height, extent.depth}.at(axis), 1);
  made.row_bytes = extent.width * element_bytes(made);
  return made;
}

Texture layout_for(const cudaResourceDesc& resource) {
  if (resource.resType == cudaResourceTypeArray) return layout_of(resource.res.array.array);
  if (resource.resType == cudaResourceTypeMipmappedArray) stop_at("uses a mipmap");
  if (resource.resType == cudaResourceTypeLinear) {
    const auto& row = resource.res.linear;
    Texture made = layout_for(row.desc, {});
    made.lengths[0] = row.sizeInBytes / element_bytes(made);
    made.data = number_of(row.devPtr);
    return made;
  }
  const auto& rows = resource.res.pitch2D;
  Texture made = layout_for(rows.desc, {rows.width, rows.height, 1});
  made.row_bytes = rows.pitchInBytes;
  made.data = number_of(rows.devPtr);
  return made;
}

bool is_valid_memory(const cudaResourceDesc& resource, const Texture& texture) {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  cudaPointerAttributes memory;
  cudaPointerGetAttributes(&memory, pointer_of(texture.data));
  return memory.devicePointer && texture.data % device.textureAlignment == 0 && texture.lengths[0] > 0 &&
         (resource.resType != cudaResourceTypePitch2D || texture.row_bytes % device.texturePitchAlignment == 0);
}

cudaError_t create_object(unsigned long long* object, const Texture& texture) {
  return outside_captures([&] {
    void* place = nullptr;
    cudaError_t error = cudaMalloc(&place, sizeof texture);
    *object = number_of(place);
    return error != cudaSuccess ? error : cudaMemcpy(place, &texture, sizeof texture, cudaMemcpyHostToDevice);
  });
}

bool holds(cudaArray_const_t array, size_t end_byte, size_t end_row) {
  return end_byte <= layout_of(array).row_bytes && end_row <= layout_of(array).lengths[1];
}

}  // namespace

cudaMemcpy3DParms without_arrays(cudaMemcpy3DParms box) {
  auto replace = [](cudaArray_const_t array, cudaPitchedPtr& memory, cudaPos& start) {
    if (!array) return;
    memory = {byte_at(array, 0, 0), layout_of(array).row_bytes, 0, layout_of(array).lengths[1]};
    start.x *= element_bytes(layout_of(array));
  };
  replace(box.srcArray, box.srcPtr, box.srcPos);
  replace(box.dstArray, box.dstPtr, box.dstPos);
  if (cudaArray_const_t array = box.srcArray ? box.srcArray : box.dstArray)
    box.extent.width *= element_bytes(layout_of(array));
  return box;
}

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent,
                              unsigned flags) {
  if ((flags & cudaArrayCubemap) != 0) stop_at("uses a cube map");
  if (extent.width == 0) return finish_with(cudaErrorInvalidValue);
  Texture layout = layout_for(*format, extent);
  void* data = nullptr;
  cudaError_t error = cudaMalloc(&data, layout.row_bytes * layout.lengths[1] * layout.lengths[2]);
  layout.data = number_of(data);
  auto lock = lock_tables();
  if (error == cudaSuccess) lasting<Arrays>().insert(*array = reinterpret_cast<cudaArray_t>(new Texture(layout)));
  return error;
}
cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width, size_t height,
                            unsigned flags) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}
cudaError_t cudaFreeArray(cudaArray_t array) {
  if (!array) return finish_with();
  cudaError_t error = cudaFree(byte_at(array, 0, 0));
  auto lock = lock_tables();
  delete &layout_of(array);
  lasting<Arrays>().erase(array);
  return error;
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t byte, size_t row, const void* from, size_t pitch, size_t width,
                                size_t height, cudaMemcpyKind kind) {
  if (!holds(to, byte + width, row + height)) return finish_with(cudaErrorInvalidValue);
  return cudaMemcpy2D(byte_at(to, byte, row), layout_of(to).row_bytes, from, pitch, width, height, kind);
}
cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t byte, size_t row, const void* from, size_t pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  if (!holds(to, byte + width, row + height)) return finish_with(cudaErrorInvalidValue);
  return cudaMemcpy2DAsync(byte_at(to, byte, row), layout_of(to).row_bytes, from, pitch, width, height, kind, stream);
}
cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t byte, size_t row, size_t width,
                                  size_t height, cudaMemcpyKind kind) {
  if (!holds(from, byte + width, row + height)) return finish_with(cudaErrorInvalidValue);
  return cudaMemcpy2D(to, pitch, byte_at(from, byte, row), layout_of(from).row_bytes, width, height, kind);
}
cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t byte, size_t row, const void* from, size_t bytes,
                              cudaMemcpyKind kind) {
  return cudaMemcpy(byte_at(to, byte, row), from, bytes, kind);
}
cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t byte, size_t row, size_t bytes,
                                cudaMemcpyKind kind) {
  return cudaMemcpy(to, byte_at(from, byte, row), bytes, kind);
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* object, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* use, const cudaResourceViewDesc* view) {
  if (view || use->sRGB != 0 || std::count(std::begin(use->borderColor), std::end(use->borderColor), 0.0F) < 4)
    stop_at("creates a texture with a view, sRGB or a border colour");
  Texture made = layout_for(*resource);
  if (!is_valid_memory(*resource, made)) return finish_with(cudaErrorInvalidValue);
  bool is_plain_row = resource->resType == cudaResourceTypeLinear;
  made.has_normalised_coordinates = use->normalizedCoords != 0 && !is_plain_row;
  made.is_filtered = use->filterMode == cudaFilterModeLinear && !is_plain_row;
  made.has_normalised_values =
      use->readMode == cudaReadModeNormalizedFloat && made.number != Texture::Number::real && made.channel_bytes < 4;
  if (made.is_filtered && made.number != Texture::Number::real && !made.has_normalised_values)
    return finish_with(cudaErrorInvalidFilterSetting);
  for (size_t axis = 0; axis < 3; ++axis) {
    auto edge = is_plain_row ? Texture::Edge::zero : static_cast<Texture::Edge>(use->addressMode[axis]);
    made.edges.at(axis) = made.has_normalised_coordinates || edge == Texture::Edge::zero ? edge : Texture::Edge::clamp;
  }
  return create_object(object, made);
}
cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* object, const cudaResourceDesc* resource) {
  return resource->resType == cudaResourceTypeArray ? create_object(object, layout_for(*resource))
                                                    : finish_with(cudaErrorInvalidValue);
}
cudaError_t cudaDestroyTextureObject(cudaTextureObject_t object) { return cudaFree(pointer_of(object)); }
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t object) { return cudaFree(pointer_of(object)); }
}

}  // namespace ptxlab::runtime
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
