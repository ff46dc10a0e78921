#include <set>

#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::explain {
namespace {

using Findings = std::vector<Finding>;

Finding fp64(const SourceLine& source) {
  return {"fp64", "double-precision arithmetic in a kernel whose data is not double",
          "write 0.5f for 0.5 and sqrtf for sqrt; most GPUs run double at a half to a 64th of float's rate", source};
}

Finding division(bool is_wide, const SourceLine& source) {
  if (is_wide)
    return {"division-64", "64-bit integer division by a run-time value, which is a routine of dozens of instructions",
            "use 32-bit types if the values fit, or make the divisor a compile-time constant", source};
  return {"division", "integer division or remainder by a run-time value, about 20 instructions",
          "make the divisor a compile-time constant, or divide once outside the loop; use a shift or mask if it is a "
          "power of two",
          source};
}

void add_once(Findings& findings, Finding finding) {
  if (std::ranges::none_of(findings, [&](const Finding& known) {
        return known.message == finding.message && known.source == finding.source;
      }))
    findings.push_back(std::move(finding));
}

bool holds_double(const Layout& type) {
  return std::ranges::any_of(type.fields, [](const Field& field) {
    return field.type == Scalar::f64 || (field.target && holds_double(*field.target));
  });
}

// A double among the parameters or variables shows that its author meant it.
bool means_double(const load::Kernel& kernel) {
  auto moves_double = [](const ptx::Instruction& instruction) {
    return one_of(instruction.opcode, {"ld", "st", "atom", "red"}) && instruction.has_modifier("f64") &&
           !instruction.has_modifier("param") && !instruction.has_modifier("local") &&
           !instruction.has_modifier("nc") && !instruction.has_modifier("const");
  };
  return (kernel.ptx() && std::ranges::any_of(kernel.ptx()->body, moves_double)) ||
         std::ranges::any_of(infer::parameters_of(kernel), holds_double, &Parameter::type) ||
         (kernel.debug() && std::ranges::any_of(kernel.debug()->locals, holds_double, &load::DebugVariable::type));
}

// Arithmetic on a value that was widened to double. That leaves out printf's arguments, and the one product in the
// slow path of sinf.
void find_in_ptx(const load::Kernel& kernel, const ptx::Function& function, bool looks_for_double, Findings& findings) {
  std::set<std::string> widened;
  std::set<std::string> constants;
  std::set<SourceLine> wide_divisions;
  for (const auto& instruction : function.body) {
    const auto& operands = instruction.operands;
    if (operands.size() < 2 || instruction.modifiers.empty()) continue;
    const std::string& type = instruction.modifiers.back();
    SourceLine source = kernel.module->ptx->source_of(instruction);
    if (instruction.opcode == "mov" && operands[1].kind == ptx::Operand::Kind::integer)
      constants.insert(operands[0].text);
    else
      constants.erase(operands[0].text);
    bool takes_widened =
        std::ranges::any_of(operands, [&](const ptx::Operand& operand) { return widened.contains(operand.text); });
    if (instruction.opcode == "cvt" && instruction.has_modifier("f64") && one_of(type, {"f32", "s32", "u32"}) &&
        instruction.modifiers[instruction.modifiers.size() - 2] == "f64") {
      widened.insert(operands[0].text);
    } else if (looks_for_double && takes_widened && (type == "f64" || type == "b64") &&
               !one_of(instruction.opcode, {"st", "cvt"})) {
      widened.insert(operands[0].text);
      if (instruction.opcode != "mov") add_once(findings, fp64(source));
    }
    bool divides = one_of(instruction.opcode, {"div", "rem"}) && !type.starts_with('f') && operands.size() == 3;
    if (!divides || operands[2].kind != ptx::Operand::Kind::name || constants.contains(operands[2].text)) continue;
    add_once(findings, division(ptx::type_bits(type) == 64, source));
    if (ptx::type_bits(type) == 64) wide_divisions.insert(source);
  }
  // nvcc puts a 32-bit short cut beside each 64-bit division.
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.kind == "division" && wide_divisions.contains(finding.source);
  });
}

// Division starts from a reciprocal that is rounded up.
void find_in_sass(const load::Kernel& kernel, bool looks_for_double, Findings& findings) {
  const sass::Listing& listing = *kernel.listing();
  bool has_arithmetic = std::ranges::any_of(listing, [](const sass::Instruction& instruction) {
    return one_of(instruction.opcode, {"DADD", "DMUL", "DFMA"});
  });
  bool has_reciprocal = std::ranges::any_of(
      listing, [](const sass::Instruction& instruction) { return instruction.mnemonic() == "MUFU.RCP"; });
  for (const auto& instruction : listing) {
    SourceLine source = kernel.module->source_of(kernel.function->section, instruction.offset);
    if (has_reciprocal && instruction.opcode == "I2F" && instruction.has_modifier("RP"))
      add_once(findings, division(instruction.access_bytes() == 8, source));
    if (looks_for_double && has_arithmetic && instruction.mnemonic().starts_with("F2F.F64.F32"))
      add_once(findings, fp64(source));
  }
}

void find_in_stack(const load::Kernel& kernel, const std::vector<StackPart>& stack, Findings& findings) {
  auto resources = resources_of(kernel);
  auto spill = std::ranges::find(stack, StackCause::spill, &StackPart::cause);
  if (resources.spill_store_bytes ? resources.spill_bytes() > 0 : spill != stack.end()) {
    findings.push_back({"spills",
                        resources.spill_store_bytes
                            ? sformat("registers spill to memory: {} bytes stored and {} loaded",
                                      *resources.spill_store_bytes, *resources.spill_load_bytes)
                            : sformat("registers seem to spill to {} bytes of the stack", spill->bytes),
                        resources.registers < 255 ? "raise the register limit (__launch_bounds__, -maxrregcount), or "
                                                    "keep fewer values live; --sweep-registers shows the trade"
                                                  : "keep fewer values live: use smaller tiles or unroll less",
                        spill == stack.end() ? SourceLine{} : spill->source});
  }
  auto store = std::ranges::find(*kernel.listing(), "STL", &sass::Instruction::opcode);
  if (resources.stack_bytes == 0 && store != kernel.listing()->end()) {
    SourceLine source = kernel.module->source_of(kernel.function->section, store->offset);
    findings.push_back({"dynamic-stack",
                        "the kernel uses a stack whose size is known only at run time, through recursion or alloca",
                        "use a loop, or an array of a fixed size", source});
    if (!kernel.function->spill_offsets.empty())
      findings.push_back(
          {"spills", "registers spill to memory around a call", "inline the callee, or remove the recursion", source});
  }
  for (const auto& part : stack) {
    if (part.cause == StackCause::array)
      add_once(findings,
               {"local-array",
                sformat("{} is kept in local memory ({} bytes), since its index is known only at run time or its "
                        "address is taken",
                        part_name(part), part.bytes),
                "index it with constants (#pragma unroll the loop), or move it to shared memory", part.source});
    else if (part.cause == StackCause::parameter && part.is_written)
      add_once(
          findings,
          {"parameter-copy",
           sformat("every thread copies the parameter {} to its stack ({} bytes), since the kernel writes to it",
                   part.name, part.bytes),
           "leave the parameter unchanged and keep what changes in a variable; it can then be const __grid_constant__",
           part.source});
    else if (part.cause == StackCause::parameter)
      add_once(findings, {"grid-constant",
                          sformat("every thread copies the parameter {} to its stack ({} bytes), to have its address",
                                  part.name, part.bytes),
                          "declare it const __grid_constant__, if the kernel does not write to it", part.source});
  }
}

}  // namespace

Findings findings(const load::Kernel& kernel, const std::vector<StackPart>& stack) {
  Findings found;
  if (!kernel.listing()) return found;
  find_in_stack(kernel, stack, found);
  bool looks_for_double = !means_double(kernel);
  if (!kernel.ptx()) {
    find_in_sass(kernel, looks_for_double, found);
    return found;
  }
  Findings suspected;
  for (const ptx::Function* function : load::ptx_functions_used(*kernel.module->ptx, *kernel.ptx()))
    if (!function->name.starts_with("__internal"))
      find_in_ptx(kernel, *function, looks_for_double && function->is_kernel, suspected);
  // ptxas may have removed what the PTX still has.
  auto remains = [&](const Finding& finding) {
    return std::ranges::any_of(*kernel.listing(), [&](const sass::Instruction& instruction) {
      return instruction.opcode == "CALL" ||
             (finding.kind == "fp64" ? instruction.opcode.starts_with('D') && instruction.opcode != "DEPBAR"
                                     : instruction.has_modifier("RP"));
    });
  };
  std::ranges::copy_if(suspected, std::back_inserter(found), remains);
  return found;
}

}  // namespace ptxlab::explain
