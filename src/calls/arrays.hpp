// Reading and writing a framework's arrays, wherever they lie.
#pragma once

#include "calls/callables.hpp"
#include "model/device.hpp"

namespace ptxlab::calls {

// What free memory is filled with. As a float of any width each is near the largest, so that it also spoils a sum that
// starts from it.
constexpr std::array<uint8_t, 2> poisons = {0x7b, 0xfb};

// An array's elements on the host, in C order. FP8 is widened to half, which holds it exactly.
struct Values {
  std::string name;
  Scalar type = Scalar::u8;
  Fp8 fp8 = Fp8::none;
  std::vector<int64_t> shape;
  std::shared_ptr<char> bytes;

  // Its bytes are not yet set.
  static Values like(const Array& array);
  Values copy() const;
  int64_t count() const;
  std::string_view view() const { return {bytes.get(), static_cast<size_t>(count() * size_of(type))}; }
  uint64_t bits(int64_t index) const;
  double number(int64_t index) const;
  void set(int64_t index, uint64_t value) const;
  // To numbers[0] onward.
  void numbers(int64_t first, int64_t how_many, double* numbers) const;
  // The relative size of one rounding; 0 for integers.
  double rounding() const;
  // "x[3, 17]"
  std::string name_at(int64_t index) const;
  // "f32[64, 4096]"
  std::string type_text() const;
};

// From its lowest byte to its highest.
recorder::Range span_of(const Array& array);
// Of the element with this number in C order, in bytes from the array's address.
int64_t offset_of(const Array& array, int64_t index);

// The memory of this process, with the GPUs that it already uses. All throw FaultError once a kernel has faulted.
class CallerMemory {
 public:
  // For all streams of all those GPUs.
  void wait();
  // The first of them, as wait() last saw it.
  const std::optional<DeviceInfo>& gpu() const { return gpu_; }

  Values read(const Array& array);
  void write(const Array& array, const Values& values);
  // FP8 is not for this.
  void write_element(const Array& array, int64_t index, uint64_t bits);
  void fill(const Array& array, uint8_t byte);

 private:
  void read_bytes(const Array& array, recorder::Range range, char* to);
  void write_bytes(const Array& array, recorder::Range range, const char* from);
  void on_gpu(const std::function<void()>& work);

  std::map<int, void*> contexts_;  // by device
  std::optional<DeviceInfo> gpu_;
};

}  // namespace ptxlab::calls
