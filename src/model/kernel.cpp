#include "model/kernel.hpp"

#include "code/load/recording.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab {
namespace {

void note(semantics::MachineArithmetic& line, const sass::Instruction& instruction) {
  std::string opcode = instruction.opcode.substr(1);
  if (!contains("FDH", instruction.opcode.substr(0, 1))) return;
  bool is_fma = opcode.starts_with("FMA");
  // On sm_80 and later a plain sum of halves may be spelt a * 1 + b, and a product a * b - 0.
  bool is_of_halves = is_fma && instruction.opcode[0] == 'H';
  bool is_sum = is_of_halves && instruction.operands.size() == 5 && instruction.operands[2] == "1" &&
                instruction.operands[3] == "1";
  bool is_product =
      is_of_halves && (instruction.operands.back() == "-0" || instruction.operands.back().starts_with("-RZ"));
  if (is_of_halves && has(instruction.operands, "-RZ") && has(instruction.operands, "RZ")) return;
  line.adds |= opcode.starts_with("ADD") || is_sum;
  line.multiplies |= opcode.starts_with("MUL") || is_product;
  line.fuses |= is_fma && !is_sum;
  line.scales |= opcode == "MUL" && std::ranges::any_of(instruction.modifiers, [](const std::string& modifier) {
                   return one_of(modifier, {"D2", "D4", "D8", "M2", "M4", "M8"});
                 });
}

// `-lineinfo` also records the line of PTX that each instruction came from. That is of use only if we compiled the
// kernel, since the PTX inside a built file has lost its comments.
semantics::MachineLines machine_lines(const load::Kernel& kernel) {
  semantics::MachineLines lines;
  const load::Module& module = *kernel.module;
  if ((!module.job && !module.recording) || !kernel.listing()) return lines;
  binary::LineTable table(module.cubin, binary::LineTable::Of::ptx);
  for (const auto& [section, decoded] : module.decoded) {
    if (section != kernel.function->section && module.cubin.functions().at(section).is_kernel) continue;
    for (const auto& instruction : decoded.listing)
      if (int line = table.find(section, instruction.offset).line; line != 0) note(lines[line], instruction);
  }
  return lines;
}

// A program refers to its PTX, so it keeps whatever holds that.
std::shared_ptr<const semantics::Program> lower_keeping(
    const std::shared_ptr<const ptx::Module>& module, const DeviceKernel& kernel,
    semantics::Arithmetic arithmetic = semantics::Arithmetic::as_on_gpu) {
  const ptx::Function* function = module->find_function(kernel.symbol);
  if (!function) return nullptr;
  auto both = std::make_shared<std::pair<std::shared_ptr<const ptx::Module>, semantics::Program>>(
      module, semantics::lower(*module, *function, kernel.machine, arithmetic, kernel.parameter_offsets));
  return {both, &both->second};
}

}  // namespace

KernelRef device_kernel(const load::Kernel& kernel) {
  auto made = std::make_shared<DeviceKernel>(DeviceKernel{kernel.name.symbol, kernel.module->code()});
  for (const auto& parameter : kernel.function->parameters) made->parameter_offsets.push_back(parameter.offset);
  made->cluster = kernel.function->cluster;
  made->grid_counts_clusters = kernel.function->grid_counts_clusters;
  if (!kernel.ptx()) return made;
  made->machine = machine_lines(kernel);
  if (!kernel.module->files_read.empty()) made->source = kernel.module->job;
  if (const auto& recording = kernel.module->recording)
    made->ptx_with_library_calls =
        recording->content(recording->modules()[kernel.module->number_in_recording].ptx_with_library_calls);
  made->program = lower_keeping({kernel.module, &*kernel.module->ptx}, *made);
  return made;
}

std::string ptx_with_library_calls(const toolchain::Toolchain& tools, const toolchain::CompileJob& job,
                                   const std::string& kernel) {
  std::string text = compile_with_library_calls(tools, job, true);
  if (text.empty()) return text;
  // The optimised one is quicker to run and easier to prove, unless it cannot be used.
  ptx::Module module = ptx::parse(text, "the PTX of " + job.path);
  const ptx::Function* own = module.find_function(kernel);
  auto is_lossy = [](const ptx::Function* function) { return semantics::has_lost_a_parameter(*function); };
  bool is_usable = own ? std::ranges::none_of(load::ptx_functions_used(module, *own), is_lossy)
                       : std::ranges::none_of(module.functions, semantics::has_lost_a_parameter);
  return is_usable ? text : compile_with_library_calls(tools, job, false);
}

std::shared_ptr<const semantics::Program> program_of(const DeviceKernel& kernel) {
  if (kernel.program || kernel.module->ptx.empty()) return kernel.program;
  return lower_keeping(std::make_shared<ptx::Module>(ptx::parse(kernel.module->ptx, "the PTX that was sent")), kernel);
}

std::shared_ptr<const semantics::Program> program_for_bit_proofs(const DeviceKernel& kernel) {
  return lower_keeping({kernel.program, kernel.program->module}, kernel, semantics::Arithmetic::for_bit_proofs);
}

}  // namespace ptxlab
