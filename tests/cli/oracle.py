"""Launches the kernels of generated.py with no help from ptxlab, and compares bytes: on a GPU through the driver, or on
this processor as C++ with a coroutine for each thread."""

import ctypes
import subprocess
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

LAUNCHES = 9
ON_THE_HOST = """#include <ucontext.h>
#include <cstring>
#define __global__
#define __device__
#define __shared__ static
static struct { int x; } threadIdx, blockIdx;
static ucontext_t scheduler, threads[64];
static char stacks[64][1 << 15];
static struct { void (*kernel)(const void*, void*, int, int); const void* in; void* out; int n, rounds, left; } job;
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
static void __threadfence() {}
static float __int_as_float(int from) { float to; memcpy(&to, &from, 4); return to; }
static int __float_as_int(float from) { int to; memcpy(&to, &from, 4); return to; }
static void run_thread() { job.kernel(job.in, job.out, job.n, job.rounds); --job.left; }
extern "C" void launch(decltype(job.kernel) kernel, const void* in, void* out, int n, int rounds) {
  for (blockIdx.x = 0; blockIdx.x * 64 < n; ++blockIdx.x) {
    job = {kernel, in, out, n, rounds, 64};
    for (int t = 0; t < 64; ++t) {
      getcontext(&threads[t]);
      threads[t].uc_stack = {stacks[t], 0, sizeof stacks[t]};
      threads[t].uc_link = &scheduler;
      makecontext(&threads[t], run_thread, 0);
    }
    while (job.left > 0)
      for (threadIdx.x = 0; threadIdx.x < 64; ++threadIdx.x) swapcontext(&scheduler, &threads[threadIdx.x]);
  }
}
"""


class Oracle:
    def differs(self, number, size, data, n, rounds, state, launches=LAUNCHES):
        """Over several launches in a row. No value can pass for both ways of filling the output."""
        for launch in range(launches):
            before = bytes([0xA5 if launch % 2 else 0x3C]) * (size * n)
            left = [self.run(side, number, data, before, n, rounds, state if launch == 0 else None) for side in (0, 1)]
            if left[0] != left[1]:
                return True
        return False


class Host(Oracle):
    def __init__(self, ptxlab, files):
        ptxlab.write("host.h", ON_THE_HOST)
        for file in files:
            flags = ["-w", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic", "-include", "host.h", "-x", "c++"]
            subprocess.run(["g++", *flags, file, "-o", f"{file}.so"], cwd=ptxlab.folder, check=True)
        self.libraries = [ctypes.CDLL(ptxlab.folder / f"{file}.so") for file in files]

    def run(self, side, number, data, before, n, rounds, state):
        library = self.libraries[side]
        variable = (ctypes.c_char * 4).in_dll(library, f"state{number}")
        variable.raw = state or variable.raw
        out = ctypes.create_string_buffer(before)
        library.launch(library[f"k{number}"], data, out, n, rounds)
        return out.raw, variable.raw


class Gpu(Oracle):
    def __init__(self, ptxlab, files):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))
        self.modules = []
        for file in files:
            ptxlab.nvcc("-w", "-cubin", "-arch=sm_90", file, "-o", f"{file}.cubin")
            self.modules.append(self.make("cuModuleLoad", bytes(ptxlab.folder / f"{file}.cubin")))
        self.buffers = [self.make("cuMemAlloc_v2", c_size_t(1 << 22)) for _ in range(2)]

    def call(self, name, *arguments):
        status = self.driver[name](*arguments)
        assert status == 0, (name, status)

    def make(self, name, *arguments):
        made = c_uint64()
        self.call(name, byref(made), *arguments)
        return made

    def read(self, address, size):
        content = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", content, address, c_size_t(size))
        return content.raw

    def run(self, side, number, data, before, n, rounds, state):
        kernel = self.make("cuModuleGetFunction", self.modules[side], f"k{number}".encode())
        variable = self.make("cuModuleGetGlobal_v2", None, self.modules[side], f"state{number}".encode())
        for address, content in zip([*self.buffers, variable], [data, before, state], strict=True):
            if content:
                self.call("cuMemcpyHtoD_v2", address, content, c_size_t(len(content)))
        values = [*self.buffers, c_int(n), c_int(rounds)]
        parameters = (c_void_p * 4)(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", kernel, -(-n // 64), 1, 1, 64, 1, 1, 0, None, parameters, None)
        return self.read(self.buffers[1], len(before)), self.read(variable, 4)
