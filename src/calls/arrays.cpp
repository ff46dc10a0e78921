#include "calls/arrays.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/gpu/context.hpp"

namespace ptxlab::calls {
namespace {

int fp8_fraction_bits(Fp8 format) { return format == Fp8::e4m3 || format == Fp8::e4m3_fnuz ? 3 : 2; }

double fp8_number(Fp8 format, unsigned byte) {
  int fraction = fp8_fraction_bits(format);
  bool has_one_zero = format == Fp8::e4m3_fnuz || format == Fp8::e5m2_fnuz;
  if (has_one_zero ? byte == 0x80 : (byte & 0x7f) > (format == Fp8::e4m3 ? 0x7eU : 0x7cU)) return NAN;
  int exponent = static_cast<int>(byte & 0x7f) >> fraction;
  int bias = (1 << (6 - fraction)) - (has_one_zero ? 0 : 1);
  auto digits = static_cast<double>((byte & low_bits(fraction)) + (exponent == 0 ? 0 : 1 << fraction));
  double size =
      format == Fp8::e5m2 && exponent == 31 ? HUGE_VAL : std::ldexp(digits, std::max(exponent, 1) - bias - fraction);
  return (byte & 0x80) != 0 ? -size : size;
}

// Between the bytes of an FP8 format and the bits of halves. A half that it lacks goes to the nearest that it has.
struct Fp8Tables {
  std::array<uint16_t, 256> widened{};
  std::vector<uint8_t> narrowed = std::vector<uint8_t>(1 << 16);

  explicit Fp8Tables(Fp8 format) {
    std::map<double, uint8_t> bytes;
    for (unsigned byte = 0; byte < 256; ++byte) {
      double number = fp8_number(format, byte);
      widened.at(byte) = from_double(Format::f16, number);
      if (std::isfinite(number)) bytes.emplace(number, byte);
    }
    for (unsigned half = 0; half < narrowed.size(); ++half) {
      double number = to_double(Format::f16, half);
      auto above = std::isnan(number) ? bytes.find(0) : bytes.lower_bound(std::min(number, bytes.rbegin()->first));
      bool is_below_nearer = above != bytes.begin() && number - std::prev(above)->first < above->first - number;
      narrowed[half] = (is_below_nearer ? std::prev(above) : above)->second;
    }
    for (unsigned byte = 0; byte < 256; ++byte) narrowed[widened.at(byte)] = byte;
  }
};

const Fp8Tables& tables_of(Fp8 format) {
  static const std::array tables = {Fp8Tables(Fp8::e4m3), Fp8Tables(Fp8::e5m2), Fp8Tables(Fp8::e4m3_fnuz),
                                    Fp8Tables(Fp8::e5m2_fnuz)};
  return tables.at(static_cast<size_t>(format) - 1);
}

// Not zeroed, and in huge pages if it is large: page faults would take longer than the copy from a GPU.
std::shared_ptr<char> allocate(size_t size) {
  constexpr size_t huge_page = 2 << 20;
  void* bytes = size < huge_page ? std::malloc(size + 1) : std::aligned_alloc(huge_page, round_up(size, huge_page));
  if (!bytes) throw std::bad_alloc();
  if (size >= huge_page) ::madvise(bytes, size, MADV_HUGEPAGE);
  return {static_cast<char*>(bytes), std::free};
}

bool is_packed(const Array& array) {
  int64_t stride = 1;
  for (size_t axis = array.shape.size(); axis-- > 0; stride *= array.shape[axis])
    if (array.shape[axis] != 1 && array.strides[axis] != stride) return false;
  return array.fp8 == Fp8::none;
}

// Calls visit(the element's number in C order, its offset in bytes from the lowest).
void each_element(const Array& array, int64_t count, auto visit) {
  auto lowest = static_cast<int64_t>(span_of(array).address - array.address);
  int64_t row = array.shape.empty() ? 1 : array.shape.back();
  int64_t step = array.shape.empty() ? 0 : array.strides.back() * size_of(array.type);
  for (int64_t first = 0; first < count; first += row)
    for (int64_t column = 0, start = offset_of(array, first) - lowest; column < row; ++column)
      visit(first + column, start + column * step);
}

template <class T>
void widen(const char* bytes, int64_t count, double* numbers, auto convert) {
  for (int64_t index = 0; index < count; ++index) {
    T value;
    std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
    numbers[index] = convert(value);
  }
}

}  // namespace

Values Values::like(const Array& array) {
  Values values{array.name, array.fp8 == Fp8::none ? array.type : Scalar::f16, array.fp8, array.shape};
  values.bytes = allocate(values.count() * size_of(values.type));
  return values;
}

Values Values::copy() const {
  Values other = *this;
  other.bytes = allocate(view().size());
  std::ranges::copy(view(), other.bytes.get());
  return other;
}

int64_t Values::count() const { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

uint64_t Values::bits(int64_t index) const {
  uint64_t value = 0;
  std::memcpy(&value, bytes.get() + index * size_of(type), size_of(type));
  return value;
}

void Values::set(int64_t index, uint64_t value) const {
  if (fp8 != Fp8::none) value = tables_of(fp8).widened.at(tables_of(fp8).narrowed.at(value));
  std::memcpy(bytes.get() + index * size_of(type), &value, size_of(type));
}

double Values::number(int64_t index) const {
  double value = 0;
  numbers(index, 1, &value);
  return value;
}

void Values::numbers(int64_t first, int64_t how_many, double* numbers) const {
  static const std::vector<float> halves = [] {
    std::vector<float> all(1 << 16);
    for (size_t half = 0; half < all.size(); ++half) all[half] = static_cast<float>(to_double(Format::f16, half));
    return all;
  }();
  const char* start = bytes.get() + first * size_of(type);
  switch (type) {
    case Scalar::f64: widen<double>(start, how_many, numbers, std::identity()); break;
    case Scalar::f32: widen<float>(start, how_many, numbers, std::identity()); break;
    case Scalar::f16: widen<uint16_t>(start, how_many, numbers, [](uint16_t half) { return halves[half]; }); break;
    case Scalar::bf16:
      widen<uint16_t>(start, how_many, numbers, [](uint32_t high) { return std::bit_cast<float>(high << 16); });
      break;
    default:
      for (int64_t index = 0; index < how_many; ++index)
        numbers[index] = static_cast<double>(decode(type, bits(first + index)));
  }
}

double Values::rounding() const {
  return !is_float(type) ? 0 : std::ldexp(0.5, fp8 == Fp8::none ? -fraction_bits(type) : -fp8_fraction_bits(fp8));
}

std::string Values::name_at(int64_t index) const {
  Strings places(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) places[axis] = std::to_string(index % shape[axis]);
  return shape.empty() ? name : sformat("{}[{}]", name, join(places, ", "));
}

std::string Values::type_text() const {
  constexpr std::array fp8_names = {"", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"};
  Strings extents;
  for (int64_t extent : shape) extents.push_back(std::to_string(extent));
  return sformat("{}[{}]", fp8 == Fp8::none ? name_of(type) : fp8_names.at(static_cast<size_t>(fp8)),
                 join(extents, ", "));
}

recorder::Range span_of(const Array& array) {
  std::array<int64_t, 2> ends = {0, 1};
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] == 0) return {array.address, 0};
    ends.at(array.strides[axis] < 0 ? 0 : 1) += (array.shape[axis] - 1) * array.strides[axis];
  }
  return {array.address + static_cast<uint64_t>(ends[0] * size_of(array.type)),
          static_cast<uint64_t>((ends[1] - ends[0]) * size_of(array.type))};
}

int64_t offset_of(const Array& array, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = array.shape.size(); axis-- > 0; index /= array.shape[axis])
    offset += index % array.shape[axis] * array.strides[axis];
  return offset * size_of(array.type);
}

void CallerMemory::wait() {
  // The driver is never started here, so that a process that does not use a GPU is left so.
  int count = 0;
  if (contexts_.empty() && !::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD)) return;
  if (PTXLAB_DRIVER(cuDeviceGetCount)(&count) != CUDA_SUCCESS) return;
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    unsigned flags = 0;
    int is_active = 0;
    if (contexts_.contains(index) || PTXLAB_DRIVER(cuDeviceGet)(&device, index) != CUDA_SUCCESS ||
        PTXLAB_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &is_active) != CUDA_SUCCESS || is_active == 0)
      continue;
    // The framework holds it, so it needs no holding here.
    CUcontext context = nullptr;
    CUDA_CHECKED(cuDevicePrimaryCtxRetain, &context, device);
    CUDA_CHECKED(cuDevicePrimaryCtxRelease, device);
    contexts_[index] = context;
    if (!gpu_) gpu_ = gpu::list_devices().at(index);
  }
  for (const auto& [index, context] : contexts_) {
    CUDA_CHECKED(cuCtxPushCurrent, static_cast<CUcontext>(context));
    CUresult result = PTXLAB_DRIVER(cuCtxSynchronize)();
    PTXLAB_DRIVER(cuCtxPopCurrent)(nullptr);
    gpu::check(result, "cuCtxSynchronize");
  }
}

void CallerMemory::on_gpu(const std::function<void()>& work) {
  if (contexts_.empty()) wait();
  if (contexts_.empty())
    throw Error("an array lies on a GPU, but not in the primary CUDA context that frameworks share");
  CUDA_CHECKED(cuCtxPushCurrent, static_cast<CUcontext>(contexts_.begin()->second));
  std::shared_ptr<void> popper(nullptr, [](void*) { PTXLAB_DRIVER(cuCtxPopCurrent)(nullptr); });
  work();
}

// NOLINTBEGIN(performance-no-int-to-ptr): DLPack gives the address.
void CallerMemory::read_bytes(const Array& array, recorder::Range range, char* to) {
  if (range.size > 0 && array.is_on_gpu)
    on_gpu([&] { CUDA_CHECKED(cuMemcpyDtoH, to, range.address, range.size); });
  else
    std::copy_n(reinterpret_cast<const char*>(range.address), range.size, to);
}

void CallerMemory::write_bytes(const Array& array, recorder::Range range, const char* from) {
  if (range.size > 0 && array.is_on_gpu)
    on_gpu([&] { CUDA_CHECKED(cuMemcpyHtoD, range.address, from, range.size); });
  else
    std::copy_n(from, range.size, reinterpret_cast<char*>(range.address));
}

void CallerMemory::fill(const Array& array, uint8_t byte) {
  recorder::Range span = span_of(array);
  if (span.size > 0 && array.is_on_gpu)
    on_gpu([&] { CUDA_CHECKED(cuMemsetD8, span.address, byte, span.size); });
  else
    std::fill_n(reinterpret_cast<uint8_t*>(span.address), span.size, byte);
}
// NOLINTEND(performance-no-int-to-ptr)

Values CallerMemory::read(const Array& array) {
  Values values = Values::like(array);
  recorder::Range span = span_of(array);
  std::shared_ptr<char> spanned = is_packed(array) ? values.bytes : allocate(span.size);
  read_bytes(array, span, spanned.get());
  if (is_packed(array)) return values;
  int size = size_of(array.type);
  each_element(array, values.count(), [&](int64_t index, int64_t offset) {
    const char* element = spanned.get() + offset;
    if (array.fp8 == Fp8::none)
      std::memcpy(values.bytes.get() + index * size, element, size);
    else
      values.set(index, tables_of(array.fp8).widened.at(static_cast<uint8_t>(*element)));
  });
  return values;
}

void CallerMemory::write(const Array& array, const Values& values) {
  PTXLAB_ASSERT(array.is_writable && array.shape == values.shape);
  recorder::Range span = span_of(array);
  std::shared_ptr<char> spanned = is_packed(array) ? values.bytes : allocate(span.size);
  if (!is_packed(array)) {
    // What lies between the elements stays as it is.
    read_bytes(array, span, spanned.get());
    each_element(array, values.count(), [&](int64_t index, int64_t offset) {
      uint64_t bits = array.fp8 == Fp8::none ? values.bits(index) : tables_of(array.fp8).narrowed[values.bits(index)];
      std::memcpy(spanned.get() + offset, &bits, size_of(array.type));
    });
  }
  write_bytes(array, span, spanned.get());
}

void CallerMemory::write_element(const Array& array, int64_t index, uint64_t bits) {
  write_bytes(
      array,
      {array.address + static_cast<uint64_t>(offset_of(array, index)), static_cast<uint64_t>(size_of(array.type))},
      reinterpret_cast<const char*>(&bits));
}

}  // namespace ptxlab::calls
