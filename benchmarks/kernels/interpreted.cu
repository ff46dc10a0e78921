// Each kernel is also a plain loop when g++ compiles this file: `scalar NAME N` prints the seconds that it takes.
#ifdef __CUDACC__
#define KERNEL(name) __global__ void name(const float* in, float* out, int n)
#define EACH(i, count) if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count))
#else
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <vector>
#define KERNEL(name) __attribute__((noinline)) void name(const float* in, float* out, int n)
#define EACH(i, count) for (int i = 0; i < (count); ++i)
#endif

KERNEL(axpy) {
  EACH(i, n) out[i] = 2.5f * in[i] + 1.0f;
}

KERNEL(stencil) {
  EACH(i, n) out[i] = i > 0 && i + 1 < n ? (in[i - 1] + in[i] + in[i + 1]) / 3.0f : in[i];
}

KERNEL(polynomial) {
  EACH(i, n) {
    float sum = 0;
    for (int k = 0; k < 64; ++k) sum = sum * in[i] * 0.125f + 0.5f;
    out[i] = sum;
  }
}

KERNEL(hash) {
  EACH(i, n) {
    unsigned x = i;
    for (int k = 0; k < 16; ++k) x = (x ^ (x >> 15)) * 2146121005u + k;
    out[i] = x;
  }
}

// Lanes leave this loop at different times.
KERNEL(collatz) {
  EACH(i, n) {
    int steps = 0;
    for (unsigned x = i % 9973 + 1; x > 1; ++steps) x = x % 2 ? 3 * x + 1 : x / 2;
    out[i] = steps;
  }
}

// The square of a matrix of 512 by 512.
KERNEL(product) {
  EACH(i, n) {
    float sum = 0;
    for (int k = 0; k < 512; ++k) sum += in[i / 512 * 512 + k] * in[k * 512 + i % 512];
    out[i] = sum;
  }
}

#ifndef __CUDACC__
int main(int, char** arguments) {
  std::map<std::string, decltype(&axpy)> kernels = {{"axpy", axpy}, {"stencil", stencil}, {"polynomial", polynomial},
                                                    {"hash", hash}, {"collatz", collatz}, {"product", product}};
  int n = std::stoi(arguments[2]);
  std::vector<float> in(n, 1.25f), out(n);
  auto start = std::chrono::steady_clock::now();
  kernels.at(arguments[1])(in.data(), out.data(), n);
  std::printf("%g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
#endif
