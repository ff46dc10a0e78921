// What differs between the versions of the stand-in driver.
#include <cuda.h>
#undef cuEventElapsedTime

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
  *version = STAND_IN_VERSION;
  return CUDA_SUCCESS;
}

#if STAND_IN_VERSION >= 12080
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent stop) {
  return cuEventElapsedTime(milliseconds, start, stop);
}
#endif
