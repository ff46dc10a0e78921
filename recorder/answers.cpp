#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {

// NOLINTBEGIN(performance-no-int-to-ptr): ptxlab hands back the addresses and handles that it was told.
Answer answer(const Question& question, SharedMemory& shared) {
  auto* function = reinterpret_cast<CUfunction>(question.function);
  auto [address, size] = question.range;
  char* window = shared.window.data();
  switch (question.kind) {
    case Question::Kind::code: return code_of(function, question.symbol);
    case Question::Kind::variable: return variable_of(function, question.symbol);
    case Question::Kind::read_image: std::memcpy(window, reinterpret_cast<const char*>(address), size); return {};
    default:
      // A graph may copy from the host's memory. What is nowhere must not crash the program, and reads as zeros.
      iovec to{window, size};
      iovec from{reinterpret_cast<void*>(address), size};
      if (RECORDER_DRIVER(cuMemcpyDtoH)(window, address, size) != CUDA_SUCCESS &&
          std::cmp_not_equal(::process_vm_readv(::getpid(), &to, 1, &from, 1, 0), size))
        std::memset(window, 0, size);
      return {};
  }
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace ptxlab::recorder
