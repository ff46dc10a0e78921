#pragma once

#include <mutex>

#include "code/binary/cubin.hpp"
#include "code/binary/fatbin.hpp"
#include "code/binary/line_table.hpp"
#include "code/binary/names.hpp"
#include "code/load/debug_info.hpp"
#include "code/ptx/module.hpp"
#include "code/toolchain/compile.hpp"
#include "code/toolchain/disassemble.hpp"

namespace ptxlab::load {

class Recording;

// What a device is given of a module.
struct ModuleCode {
  std::string cubin;
  std::string ptx;  // may be empty
};

// One cubin, with whatever is known of where it came from.
struct Module {
  explicit Module(Bytes image) : cubin(std::move(image)) {}

  binary::Cubin cubin;
  std::string origin;  // the variant or file that tells its kernels from their namesakes
  bool is_linker_input = false;
  std::optional<toolchain::CompileJob> job;
  std::optional<binary::Arch> ships_as_ptx;  // if its build keeps only the PTX, and the cubin is just ours
  std::string ptx_text;
  std::optional<ptx::Module> ptx;
  // From a fatbin: the PTX that the cubin was assembled from, still packed. See read_stored_ptx().
  std::optional<binary::Image> stored_ptx;
  std::string assembler_log;
  Strings files_read;
  Strings notes;  // on how those were read
  std::shared_ptr<const DebugInfo> debug;
  std::shared_ptr<const Recording> recording;  // that it came from, if any
  size_t number_in_recording = 0;
  std::map<uint32_t, toolchain::Disassembly> decoded;  // by code section; see decode()

  // Null unless the section has been decoded, with success.
  const sass::Listing* listing(uint32_t section) const;
  // Reads the line table when first called.
  SourceLine source_of(uint32_t section, uint64_t offset);

  // Sets `ptx` from `stored_ptx`. A library's PTX is slow to parse, so this waits until its kernels are to be run.
  void read_stored_ptx();
  // The same object at each call, so that a device loads it once. Threads may call this at once.
  std::shared_ptr<const ModuleCode> code();

 private:
  std::optional<binary::LineTable> source_lines_;
  std::once_flag has_code_;
  std::shared_ptr<const ModuleCode> code_;
};

struct Kernel {
  std::shared_ptr<Module> module;
  const binary::Function* function = nullptr;
  binary::KernelName name;

  binary::Arch arch() const { return module->cubin.arch(); }
  std::string_view code() const { return module->cubin.section(function->section).data.view(); }
  const sass::Listing* listing() const { return module->listing(function->section); }
  const ptx::Function* ptx() const { return module->ptx ? module->ptx->find_function(function->name) : nullptr; }
  const DebugFunction* debug() const;
};

// In the order of the source. Of a recorded module, only those that were launched.
std::vector<Kernel> kernels_of(const std::shared_ptr<Module>& module);

// Those that match any pattern, in the order of the patterns; all if there is none. Throws if a pattern matches
// nothing.
std::vector<Kernel> select(const std::vector<Kernel>& kernels, const Strings& patterns);

// The module's PTX variables that the kernel, its callees or their initialisers name.
Strings ptx_variables_used(const ptx::Module& module, const ptx::Function& kernel);

// The kernel, then the functions that it may call.
std::vector<const ptx::Function*> ptx_functions_used(const ptx::Module& module, const ptx::Function& kernel);

using SectionRef = std::pair<Module*, uint32_t>;
void decode(const toolchain::Toolchain& tools, std::vector<SectionRef> sections);

struct Resources {
  int64_t instructions = 0;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t stack_bytes = 0;
  // Not known for a kernel with a stack in a cubin from before CUDA 13.
  std::optional<int64_t> spill_store_bytes;
  std::optional<int64_t> spill_load_bytes;
  int64_t max_threads = 0;
  int64_t barriers = 0;

  bool operator==(const Resources&) const = default;
  int64_t spill_bytes() const { return spill_store_bytes.value_or(0) + spill_load_bytes.value_or(0); }
};

Resources resources_of(const Module& module, const binary::Function& function);
inline Resources resources_of(const Kernel& kernel) { return resources_of(*kernel.module, *kernel.function); }

}  // namespace ptxlab::load
