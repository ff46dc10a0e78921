// Real kernels in bulk: CUB's and Thrust's algorithms over several types.
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/merge.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

#include <cub/cub.cuh>

template <class T>
void use(T* in, T* out, int* values, int n) {
  size_t bytes = 0;
  cub::DeviceRadixSort::SortPairs(in, bytes, in, out, values, values, n);
  cub::DeviceReduce::Sum(in, bytes, in, out, n);
  cub::DeviceScan::InclusiveSum(in, bytes, in, out, n);
  cub::DeviceMergeSort::SortKeys(in, bytes, in, n, cuda::std::less<T>());
  cub::DeviceSelect::Flagged(in, bytes, in, values, out, values, n);
  thrust::transform(thrust::device, in, in + n, out, cuda::std::negate<T>());
  thrust::merge(thrust::device, in, in + n, in, in + n, out);
}

#define USE(T) template void use(T*, T*, int*, int);
USE(unsigned char)
USE(short)
USE(int)
USE(long long)
USE(float)
USE(double)
