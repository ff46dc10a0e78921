// The messages between ptxlab and its worker. Each is a 64-bit length, then that many bytes. Both ends are the same
// binary, so the format has no version.
#pragma once

#include "base/process.hpp"
#include "model/device.hpp"

namespace ptxlab::exec {

// The first request to a relay.
struct Handshake {
  std::optional<int> gpu;  // without it, or if there is none, the interpreter
  bool will_run = true;
};

struct Request {
  std::optional<Handshake> handshake;
  std::vector<ModuleRef> modules_to_load;
  Workload workload;
  size_t side = 0;
  std::optional<RunOptions> run;
  std::optional<TimingRequest> time;
  RunLimits limits;
};

// A worker's first reply is unasked, and lists the devices. So does a relay's to the handshake.
struct Reply {
  std::vector<DeviceInfo> devices;
  std::optional<Fault> fault;
  RunResult run;
  TimingResult time;
  std::string host;
  std::optional<DeviceInfo> interpreter;  // if the relay uses that
};

// A message of no length.
constexpr std::string_view still_busy("\0\0\0\0\0\0\0\0", 8);

struct Encoder;
struct Decoder;

// The two ends of one connection. They remember the kernels and modules that have passed, so each travels once.
class RequestWriter {
 public:
  RequestWriter();
  std::string encode(const Request& request);

 private:
  std::shared_ptr<Encoder> encoder_;
};

class RequestReader {
 public:
  RequestReader();
  // Nothing at the stream's end.
  std::optional<Request> receive(std::FILE* stream);

 private:
  std::shared_ptr<Decoder> decoder_;
};

std::string encode(const Reply& reply);
// `patience` is for the reply's start, and `later_patience` for the rest.
ChildProcess::Transfer receive(const ChildProcess& child, Reply& reply, double patience, double later_patience);

}  // namespace ptxlab::exec
