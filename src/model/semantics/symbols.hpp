#pragma once

#include <map>

#include "model/semantics/program.hpp"

namespace ptxlab::semantics {

// Gives slots to registers and constants, objects to variables, and routines to functions, each when it is first met.
class Symbols {
 public:
  // Where a variable lies: at the address in a slot, plus an offset.
  struct Place {
    Slot base = slots::none;
    uint64_t offset = 0;
  };

  Symbols(Program& program, const ptx::Function& kernel, std::span<const uint32_t> parameter_offsets);

  Slot fresh(int bits);
  Slot constant(int bits, uint64_t value);
  Slot parameter(uint64_t offset, int bits);
  // A slot that the routine must keep across a call to itself.
  Slot own(size_t routine, const std::string& name, int bits);
  // Nothing if the name is no register.
  std::optional<Slot> find_register(size_t routine, const std::string& name);
  std::optional<Place> find_variable(size_t routine, const std::string& name);
  bool is_kernel_parameter(const Place& place) const { return place.base == program_.objects[0].address; }

  // The address of the shared memory that the driver sets aside in each block.
  Slot reserved_shared();
  // And of the global memory that it sets aside for a cooperative launch.
  Slot grid_workspace();

  // Once all the functions are lowered.
  void lay_out_shared_memory();

  size_t routine_of(const ptx::Function& function);
  const ptx::Function& function_of(size_t routine) const { return *functions_.at(routine); }
  uint64_t address_of_function(const ptx::Function& function) const;

 private:
  size_t add_object(const std::string& symbol, Space space, uint64_t size);
  size_t module_object(const ptx::Variable& variable);
  Place function_variable(size_t routine, const ptx::Variable& variable);
  void append_initialiser(size_t object, const ptx::Variable& variable, const ptx::Operand& value, size_t depth);
  uint64_t initial_value(size_t object, const ptx::Operand& value, int bits);

  Program& program_;
  std::vector<const ptx::Function*> functions_;
  std::map<std::pair<size_t, std::string>, Slot> own_;
  std::map<std::pair<int, uint64_t>, Slot> constants_;
  std::map<std::pair<int, uint64_t>, Slot> parameters_;
  std::map<const ptx::Variable*, Place> places_;
  std::map<const ptx::Variable*, size_t> module_objects_;
  std::map<size_t, size_t> argument_areas_;  // by routine
  std::optional<size_t> dynamic_shared_;
  std::optional<size_t> reserved_shared_;
};

// The bits of a number as an instruction of this width takes it.
uint64_t literal_bits(const ptx::Operand& operand, int bits);

}  // namespace ptxlab::semantics
