// What is ordered after what, by CUDA's rules. Work on one stream runs in order. The default stream waits for every
// stream that was made without cudaStreamNonBlocking, and they wait for it. An event carries what its stream knew to
// whoever waits for it, and whatever the host has waited for comes before all that it asks for later.
//
// Each stream, each event and the host keep a vector clock: for every stream, how much of its work is known to be done.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace ptxlab::host {

// Stream 0 is the default one. Operations are numbered as they are submitted.
class StreamOrder {
 public:
  uint64_t create_stream(bool is_blocking);
  size_t stream_count() const { return streams_.size(); }

  // Returns the earlier operations that this one does not wait for.
  std::vector<size_t> submit(uint64_t stream);
  void record_event(uint64_t stream, uint64_t event);
  void wait_for_event(uint64_t stream, uint64_t event);
  void finish_stream(uint64_t stream);
  void finish_event(uint64_t event);
  void finish_all();
  // No later operation can be unordered with one before this.
  size_t first_unfinished() const;

 private:
  using Clock = std::vector<size_t>;  // by stream: its operations with lower numbers are done

  struct Stream {
    bool is_blocking = true;
    Clock clock;
    std::vector<size_t> operations;
  };

  // Brings in what the stream's next work waits for.
  Clock& advance(uint64_t stream);

  std::vector<Stream> streams_{1};
  std::map<uint64_t, Clock> events_;
  Clock host_;
  size_t submitted_ = 0;
};

}  // namespace ptxlab::host
