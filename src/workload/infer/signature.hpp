#pragma once

#include "base/layout.hpp"
#include "code/binary/cubin.hpp"
#include "code/binary/names.hpp"
#include "code/load/kernel.hpp"
#include "model/kernel.hpp"
#include "model/semantics/program.hpp"
#include "workload/infer/reach_memo.hpp"

namespace ptxlab::infer {

struct ModuleVariable {
  std::string name;
  std::string symbol;
  Layout element;
  uint64_t size = 0;
  bool is_constant = false;
  bool is_initialised = false;
};

// What is known of a kernel that is to be launched.
struct KernelInterface {
  std::string label;
  std::string origin;  // its variant or file
  binary::KernelName name;
  const binary::Function* function = nullptr;  // null for a host function
  std::vector<Parameter> parameters;
  const ptx::Module* ptx = nullptr;  // null for a bare cubin
  const ptx::Function* body = nullptr;
  KernelRef kernel;                    // needed only for a plan
  std::array<bool, 3> reads_thread{};  // by axis, from the machine code
  std::array<bool, 3> reads_block{};
  std::vector<ModuleVariable> variables;  // all of its module's
  Strings used_variables;                 // the symbols of those that it may touch
  std::shared_ptr<ReachMemo> reaches = std::make_shared<ReachMemo>();

  bool is_bare_cubin() const { return function && !body; }
};

// One field of one parameter.
struct Slot {
  std::string name;
  size_t parameter = 0;
  uint32_t offset = 0;  // from the first parameter
  Field field;
};

std::vector<Slot> slots_of(const KernelInterface& interface);

// The slot that `[name+offset]` reads, if `name` is a parameter of the kernel.
std::optional<size_t> slot_at(const KernelInterface& interface, const std::vector<Slot>& slots,
                              const ptx::Operand& address);

// The positions of the operands that address memory, and whether each is written.
struct MemoryOperand {
  size_t position = 0;
  bool is_read = false;
  bool is_written = false;
};
std::vector<MemoryOperand> memory_operands(const ptx::Instruction& instruction);

// What a kernel does with one slot.
enum Role : uint32_t {
  // A pointer's.
  read = 1 << 0,
  written = 1 << 1,
  atomic = 1 << 2,
  escapes = 1 << 3,  // handed to a function, or to an instruction whose reach we do not follow
  indexed_by_data = 1 << 4,
  // A scalar's, or for a pointer those of the values loaded through it.
  bound = 1 << 5,  // the thread index is compared with it
  stride = 1 << 6,
  in_address = 1 << 7,
  in_shared_address = 1 << 8,
  loop_count = 1 << 9,
  divisor = 1 << 10,
  shift_count = 1 << 11,
  bisected = 1 << 12,  // a pointer's: a loop reads it at an index that it halves
  compared = 1 << 13,
  tested_for_null = 1 << 15,
  spans = 1 << 14,  // two values loaded through it are compared or subtracted, as the start and the end of a row are
};

struct SlotUsage {
  uint32_t roles = 0;
  std::optional<Scalar> accessed_as;

  bool has(uint32_t any_of) const { return (roles & any_of) != 0; }
};

// By slot. Without PTX every pointer counts as read and written, and nothing else is known.
std::vector<SlotUsage> find_usage(const KernelInterface& interface, const std::vector<Slot>& slots);

// From the compiler's debug information; failing that from the mangled name, the PTX, or the sizes alone.
std::vector<Parameter> parameters_of(const load::Kernel& kernel);

// Equal for kernels that can be given the same arguments.
std::string signature_of(const load::Kernel& kernel);

// The kernel must be decoded, and outlive the result.
KernelInterface interface_of(const load::Kernel& kernel, const std::string& label);

}  // namespace ptxlab::infer
