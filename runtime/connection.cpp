#include "connection.hpp"

#include <execinfo.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "functions.hpp"

namespace ptxlab::runtime {
namespace {

int from_ptxlab = -1;
int to_ptxlab = -1;
thread_local cudaError_t last_error = cudaSuccess;
std::atomic<cudaError_t> lasting_error = cudaSuccess;

// ptxlab speaks over the standard streams, so they are moved aside before any of the program's code runs.
void take_streams() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  from_ptxlab = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 100);
  to_ptxlab = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 100);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  // So that nothing is lost if the program is stopped.
  ::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
}
[[gnu::used, gnu::section(".preinit_array")]] void (*const before_all)() = take_streams;

template <class Move, class Byte>
void move_all(Move move, int descriptor, Byte* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = move(descriptor, bytes + done, size - done);
    if (count > 0)
      done += static_cast<size_t>(count);
    else if (count == 0 || errno != EINTR)
      ::_exit(EXIT_FAILURE);
  }
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_tables() { return std::unique_lock(lasting<std::recursive_mutex>()); }

Callers callers_here() {
  Callers callers{};
  ::backtrace(reinterpret_cast<void**>(callers.data()), callers.size());
  return callers;
}

Answer ask(Call call, const decltype(Request::values)& values, std::string_view payload, const Callers& callers) {
  auto lock = lock_tables();
  check_against_captures(call, values[0]);
  Request request{call, values, callers, payload.size()};
  move_all(::write, to_ptxlab, reinterpret_cast<const char*>(&request), sizeof request);
  move_all(::write, to_ptxlab, payload.data(), payload.size());
  Reply reply;
  move_all(::read, from_ptxlab, reinterpret_cast<char*>(&reply), sizeof reply);
  Answer answer{reply.values, std::string(reply.payload_bytes, '\0')};
  move_all(::read, from_ptxlab, answer.payload.data(), answer.payload.size());
  return answer;
}

void stop_at(const std::string& what) {
  std::fflush(nullptr);
  ask(Call::unsupported, {}, what);
  ::_exit(EXIT_FAILURE);
}

const Card& card() {
  static const Card only = [] {
    auto values = ask(Call::start).values;
    return Card{static_cast<int>(values[0]), static_cast<int>(values[1]), static_cast<int>(values[2]), values[3],
                values[4] != 0};
  }();
  return only;
}

cudaError_t finish_with(cudaError_t error) {
  if (lasting_error != cudaSuccess) error = lasting_error;
  if (error != cudaSuccess) last_error = error;
  return error;
}

void spoil_context(cudaError_t error) { lasting_error = error; }

extern "C" {

cudaError_t cudaPeekAtLastError() {
  if (last_error != cudaSuccess) ask(Call::error_was_seen);
  return last_error;
}

cudaError_t cudaGetLastError() {
  cudaError_t error = cudaPeekAtLastError();
  last_error = lasting_error;
  return error;
}

void ptxlab_lacks(const char* call) { stop_at(std::string("calls ") + call); }

int ptxlab_serve(const Function* first, const Function* second) {
  std::string returned;
  for (;;) {
    Answer next = ask(Call::next_function, {number_of(first->address), number_of(second->address)}, returned);
    if (next.values[0] == 0) ::_exit(EXIT_SUCCESS);
    const Function* function = next.values[0] == 1 ? first : second;
    if (next.payload.size() != function->argument_bytes) stop_at("takes arguments that its debug information lacks");
    returned.assign(function->result_bytes, '\0');
    function->call(function->address, next.payload.data(), returned.data());
  }
}
}

}  // namespace ptxlab::runtime
