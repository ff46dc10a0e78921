// What the recorder, inside the user's program, and ptxlab say to each other. The recorder only counts launches. Where
// ptxlab has asked to hear of one, it stops the program, tells of the launch, and answers questions until it is told to
// proceed. Both are built together, so the messages have no version.
#pragma once

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <cerrno>
#include <sstream>

namespace ptxlab::recorder {

// The folder holds the socket and the shared memory.
constexpr const char* folder_variable = "PTXLAB_RECORDER_FOLDER";
constexpr const char* cupti_variable = "PTXLAB_RECORDER_CUPTI";
constexpr const char* socket_name = "socket";
constexpr const char* shared_name = "shared";

// Of one kernel and shape, in all processes. Since ptxlab can read it, a count outlives a crash.
struct Tally {
  std::atomic<uint64_t> launches;
  std::atomic<uint64_t> ask_from;  // this count on
};

struct SharedMemory {
  std::array<Tally, 1 << 20> tallies;
  std::array<char, 32 << 20> window;  // through which the program's memory is read
};

struct Range {
  uint64_t address = 0;
  uint64_t size = 0;

  uint64_t end() const { return address + size; }
  void serialize(auto& archive) { archive(address, size); }
};

struct KernelStep {
  uint64_t function = 0;  // the handle that it was launched by
  std::string symbol;
  std::array<int64_t, 3> grid{1, 1, 1};
  std::array<int64_t, 3> block{1, 1, 1};
  std::array<int64_t, 3> cluster{1, 1, 1};
  int64_t shared_bytes = 0;
  bool is_cooperative = false;
  std::string parameters;

  void serialize(auto& archive) {
    archive(function, symbol, grid, block, cluster, shared_bytes, is_cooperative, parameters);
  }
};

struct CopyStep {
  Range to;
  uint64_t from = 0;

  void serialize(auto& archive) { archive(to, from); }
};

struct FillStep {
  Range to;
  std::string pattern;

  void serialize(auto& archive) { archive(to, pattern); }
};

struct AllocationStep {
  Range range;

  void serialize(auto& archive) { archive(range); }
};

// It may do anything to memory.
struct OpaqueStep {
  std::string what;

  void serialize(auto& archive) { archive(what); }
};

using Step = std::variant<KernelStep, CopyStep, FillStep, AllocationStep, OpaqueStep>;

// It starts a conversation, and comes again after the launch if ptxlab wants the outcome.
struct Notice {
  std::vector<Step> steps;  // one launch, or a graph's nodes in an order in which they may run
  bool is_graph = false;
  bool is_idle = false;  // the GPU has done all earlier work, so its memory may be read
  int capability = 0;
  std::vector<Range> allocations;
  std::string failure;  // of the recorder, or afterwards of the launch

  void serialize(auto& archive) { archive(steps, is_graph, is_idle, capability, allocations, failure); }
};

struct Question {
  enum class Kind { read_memory, read_image, code, variable, proceed };

  Kind kind = Kind::proceed;
  Range range;            // to put into the window
  uint64_t function = 0;  // whose code or variable is wanted
  std::string symbol;
  std::vector<uint32_t> tallies;  // one for each kernel among the steps
  bool wants_outcome = false;
  bool gives_up_graph = false;

  void serialize(auto& archive) { archive(kind, range, function, symbol, tallies, wants_outcome, gives_up_graph); }
};

// Code in the program's own memory. No two of a process have the same number.
struct Image {
  uint64_t number = 0;
  Range range;

  void serialize(auto& archive) { archive(number, range); }
};

struct Answer {
  Image source;               // the cubin, fatbin or PTX that the function was loaded from, if that was seen
  std::vector<Image> cubins;  // that the driver loaded, and that may be the function's
  Range variable;
  bool is_known_to_host = false;

  void serialize(auto& archive) { archive(source, cubins, variable, is_known_to_host); }
};

// Both are false once the other end has gone.
bool send_message(int socket, const auto& message) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(message);
  std::string framed = stream.str();
  uint64_t length = framed.size();
  framed.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  for (size_t done = 0; done < framed.size();) {
    ssize_t count = ::send(socket, &framed[done], framed.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

bool receive_message(int socket, auto& message) {
  auto receive = [&](void* to, size_t size) {
    for (size_t done = 0; done < size;) {
      ssize_t count = ::recv(socket, static_cast<char*>(to) + done, size - done, 0);
      if (count == 0 || (count < 0 && errno != EINTR)) return false;
      if (count > 0) done += static_cast<size_t>(count);
    }
    return true;
  };
  uint64_t length = 0;
  if (!receive(&length, sizeof length)) return false;
  std::string body(length, '\0');
  if (!receive(body.data(), length)) return false;
  std::istringstream stream(body);
  cereal::BinaryInputArchive{stream}(message);
  return true;
}

// A socket's path may be only about a hundred bytes long, so it goes through a descriptor of the folder.
inline std::string socket_path(int folder) { return "/proc/self/fd/" + std::to_string(folder) + "/" + socket_name; }

}  // namespace ptxlab::recorder
