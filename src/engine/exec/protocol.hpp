// The messages between ptxlab and its worker. Each is a 64-bit length, then that many bytes of MessagePack. Both ends
// are the same binary, so the format has no version.
#pragma once

#include <map>

#include "base/process.hpp"
#include "model/device.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::exec {

struct ModuleImage {
  size_t id = 0;
  std::string image;  // empty if a relay already has it
};

// All that it takes to lower a kernel elsewhere.
struct PortableProgram {
  std::string ptx;
  std::string symbol;
  semantics::MachineLines machine;
};

// The first request to a relay.
struct Handshake {
  std::optional<int> gpu;  // without it, or if there is none, the interpreter
  bool will_run = true;
  double timeout_seconds = 0;
  uint64_t most_steps = 0;
};

struct Request {
  std::optional<Handshake> handshake;
  std::vector<ModuleImage> modules;  // for a worker to load first; for a relay to use from now on
  std::optional<RunRequest> run;
  std::optional<TimingRequest> time;
};

// A worker's first reply is unasked, and lists the devices. So does a relay's to the handshake.
struct Reply {
  std::vector<DeviceInfo> devices;
  std::optional<Fault> failure;
  RunResult run;
  TimingResult time;
  std::string host;
  std::optional<DeviceInfo> interpreter;  // if the relay uses that
};

// A message of no length.
constexpr std::string_view still_busy("\0\0\0\0\0\0\0\0", 8);

// With the length in front.
std::string encode(const Request& request);
std::string encode(const Reply& reply);
// From standard input; empty at its end.
std::optional<Request> receive_request();
// `patience` is for the reply's start, and `later_patience` for the rest.
ChildProcess::Transfer receive(const ChildProcess& child, Reply& reply, double patience, double later_patience);

std::string encode(const PortableProgram& program);
PortableProgram decode_program(std::string_view image);

}  // namespace ptxlab::exec
