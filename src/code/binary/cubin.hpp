#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "code/binary/arch.hpp"
#include "code/binary/elf.hpp"

namespace ptxlab::binary {

// The records of `.nv.info`, `.nv.info.KERNEL` and `.nv.compat`.
enum class AttributeId : uint8_t {
  max_threads = 0x05,
  parameter_bank = 0x0a,
  required_threads = 0x10,
  frame_size = 0x11,
  stack_size = 0x12,
  parameter = 0x17,
  registers = 0x2f,
  cluster_shape = 0x3d,
  large_parameter = 0x45,
  barriers = 0x4c,
  annotations = 0x55,
  blocks_are_clusters = 0x5b,
};

struct Attribute {
  AttributeId id;
  uint32_t value = 0;  // of a record without payload; 1 for a bare flag
  Bytes payload;
};

std::vector<Attribute> read_attributes(const Bytes& section);

// False for what follows from the code, names the toolchain, or is read into a field of its own. An attribute that we
// do not know counts, since ignoring it could hide a change.
bool affects_launch(AttributeId id);
std::string attribute_name(AttributeId id);
// Empty for a value that means the same as the attribute's absence.
std::string attribute_text(const Attribute& attribute);

struct ParameterSlot {
  uint32_t offset = 0;  // from the first parameter
  uint32_t size = 0;
};

// A function with a code section of its own. Callees that ptxas copied into that section are part of it.
struct Function {
  std::string_view name;
  uint32_t symbol = 0;
  uint32_t section = 0;
  bool is_kernel = false;
  int registers = 0;
  int barriers = 0;
  int64_t stack_bytes = 0;
  int64_t shared_bytes = 0;     // static, without what the driver reserves
  uint32_t parameter_base = 0;  // where the parameters start in constant bank 0
  std::vector<ParameterSlot> parameters;
  int64_t max_threads = 0;                  // 0 without launch bounds
  std::array<int64_t, 3> required_block{};  // zeros unless the block shape is fixed
  std::array<int64_t, 3> cluster{1, 1, 1};
  bool grid_counts_clusters = false;        // __block_size__ makes it so
  std::vector<uint32_t> spill_offsets;      // instructions that spill or refill
  std::vector<uint32_t> constant_sections;  // its own constant banks
  std::map<std::string, std::string> launch_attributes;
};

class Cubin {
 public:
  explicit Cubin(Bytes image);

  const Elf& elf() const { return elf_; }
  Arch arch() const { return arch_; }
  // The compute_NN that it was assembled from.
  Arch ptx_arch() const { return {ptx_number_, arch_.suffix, true}; }
  bool is_relocatable() const { return relocatable_; }
  // Whether ptxas marked the spills, as it does from CUDA 13 on.
  bool marks_spills() const { return marks_spills_; }
  // -lineinfo, which Triton always gives, leaves the PTX in the cubin, with the lines of the line table. Else empty.
  std::string embedded_ptx() const;
  const Section& section(uint32_t index) const { return elf_.sections().at(index); }
  const Bytes& section_data(std::string_view name) const { return section(elf_.find(name)).data; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  const std::vector<Relocation>& relocations(uint32_t section) const;
  // By code section.
  const std::map<uint32_t, Function>& functions() const { return functions_; }
  // The variables of a section, as symbol indices in order of address.
  const std::vector<uint32_t>& variables(uint32_t section) const;

 private:
  void read_arch();
  void read_functions();
  void read_module_attributes();
  void read_kernel_attributes(Function& function) const;

  Elf elf_;
  Arch arch_;
  int ptx_number_ = 0;
  bool relocatable_ = false;
  bool marks_spills_ = false;
  std::vector<Symbol> symbols_;
  std::map<uint32_t, std::vector<Relocation>> relocations_;
  std::map<uint32_t, Function> functions_;
  std::map<uint32_t, std::vector<uint32_t>> variables_;
};

}  // namespace ptxlab::binary
