#pragma once

#include "workload/capture/snapshot.hpp"

namespace ptxlab::capture {

// A program cannot be stopped between the nodes of a graph. So it is stopped before the graph, and ptxlab runs the
// nodes on this copy of its memory. The program's own is never written.
class GraphMemory : public MemorySource {
 public:
  explicit GraphMemory(Process& process) : process_(process) {}

  std::string_view read(Range range) override;
  void write(uint64_t address, std::string_view bytes);
  // The graph makes it, so the program does not have it yet, and may no longer afterwards.
  void allocate(Range range);
  // Throws an Error if it fails.
  void run(const recorder::KernelStep& step, const load::Kernel& kernel, const std::vector<Region>& regions,
           Device& gpu);
  // Whether the program's memory holds all that was written here, once the program has run the graph.
  bool is_as_in_program();

 private:
  bool is_of_graph(uint64_t address) const;

  Process& process_;
  std::map<uint64_t, std::string> written_;  // by address; they do not overlap
  std::vector<Range> allocated_;
  std::string last_read_;
};

}  // namespace ptxlab::capture
