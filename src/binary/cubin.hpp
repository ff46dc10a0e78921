#pragma once

#include <array>
#include <optional>

#include "binary/arch.hpp"
#include "binary/elf.hpp"

namespace ptxlab::binary {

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
  std::vector<uint32_t> spill_offsets;      // instructions that spill or refill
  std::vector<uint32_t> constant_sections;  // its own constant banks
  std::map<std::string, std::string> launch_attributes;
};

class Cubin {
 public:
  explicit Cubin(Bytes image);

  const Elf& elf() const { return elf_; }
  Arch arch() const { return arch_; }
  bool is_relocatable() const { return relocatable_; }
  // Whether ptxas marked the spills, as it does from CUDA 13 on.
  bool marks_spills() const { return marks_spills_; }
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
  bool relocatable_ = false;
  bool marks_spills_ = false;
  std::vector<Symbol> symbols_;
  std::map<uint32_t, std::vector<Relocation>> relocations_;
  std::map<uint32_t, Function> functions_;
  std::map<uint32_t, std::vector<uint32_t>> variables_;
};

}  // namespace ptxlab::binary
