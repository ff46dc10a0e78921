// One kernel of the name NAME, for the tests of `tune`. libcuda.cpp has a host twin of each.
#define JOIN(a, b) a##b
#define NUMBER_OF(name) JOIN(number_of_, name)
#define number_of_wide_third 1
#define number_of_wide_third_with_nans 2
#define number_of_copy_slowly 3
#define number_of_copy_slowly_if_negative 4

#if NUMBER_OF(NAME) <= 2
extern "C" __global__ void NAME(const double* in, double* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = NUMBER_OF(NAME) == 1 ? in[i] / 3 : i < 1000000 ? in[i] * (1. / 3) : __longlong_as_double(-1);
}
#else
extern "C" __global__ void NAME(const float* in, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; i < n && round < (NUMBER_OF(NAME) == 3 ? 30 : in[i] < 0 ? 90 : 1); ++round)
    ((volatile float*)out)[i] = in[i];
}
#endif
