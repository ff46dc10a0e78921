#pragma once

#include "workload/capture/capture.hpp"
#include "workload/capture/snapshot.hpp"

namespace ptxlab::capture {

// Decides which of a program's launches to keep, and writes those down.
class Keeper {
 public:
  Keeper(const Options& options, const toolchain::Toolchain& tools, recorder::SharedMemory& shared,
         load::RecordingWriter& writer, Outcome& outcome)
      : options_(options), tools_(tools), shared_(shared), writer_(writer), outcome_(outcome) {}

  // Holds one conversation.
  void attend(ConnectedProcess& process);
  void forget(const Process& process) { code_.forget(process); }
  // Call it once, when the program has ended.
  void count_launches();

 private:
  // One kernel in one shape. Its number is that of its tally.
  struct Seen {
    ProgramModule* module = nullptr;  // null unless its launches are wanted
    std::string name;
    std::vector<size_t> kept;  // their numbers in the recording
    int64_t taken = 0;         // those, and those that are still under way
  };
  // A launch that waits for its outcome.
  struct Taken {
    uint32_t tally = 0;
    load::RecordedLaunch launch;
    std::vector<Region> regions;
  };

  uint32_t tally_of(Process& process, const recorder::KernelStep& step, int capability);
  bool is_wanted(uint32_t tally, uint64_t earlier_in_graph) const;
  Taken take(uint32_t tally, const recorder::KernelStep& step, std::vector<Region> regions, MemorySource& memory);
  size_t number_of(ProgramModule& module);
  load::StoredContent store(Range range, MemorySource& memory);
  void add_outcome(Taken& taken, MemorySource& memory);
  void keep(const Taken& taken);
  void attend_launch(ConnectedProcess& process, const recorder::Notice& notice, recorder::Question word);
  void attend_graph(ConnectedProcess& process, const recorder::Notice& notice, recorder::Question word);

  const Options& options_;
  const toolchain::Toolchain& tools_;
  recorder::SharedMemory& shared_;
  load::RecordingWriter& writer_;
  Outcome& outcome_;
  ProgramCode code_;
  std::vector<Seen> seen_;
  std::map<std::tuple<const ProgramModule*, std::string, Shape, Shape, Shape, int64_t>, uint32_t> tallies_;
};

}  // namespace ptxlab::capture
