// The messages between ptxlab and its worker. Each is a 64-bit length, then that many bytes of MessagePack. Both ends
// are the same binary, so the format has no version.
#pragma once

#include <map>

#include "gpu/requests.hpp"

namespace ptxlab::exec {

struct ModuleImage {
  size_t id = 0;
  std::string image;
};

struct Request {
  std::vector<ModuleImage> modules;  // to load first
  std::optional<gpu::RunRequest> run;
  std::optional<gpu::TimingRequest> time;
};

// The worker's first reply is unasked, and lists the devices.
struct Reply {
  std::vector<gpu::DeviceInfo> devices;
  std::optional<gpu::Failure> failure;
  gpu::RunResult run;
  gpu::TimingResult time;
};

// With the length in front.
std::string encode(const Request& request);
std::string encode(const Reply& reply);
Request decode_request(std::string_view body);
Reply decode_reply(std::string_view body);

}  // namespace ptxlab::exec
