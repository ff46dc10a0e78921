#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ptxlab {

using Shape = std::array<int64_t, 3>;

inline int64_t volume(const Shape& shape) { return shape[0] * shape[1] * shape[2]; }

// Of the thread or block with this number.
inline Shape position_in(const Shape& shape, int64_t index) {
  return {index % shape[0], index / shape[0] % shape[1], index / (shape[0] * shape[1])};
}

struct Patch {
  uint64_t offset = 0;
  std::string bytes;
};

struct Buffer {
  std::string name;
  uint64_t size = 0;
  // Repeated to fill the buffer. Empty for a module variable that keeps its initial value.
  std::string pattern;
  bool is_variable = false;
  bool is_updated = false;  // read and written, so that one launch changes what the next one sees
  uint64_t margin = 0;      // mapped memory around it, to find out which buffer a kernel overruns
  uint64_t element_size = 1;
  bool is_only_read = false;   // as far as its uses could be followed
  std::vector<Patch> patches;  // over the pattern
};

// Where a kernel finds a buffer: through a pointer among its parameters, or as a variable of its module.
struct BufferUse {
  size_t buffer = 0;
  uint32_t parameter_offset = 0;
  std::string variable;
};

// One launch, with nothing left to infer.
struct Launch {
  size_t module = 0;
  std::string symbol;
  Shape grid{1, 1, 1};
  Shape block{1, 1, 1};
  int64_t shared_bytes = 0;
  std::string parameters;
  std::vector<BufferUse> uses;
};

// Launches of several kernels over the same data.
struct Workload {
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
};

}  // namespace ptxlab
