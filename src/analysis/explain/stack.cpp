// The size of the stack and its spill slots come from the machine code. The PTX only says what the other bytes are:
// it also lists objects that ptxas went on to keep in registers or to read from the parameters in place.
#include <elf.h>

#include <set>

#include "analysis/explain/analysis.hpp"
#include "code/ptx/module.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::explain {
namespace {

// nvcc packs a function's local objects into one array, and takes each object's address as that array's plus a
// constant. Those constants mark where the objects start.

// Something that a function's PTX keeps in local memory. ptxas may yet find it a better place.
struct FrameObject {
  int64_t bytes = 0;
  std::optional<size_t> parameter;   // of which it is a copy
  bool is_read_at_run_time = false;  // at an index that is no constant
  bool is_written = false;           // other than by the copy that sets it up
  std::string passed_to;             // the function that is given its address
  SourceLine source;                 // of the use that keeps it in memory
};

using Place = std::pair<const ptx::Variable*, int64_t>;

struct Pointer {
  Place object;
  bool is_frame = false;  // the array itself, not yet one object in it
  bool is_computed = false;
};

class Finder {
 public:
  Finder(const ptx::Module& module, const ptx::Function& function) : module_(module), function_(function) {}

  std::vector<FrameObject> find() {
    for (const auto& instruction : function_.body) {
      if (instruction.opcode == "call") note_call(instruction);
      if (instruction.operands.size() < 2) continue;
      if (instruction.opcode == "ld" || instruction.opcode == "st")
        note_access(instruction);
      else if (instruction.writes_first_operand())
        note_arithmetic(instruction);
    }
    std::vector<FrameObject> found;
    for (auto next = objects_.begin(); next != objects_.end();) {
      auto [place, object] = *next++;
      object.bytes =
          (next != objects_.end() && next->first.first == place.first ? next->first.second : place.first->size()) -
          place.second;
      found.push_back(object);
    }
    return found;
  }

 private:
  std::optional<Pointer> pointer_in(const ptx::Operand& operand) const {
    if (auto known = pointers_.find(operand.text); known != pointers_.end()) return known->second;
    const ptx::Variable* variable = function_.find(operand.text);
    if (variable && variable->space == "local") return Pointer{{variable, 0}, true};
    return std::nullopt;
  }

  std::optional<size_t> parameter_in(const std::string& name) const {
    if (auto known = from_parameter_.find(name); known != from_parameter_.end()) return known->second;
    auto found = std::ranges::find(function_.parameters, name, &ptx::Variable::name);
    if (found == function_.parameters.end() || found->dimensions.empty()) return std::nullopt;
    return found - function_.parameters.begin();
  }

  void note_arithmetic(const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    bool has_variable_step = operands.size() > 2 && operands[2].kind != ptx::Operand::Kind::integer;
    // A copy of a parameter may be repacked on its way, or made by a loop over its address.
    if (one_of(instruction.opcode, {"mov", "cvt", "bfi", "prmt"}) ||
        (instruction.opcode == "add" && addresses_.contains(operands[1].text))) {
      operands[1].each_name([&](const std::string& name) {
        auto parameter = parameter_in(name);
        if (parameter) operands[0].each_name([&](const std::string& target) { from_parameter_[target] = *parameter; });
        if (parameter && (addresses_.contains(name) || !from_parameter_.contains(name)))
          addresses_.insert(operands[0].text);
      });
    }
    for (size_t position = 1; position < operands.size(); ++position) {
      auto pointer = pointer_in(operands[position]);
      if (!pointer || instruction.opcode == "setp") continue;
      if (pointer->is_frame && operands.size() > 2) {
        pointer->is_frame = false;
        pointer->object.second = has_variable_step ? 0 : operands[2].value;
      }
      pointer->is_computed |= has_variable_step || pointers_.contains(operands[0].text);
      pointers_[operands[0].text] = *pointer;
      break;
    }
  }

  void note_access(const ptx::Instruction& instruction) {
    bool is_store = instruction.opcode == "st";
    const ptx::Operand& address = instruction.operands[is_store ? 0 : 1];
    const ptx::Operand& value = instruction.operands[is_store ? 1 : 0];
    if (address.parts.empty()) return;
    if (instruction.has_modifier("param")) {
      if (auto pointer = is_store ? pointer_in(value) : std::nullopt) arguments_.push_back(pointer->object);
      if (auto parameter = is_store ? std::nullopt : parameter_in(address.parts[0].text))
        value.each_name([&](const std::string& name) { from_parameter_[name] = *parameter; });
      return;
    }
    auto pointer = pointer_in(address.parts[0]);
    if (!pointer) return;
    FrameObject& object = objects_[pointer->object];
    std::optional<size_t> copied;
    if (is_store) value.each_name([&](const std::string& name) { copied = parameter_in(name); });
    if (copied) object.parameter = copied;
    bool was_pinned = object.is_read_at_run_time || pinned_.contains(pointer->object);
    if (object.source.line == 0 || (pointer->is_computed && !copied && !was_pinned))
      object.source = module_.source_of(instruction);
    if (pointer->is_computed && !copied) pinned_.insert(pointer->object);
    object.is_read_at_run_time |= !is_store && pointer->is_computed;
    object.is_written |= is_store && !copied;
  }

  void note_call(const ptx::Instruction& instruction) {
    auto callee = std::ranges::find(instruction.operands, ptx::Operand::Kind::name, &ptx::Operand::kind);
    for (const Place& place : std::exchange(arguments_, {})) {
      objects_[place].passed_to = callee == instruction.operands.end() ? "a function" : callee->text;
      objects_[place].source = module_.source_of(instruction);
    }
  }

  const ptx::Module& module_;
  const ptx::Function& function_;
  std::map<std::string, Pointer> pointers_;
  std::map<std::string, size_t> from_parameter_;  // registers that hold part of a struct parameter, or its address
  std::set<std::string> addresses_;               // those of them that hold its address
  std::map<Place, FrameObject> objects_;
  std::set<Place> pinned_;
  std::vector<Place> arguments_;  // of the call that comes next
};

std::vector<FrameObject> frame_objects(const ptx::Module& module, const ptx::Function& function) {
  return Finder(module, function).find();
}

constexpr int64_t frame_alignment = 16;

std::string function_name(std::string_view symbol) {
  return symbol == "vprintf" ? "printf" : binary::KernelName(symbol).name;
}

// ptxas copies a callee into the kernel's section as $kernel$callee.
std::string callee_at(const load::Kernel& kernel, uint32_t offset) {
  for (const auto& symbol : kernel.module->cubin.symbols())
    if (symbol.section == kernel.function->section && symbol.type == STT_FUNC && symbol.name.starts_with('$') &&
        offset - symbol.value < symbol.size)
      return function_name(symbol.name.substr(symbol.name.rfind('$') + 1));
  return {};
}

// Of `[R1+0x8]`; empty for any other address.
std::optional<int64_t> fixed_slot(const sass::Instruction& instruction) {
  for (std::string_view operand : instruction.operands) {
    size_t start = operand.find("[R1");
    if (start != std::string_view::npos && operand.substr(start) == "[R1]") return 0;
    if (start != std::string_view::npos && operand[start + 3] == '+')
      return parse_integer(operand.substr(start + 4, operand.size() - start - 5));
  }
  return std::nullopt;
}

class StackAccount {
 public:
  explicit StackAccount(const load::Kernel& kernel) : kernel_(kernel), left_(kernel.function->stack_bytes) {}

  std::vector<StackPart> settle() {
    if (left_ == 0 || !kernel_.listing()) return {};
    add_spills();
    if (kernel_.ptx())
      add_ptx_objects();
    else
      add_from_machine_code();
    auto call = std::ranges::find(*kernel_.listing(), "CALL", &sass::Instruction::opcode);
    if (call != kernel_.listing()->end() && (left_ >= frame_alignment || parts_.empty()))
      add({StackCause::callee, left_, call->target ? callee_at(kernel_, *call->target) : "", line_of(*call)});
    if (parts_.empty()) add({kernel_.module->cubin.marks_spills() ? StackCause::array : StackCause::spill, left_});
    // What remains is padding, and goes with the part at the top of the frame.
    auto spill = std::ranges::find(parts_, StackCause::spill, &StackPart::cause);
    (spill != parts_.end() ? *spill : parts_.back()).bytes += left_;
    std::ranges::stable_sort(parts_, std::greater(), &StackPart::bytes);
    return std::move(parts_);
  }

 private:
  SourceLine line_of(const sass::Instruction& instruction) const {
    return kernel_.module->source_of(kernel_.function->section, instruction.offset);
  }

  void add(StackPart part) {
    part.bytes = std::min(part.bytes, left_);
    if (part.bytes <= 0) return;
    left_ -= part.bytes;
    auto same = std::ranges::find_if(parts_, [&](const StackPart& known) {
      return known.cause == part.cause && known.name == part.name && known.source == part.source;
    });
    if (same == parts_.end())
      parts_.push_back(std::move(part));
    else
      same->bytes += part.bytes;
  }

  bool is_spill(const sass::Instruction& instruction) const {
    return std::ranges::count(kernel_.function->spill_offsets, instruction.offset) > 0;
  }

  // Each slot goes with the line that first stores to it.
  void add_spills() {
    std::set<int64_t> taken;
    for (uint32_t offset : kernel_.function->spill_offsets) {
      if (offset / sass::instruction_bytes >= kernel_.listing()->size()) continue;
      const sass::Instruction& instruction = (*kernel_.listing())[offset / sass::instruction_bytes];
      auto slot = instruction.opcode == "STL" ? fixed_slot(instruction) : std::nullopt;
      int64_t fresh = 0;
      for (int byte = 0; slot && byte < instruction.access_bytes(); ++byte)
        fresh += taken.insert(*slot + byte).second ? 1 : 0;
      std::string callee = callee_at(kernel_, offset);
      add({callee.empty() ? StackCause::spill : StackCause::callee, fresh, callee, line_of(instruction)});
    }
  }

  // The debug build knows each local's size. It is the kernel's own, or that of the function around the line, which was
  // inlined.
  const load::DebugVariable* variable_for(const FrameObject& object) {
    if (!kernel_.debug()) return nullptr;
    int enclosing = 0;
    for (const auto& [symbol, function] : kernel_.module->debug->functions)
      if (function.line <= object.source.line) enclosing = std::max(enclosing, function.line);
    const load::DebugVariable* best = nullptr;
    auto rank = [&](const load::DebugVariable* variable) {
      return std::tuple(std::cmp_equal(variable->type.size, object.bytes), variable->is_array,
                        variable->line <= object.source.line, -std::abs(variable->line - object.source.line));
    };
    for (const auto& [symbol, function] : kernel_.module->debug->functions) {
      for (const auto& variable : function.locals) {
        auto padding = object.bytes - static_cast<int64_t>(variable.type.size);
        bool may_be_indexed =
            variable.is_array || variable.type.fields.size() > 1 || variable.type.size > 8 || !object.passed_to.empty();
        bool is_near =
            &function == kernel_.debug() || (function.line == enclosing && variable.line <= object.source.line);
        if (padding >= 0 && padding < frame_alignment && may_be_indexed && is_near && !named_.contains(&variable) &&
            (!best || rank(&variable) > rank(best)))
          best = &variable;
      }
    }
    named_.insert(best);
    return best;
  }

  // The maths library reduces a huge angle in a small array, on the line where it reads its table of 2/pi.
  bool is_angle_table(const FrameObject& object) const {
    constexpr int64_t largest = 48;
    const auto& body = kernel_.ptx()->body;
    for (size_t index = 0; index < body.size() && object.bytes <= largest; ++index) {
      if (body[index].operands.size() != 2 || !body[index].operands[1].text.starts_with("__cudart_i2opi")) continue;
      // The table's address may be taken early, so its first use decides.
      auto use =
          std::find_if(body.begin() + static_cast<ptrdiff_t>(index), body.end(), [](const ptx::Instruction& next) {
            return next.opcode == "ld" && next.has_modifier("global") && next.has_modifier("nc");
          });
      if (kernel_.module->ptx->source_of(use == body.end() ? body[index] : *use) == object.source ||
          kernel_.module->ptx->source_of(body[index]) == object.source)
        return true;
    }
    return false;
  }

  StackPart part_for(const FrameObject& object) {
    if (object.passed_to == "vprintf") return {StackCause::callee, object.bytes, "printf", object.source};
    if (is_angle_table(object))
      return {StackCause::callee, object.bytes, "the slow path of sin, cos or tan", object.source};
    const load::DebugVariable* variable = variable_for(object);
    bool is_own_array = variable && variable->is_array && std::cmp_equal(variable->type.size, object.bytes);
    if (object.parameter && !is_own_array)
      return {StackCause::parameter, object.bytes, infer::parameters_of(kernel_).at(*object.parameter).name,
              object.source, object.is_written};
    if (!object.passed_to.empty() && !(variable && variable->is_array))
      return {StackCause::callee, object.bytes,
              function_name(object.passed_to) + (variable ? ", which is given the address of " + variable->name : ""),
              object.source};
    return {StackCause::array, object.bytes, variable ? variable->name : "", object.source};
  }

  void add_ptx_objects() {
    auto objects = frame_objects(*kernel_.module->ptx, *kernel_.ptx());
    // ptxas can read an unchanged parameter in place, and keep in registers what is indexed by constants only.
    auto is_needed = [](const FrameObject& object) {
      return !object.passed_to.empty() || (object.is_read_at_run_time && (!object.parameter || object.is_written));
    };
    std::ranges::stable_partition(objects, is_needed);
    for (const auto& object : objects)
      if (is_needed(object) || object.bytes <= left_) add(part_for(object));
  }

  void add_from_machine_code() {
    auto reads = parameter_reads(kernel_);
    auto parameters = infer::parameters_of(kernel_);
    for (size_t index = 0; index < reads.size(); ++index)
      if (auto copy = std::ranges::find(reads[index], ReadKind::to_stack, &ParameterRead::kind);
          copy != reads[index].end() && parameters[index].type.size > 8)
        add({StackCause::parameter, static_cast<int64_t>(parameters[index].type.size), parameters[index].name,
             copy->source});
    for (const auto& instruction : *kernel_.listing())
      if (one_of(instruction.opcode, {"LDL", "STL"}) && !is_spill(instruction) && !fixed_slot(instruction) &&
          callee_at(kernel_, instruction.offset).empty() && (left_ >= frame_alignment || parts_.empty()))
        add({StackCause::array, left_, "", line_of(instruction)});
  }

  const load::Kernel& kernel_;
  int64_t left_;
  std::vector<StackPart> parts_;
  std::set<const load::DebugVariable*> named_;
};

}  // namespace

std::vector<StackPart> stack_parts(const load::Kernel& kernel) { return StackAccount(kernel).settle(); }

std::string part_name(const StackPart& part) {
  switch (part.cause) {
    case StackCause::spill: return "spills";
    case StackCause::parameter: return "a copy of the parameter " + part.name;
    case StackCause::callee: return part.name.empty() ? "a call" : "the call to " + part.name;
    case StackCause::array: break;
  }
  return part.name.empty() ? "a local array" : "the array " + part.name;
}

}  // namespace ptxlab::explain
