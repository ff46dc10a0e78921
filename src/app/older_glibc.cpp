// The static libstdc++ refers to this one function of glibc 2.36, which would keep a copy of the binary from starting
// on the many GPU machines that have 2.35.
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>

extern "C" uint32_t arc4random() noexcept {
  uint32_t value = 0;
  if (::getrandom(&value, sizeof value, 0) != sizeof value) std::abort();
  return value;
}
