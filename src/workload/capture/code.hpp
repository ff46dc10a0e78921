#pragma once

#include "code/load/recording.hpp"
#include "model/kernel.hpp"
#include "workload/capture/process.hpp"

namespace ptxlab::capture {

// A cubin that the program runs.
struct ProgramModule {
  std::shared_ptr<load::Module> module;
  std::string ptx;  // that it was assembled from, if the program has that
  std::optional<size_t> number_in_recording;

  // Throws if it has no such kernel.
  load::Kernel kernel(const std::string& symbol) const;
  // Those that may hold something of the program's. The rest come with the code.
  Strings variables() const;
};

// With the PTX that the cubin itself holds, if any.
ProgramModule module_from(Bytes cubin);

// The modules of all the program's processes. Equal ones are one.
class ProgramCode {
 public:
  // Throws an Error that says why the code is not known.
  ProgramModule& module_of(Process& process, const recorder::KernelStep& step, int capability);
  void forget(const Process& process);

 private:
  std::map<Digest, ProgramModule> modules_;
  // By the numbers of the images that a process has for a function.
  std::map<const Process*, std::map<std::vector<uint64_t>, ProgramModule*>> known_;
};

}  // namespace ptxlab::capture
