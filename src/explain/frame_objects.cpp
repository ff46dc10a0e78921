// nvcc packs a function's local objects into one array, and takes each object's address as that array's plus a
// constant. Those constants mark where the objects start.
#include "explain/frame_objects.hpp"

#include <set>

namespace ptxlab::explain {
namespace {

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

}  // namespace

std::vector<FrameObject> frame_objects(const ptx::Module& module, const ptx::Function& function) {
  return Finder(module, function).find();
}

}  // namespace ptxlab::explain
