#pragma once

#include <map>
#include <stop_token>

#include "base/files.hpp"
#include "recorder/messages.hpp"

namespace ptxlab::capture {

using recorder::Range;

// The process ended in the middle of a conversation.
struct ProcessGone : std::exception {};

// Memory as a kernel is about to find it.
class MemorySource {
 public:
  MemorySource() = default;
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  virtual ~MemorySource() = default;

  static constexpr uint64_t most_at_once = sizeof recorder::SharedMemory::window;
  // It is valid until the next read.
  virtual std::string_view read(Range range) = 0;
  void read_in_turn(Range range, const std::function<void(std::string_view)>& take);
  std::string read_whole(Range range);
};

// A process that has the recorder in it, and stands still while ptxlab asks it questions.
class Process : public MemorySource {
 public:
  explicit Process(recorder::SharedMemory& shared) : shared_(shared) {}

  virtual recorder::Answer ask(const recorder::Question& question) = 0;
  std::string_view read(Range range) override;
  std::string image(const recorder::Image& image);

 private:
  recorder::SharedMemory& shared_;
};

// One of the recorded program's. All may throw ProcessGone.
class ConnectedProcess : public Process {
 public:
  ConnectedProcess(Descriptor socket, recorder::SharedMemory& shared, std::stop_token stop)
      : Process(shared), socket_(std::move(socket)), stop_(std::move(stop)) {}

  int socket() const { return socket_.get(); }
  recorder::Notice next_notice();
  recorder::Answer ask(const recorder::Question& question) override;
  void proceed(const recorder::Question& word) const;

 private:
  void receive(auto& message);

  Descriptor socket_;
  std::stop_token stop_;
};

}  // namespace ptxlab::capture
