#include "workload/infer/index_axes.hpp"

#include <set>

namespace ptxlab::infer {
namespace {

void find_index_reads(const load::Kernel& kernel, KernelInterface& interface) {
  for (const auto& [section, decoded] : kernel.module->decoded) {
    if (section != kernel.function->section && kernel.module->cubin.functions().at(section).is_kernel) continue;
    for (const auto& instruction : decoded.listing) {
      if (instruction.operands.size() != 2 || !instruction.operands[1].starts_with("SR_")) continue;
      const std::string& source = instruction.operands[1];
      size_t axis = source.ends_with(".Z") ? 2 : source.ends_with(".Y") ? 1 : 0;
      interface.reads_thread.at(axis) |=
          source.starts_with("SR_TID") || source == "SR_LANEID" || source.ends_with("MASK");
      interface.reads_block.at(axis) |= source.starts_with("SR_CTAID");
    }
  }
}

bool reads_register(const ptx::Function& body, std::string_view name) {
  return std::ranges::any_of(body.body, [&](const ptx::Instruction& instruction) {
    return instruction.operands.size() == 2 && instruction.operands[1].text == name;
  });
}

using Registers = std::set<std::string>;

bool names_any(const ptx::Operand& operand, const Registers& registers) {
  bool found = false;
  operand.each_name([&](const std::string& name) { found |= registers.contains(name); });
  return found;
}

// The registers that are computed from a special one, or that are mere copies of it.
Registers made_from(const ptx::Function& body, const std::string& special_register, bool only_copies = false) {
  Registers made = {special_register};
  for (size_t known = 0; std::exchange(known, made.size()) != made.size();) {
    for (const ptx::Instruction& line : body.body) {
      bool counts = only_copies ? one_of(line.opcode, {"mov", "cvt"}) : line.opcode != "atom";
      if (counts && std::ranges::any_of(line.operands, [&](const auto& each) { return names_any(each, made); }) &&
          line.operands[0].kind == ptx::Operand::Kind::name)
        made.insert(line.operands[0].text);
    }
  }
  return made;
}

bool reaches_an_address(const ptx::Function& body, const std::string& special_register) {
  Registers made = made_from(body, special_register);
  return std::ranges::any_of(body.body, [&](const ptx::Instruction& line) {
    return std::ranges::any_of(line.operands, [&](const ptx::Operand& operand) {
      return operand.kind == ptx::Operand::Kind::address && names_any(operand, made);
    });
  });
}

// Whether blockIdx.z is multiplied by gridDim.y and by nothing else, as it is for a rank in the grid.
bool takes_rank_in_grid(const ptx::Function& body) {
  if (!reads_register(body, "%ctaid.z") || !reads_register(body, "%nctaid.y")) return false;
  Registers depth = made_from(body, "%ctaid.z", true);
  Registers height = made_from(body, "%nctaid.y");
  bool is_multiplied = false;
  for (const ptx::Instruction& line : body.body) {
    if (!one_of(line.opcode, {"mul", "mad", "shl"}) || line.operands.size() < 3) continue;
    for (size_t factor : {1, 2}) {
      if (!names_any(line.operands[factor], depth)) continue;
      if (!names_any(line.operands[3 - factor], height)) return false;
      is_multiplied = true;
    }
  }
  return is_multiplied;
}

// The barrier of a grid reads all the axes to choose one thread, and a rank in the grid is made from them all.
void ignore_axes_of_grid_group(KernelInterface& interface) {
  if (!interface.body) return;
  const ptx::Function& body = *interface.body;
  for (size_t axis = 1; axis < 3 && reads_register(body, "%envreg2"); ++axis) {
    interface.reads_block.at(axis) = reaches_an_address(body, sformat("%ctaid.{}", "xyz"[axis]));
    interface.reads_thread.at(axis) = reaches_an_address(body, sformat("%tid.{}", "xyz"[axis]));
  }
  if (takes_rank_in_grid(body)) interface.reads_block[1] = interface.reads_block[2] = false;
}

// Cooperative groups compute a thread's rank from all three axes, whatever the shape of the block.
void ignore_axes_of_thread_rank(KernelInterface& interface) {
  bool flattens = interface.body && reads_register(*interface.body, "%ntid.y");
  if (!flattens || !interface.reads_thread[2] || interface.reads_block[2]) return;
  interface.reads_thread[2] = false;
  interface.reads_thread[1] = interface.reads_block[1];
}

}  // namespace

void find_index_axes(const load::Kernel& kernel, KernelInterface& interface) {
  find_index_reads(kernel, interface);
  ignore_axes_of_grid_group(interface);
  ignore_axes_of_thread_rank(interface);
}

}  // namespace ptxlab::infer
