// What the stand-in CUDA runtime, inside the user's program, asks of ptxlab. Each request and reply is one of these
// structs and then `payload_bytes` more. ptxlab carries the stand-in's source, so the format has no version.
#pragma once

#include <array>
#include <cstdint>

namespace ptxlab::runtime {

// Each comment lists the request's values, and after an arrow the reply's.
enum class Call : uint64_t {
  start,          // -> capability, multiprocessors, L2 bytes, memory bytes, whether the host may share memory
  find_module,    // the payload names its kernels and variables, one a line -> module
  find_kernel,    // module; the name -> kernel, registers, shared bytes, stack bytes, most threads; parameter sizes
  find_variable,  // module, whether the host shares it; the name -> address, bytes; the file to map
  allocate,       // bytes, whether the host shares it -> address, or 0; the file to map
  release,        // address
  copy,           // stream, to, from, bytes, whether one end is meant to be the host's
  upload,         // stream, to; the bytes
  download,       // stream, from, bytes -> the bytes
  fill,           // stream, to, bytes, value
  // stream, kernel, grid, block, shared bytes, their limit, cluster, its limit, whether cooperative; the parameters
  launch,          // -> a LaunchOutcome
  error_was_seen,  //
  create_stream,   // whether it waits for the default stream -> stream
  record_event,    // stream, event
  wait_for_event,  // stream, event
  finish_stream,   // stream -> whether an assertion has failed; what kernels printed
  finish_event,    // event -> the same
  finish_all,      // -> the same
  next_function,   // the two functions' addresses; what the last call returned -> 1 + which one, or 0; its arguments
  unsupported,     // what, in words
};

enum class LaunchOutcome : uint64_t { ran, bad_shape, too_much_shared_memory, too_many_threads };

constexpr uint64_t default_stream = 0;

using Callers = std::array<uint64_t, 24>;  // return addresses, the innermost first

struct Request {
  Call call = Call::start;
  std::array<uint64_t, 15> values{};
  Callers callers{};
  uint64_t payload_bytes = 0;
};

struct Reply {
  std::array<uint64_t, 5> values{};
  uint64_t payload_bytes = 0;
};

// Each allocation has a window of 2^40 addresses, as the interpreter's buffers do. The first ones are free in a process
// too, and hold memory that the host shares. The others lie past a process's last address, so that host code which uses
// a device pointer crashes, as it would beside a GPU.
constexpr int window_shift = 40;
constexpr uint64_t first_shared_window = 2;
constexpr uint64_t last_shared_window = 100;
constexpr uint64_t first_device_window = 128;

// A host function's arguments each start at a multiple of this.
constexpr uint64_t argument_alignment = 16;

}  // namespace ptxlab::runtime
