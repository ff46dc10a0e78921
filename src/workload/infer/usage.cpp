// Follows each parameter through a kernel's PTX to see what it is used for. Within a loop the analysis ignores the
// order of instructions, which loses little because compilers assign most PTX registers once. It only feeds guesses
// that are shown to the user, so it need not be sound.
#include <bitset>
#include <set>
#include <unordered_map>

#include "workload/infer/signature.hpp"

namespace ptxlab::infer {
namespace {

constexpr size_t most_slots = 128;
using Slots = std::bitset<most_slots>;

// What a register's value was made from.
struct Origin {
  Slots pointers;
  Slots scalars;
  Slots scaled;  // scalars that multiply something that varies
  Slots data;    // pointers through which it was loaded, unless a mask has bounded it since
  bool is_loaded = false;
  bool varies = false;  // with the thread or a loop
  bool is_per_thread = false;
  bool is_halved = false;  // in a loop

  bool operator==(const Origin&) const = default;
  Origin& operator|=(const Origin& other) {
    pointers |= other.pointers;
    scalars |= other.scalars;
    scaled |= other.scaled;
    data |= other.data;
    is_loaded |= other.is_loaded;
    varies |= other.varies;
    is_per_thread |= other.is_per_thread;
    is_halved |= other.is_halved;
    return *this;
  }
};

bool is_integer_operation(const ptx::Instruction& instruction) {
  return !instruction.modifiers.empty() &&
         (instruction.modifiers.back().starts_with('s') || instruction.modifiers.back().starts_with('u'));
}

std::optional<Scalar> type_of(const ptx::Instruction& instruction) {
  if (instruction.modifiers.empty()) return std::nullopt;
  std::string type = instruction.modifiers.back();
  return scalar_named(type.ends_with("x2") ? type.substr(0, type.size() - 2) : type);
}

class UsageFinder {
 public:
  UsageFinder(const KernelInterface& interface, const std::vector<Slot>& slots)
      : interface_(interface), slots_(slots), body_(interface.body->body), usage_(slots.size()) {}

  std::vector<SlotUsage> find() {
    find_loops();
    for (size_t begin = 0, end = 0; begin < body_.size(); begin = end) {
      for (end = begin + 1; in_loop_[begin] && end < body_.size() && in_loop_[end];) ++end;
      // What an instruction outside a loop reads, it reads before it writes.
      if (!in_loop_[begin]) note_roles(body_[begin], begin);
      for (changed_ = true; std::exchange(changed_, false); changed_ &= in_loop_[begin])
        for (size_t index = begin; index < end; ++index) propagate(body_[index]);
      for (size_t index = begin; in_loop_[begin] && index < end; ++index) note_roles(body_[index], index);
    }
    for (size_t slot = most_slots; slot < usage_.size(); ++slot) usage_[slot].roles |= read | written | escapes;
    return std::move(usage_);
  }

 private:
  Origin of(const ptx::Operand& operand) const {
    Origin origin;
    operand.each_name([&](const std::string& name) {
      if (name.starts_with("%tid") || name.starts_with("%ctaid") || name == "%laneid")
        origin.varies = origin.is_per_thread = true;
      else if (auto found = origins_.find(name); found != origins_.end())
        origin |= found->second;
    });
    return origin;
  }

  void merge(const std::string& name, const Origin& origin) {
    Origin& known = origins_[name];
    Origin before = known;
    changed_ |= (known |= origin) != before;
  }

  // A register that is assigned both before and inside a loop varies with it.
  void find_loops() {
    std::map<std::string, size_t> labels;
    for (size_t index = 0; index < body_.size(); ++index)
      for (const auto& label : body_[index].labels) labels[label] = index;
    std::vector<bool>& in_loop = in_loop_ = std::vector<bool>(body_.size());
    for (size_t index = body_.size(); index-- > 0;) {
      if (body_[index].opcode != "bra" || body_[index].operands.empty()) continue;
      size_t target = labels[body_[index].operands[0].text];
      if (target <= index) std::fill_n(in_loop.begin() + static_cast<ptrdiff_t>(target), index - target + 1, true);
      bool leaves_loop = target > index && in_loop[index] && !in_loop[target];
      if (target <= index || leaves_loop) loop_branches_.insert(index);
    }
    std::set<std::string> assigned;
    for (size_t index = 0; index < body_.size(); ++index)
      if (body_[index].writes_first_operand() && !assigned.insert(body_[index].operands[0].text).second &&
          in_loop[index])
        origins_[body_[index].operands[0].text].varies = true;
  }

  void load_parameter(const ptx::Instruction& instruction) {
    ptx::Operand address = instruction.operands[1];
    if (auto alias = aliases_.find(address.parts[0].text); alias != aliases_.end())
      address.parts[0].text = alias->second;
    instruction.operands[0].each_name([&](const std::string& name) {
      if (auto slot = slot_at(interface_, slots_, address); slot && *slot < most_slots) {
        Origin origin;
        (slots_[*slot].field.is_pointer ? origin.pointers : origin.scalars).set(*slot);
        merge(name, origin);
      }
      address.value += ptx::type_bits(instruction.modifiers.back()) / 8;
    });
  }

  // All of shared and local memory is treated as one register.
  void access_memory(const ptx::Instruction& instruction, const MemoryOperand& memory) {
    const std::string scratch = "(memory)";
    Origin address = of(instruction.operands[memory.position]);
    bool is_scratch =
        address.pointers.none() && !instruction.has_modifier("global") && !instruction.has_modifier("const");
    if (is_scratch && instruction.opcode == "st") merge(scratch, of(instruction.operands.back()));
    if (!instruction.writes_first_operand()) return;
    Origin value = is_scratch && instruction.opcode == "ld" ? origins_[scratch] : Origin{.data = address.pointers};
    value.is_loaded = true;
    value.varies |= address.varies;
    instruction.operands[0].each_name([&](const std::string& name) { merge(name, value); });
  }

  void propagate(const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    const std::string& opcode = instruction.opcode;
    if (opcode == "ld" && instruction.has_modifier("param") && operands.size() == 2 && !operands[1].parts.empty()) {
      load_parameter(instruction);
      return;
    }
    auto memory = memory_operands(instruction);
    if (!memory.empty()) access_memory(instruction, memory[0]);
    if (!memory.empty() || !instruction.writes_first_operand() || operands.size() < 2 || instruction.modifiers.empty())
      return;
    if (opcode == "mov" && interface_.body->find(operands[1].text) && !operands[1].text.starts_with('%'))
      changed_ |= aliases_.emplace(operands[0].text, operands[1].text).second;

    Origin result;
    for (size_t position = 1; position < (opcode == "selp" ? 3 : operands.size()); ++position)
      result |= of(operands.at(position));
    bool multiplies = (opcode == "mul" || opcode == "mad") && operands.size() > 2;
    bool steps = opcode == "add" && operands.size() > 2 && origins_[operands[0].text].varies &&
                 operands[0].text == operands[1].text;
    for (size_t position : {1, 2}) {
      Origin factor = multiplies || steps ? of(operands[position]) : Origin{};
      if (factor.scalars.any() && !factor.varies && (steps || of(operands[3 - position]).varies))
        result.scaled |= factor.scalars;
    }
    bool masks =
        opcode == "bfe" || (opcode == "rem" && instruction.modifiers.back().starts_with('u')) || opcode == "min" ||
        opcode == "popc" || opcode == "clz" ||
        (opcode == "and" && operands.back().kind == ptx::Operand::Kind::integer && operands.back().value >> 18 == 0);
    if (masks) result.data.reset();
    result.is_halved |= opcode == "shr" && operands.back().value == 1 && in_loop_[&instruction - body_.data()];
    operands[0].each_name([&](const std::string& name) { merge(name, result); });
  }

  void add_roles(const Slots& slots, uint32_t roles) {
    for (size_t slot = 0; slot < std::min(most_slots, usage_.size()) && slots.any(); ++slot)
      if (slots[slot]) usage_[slot].roles |= roles;
  }

  void note_type(const Slots& pointers, std::optional<Scalar> type, bool only_refine) {
    for (size_t slot = 0; type && slot < std::min(most_slots, usage_.size()); ++slot) {
      auto& known = usage_[slot].accessed_as;
      if (pointers[slot] && (only_refine ? known && !is_float(*known) && size_of(*type) <= size_of(*known) : !known))
        known = type;
    }
  }

  void note_access(const ptx::Instruction& instruction, const MemoryOperand& memory) {
    Origin address = of(instruction.operands[memory.position]);
    bool followed = one_of(instruction.opcode, {"ld", "ldu", "st", "atom", "red"}) ||
                    (instruction.opcode == "cp" && !instruction.has_modifier("bulk"));
    uint32_t direction = memory.is_read && memory.is_written ? atomic | written : memory.is_read ? read : written;
    add_roles(address.pointers, direction | (followed ? 0U : escapes) | (address.is_loaded ? indexed_by_data : 0U));
    add_roles(address.scalars, in_address);
    if (address.is_halved && direction == read) add_roles(address.pointers, bisected);

    add_roles(address.scaled, stride);
    add_roles(address.data, address.pointers.any() ? in_address : in_shared_address);
    if (followed) note_type(address.pointers, type_of(instruction), false);
    instruction.operands.back().each_name([&](const std::string& name) {
      if (auto made = float_made_.find(name); made != float_made_.end())
        note_type(address.pointers, made->second, true);
    });
  }

  void note_roles(const ptx::Instruction& instruction, size_t index) {
    const auto& operands = instruction.operands;
    for (const auto& memory : memory_operands(instruction)) note_access(instruction, memory);
    if (instruction.opcode == "st" && instruction.has_modifier("param"))
      add_roles(of(operands.back()).pointers, read | written | escapes);
    if (instruction.opcode == "tensormap" && instruction.has_modifier("replace")) {
      add_roles(of(operands.back()).pointers, read | written | escapes);
      add_roles(of(operands.back()).scalars, stride);
    }
    if (loop_branches_.contains(index) && !instruction.guard.empty()) {
      const Origin& condition = origins_[instruction.guard];
      add_roles(condition.is_loaded ? condition.data : condition.scalars, loop_count);
    }
    if (instruction.opcode == "mov" && operands.size() == 2 && float_made_.contains(operands[1].text))
      float_made_[operands[0].text] = float_made_[operands[1].text];
    if (operands.size() < 3) return;
    Origin left = of(operands[1]);
    Origin right = of(operands[2]);
    // Untyped loads and stores, as Triton writes them, take their type from the arithmetic around them.
    if (auto type = type_of(instruction); type && is_float(*type)) {
      note_type(left.data | right.data, type, true);
      float_made_[operands[0].text] = *type;
    }
    if (one_of(instruction.opcode, {"div", "rem"}) && is_integer_operation(instruction))
      add_roles(right.scalars | right.data, divisor);
    if (instruction.opcode == "setp") add_roles(left.data | right.data, compared);
    if (instruction.opcode == "setp" && operands[2].kind == ptx::Operand::Kind::integer && operands[2].value == 0 &&
        left.scalars.none() && !left.varies)
      add_roles(left.pointers, tested_for_null);
    if (one_of(instruction.opcode, {"setp", "sub"}) && is_integer_operation(instruction))
      add_roles(left.data & right.data, spans);
    if (one_of(instruction.opcode, {"shl", "shr"})) add_roles(right.scalars, shift_count);
    if (one_of(instruction.opcode, {"setp", "min"}) && !left.is_loaded && !right.is_loaded &&
        left.is_per_thread != right.is_per_thread)
      add_roles(left.is_per_thread ? right.scalars : left.scalars, bound);
  }

  const KernelInterface& interface_;
  const std::vector<Slot>& slots_;
  const std::vector<ptx::Instruction>& body_;
  std::vector<SlotUsage> usage_;
  std::unordered_map<std::string, Origin> origins_;
  std::map<std::string, std::string> aliases_;  // registers that hold the address of a parameter
  std::map<std::string, Scalar> float_made_;
  std::set<size_t> loop_branches_;
  std::vector<bool> in_loop_;

  bool changed_ = false;
};

}  // namespace

std::vector<SlotUsage> find_usage(const KernelInterface& interface, const std::vector<Slot>& slots) {
  if (interface.body) return UsageFinder(interface, slots).find();
  std::vector<SlotUsage> usage(slots.size());
  for (size_t slot = 0; slot < slots.size(); ++slot)
    if (slots[slot].field.is_pointer) usage[slot].roles = read | written | escapes;
  return usage;
}

}  // namespace ptxlab::infer
