// A register is live where some path leads to a read of it with no certain write on the way. That is found by backward
// passes over the listing until nothing changes. `library_checks live` holds the result against nvdisasm's.
#include "code/sass/liveness.hpp"

#include <bitset>

#include "code/sass/registers.hpp"

namespace ptxlab::sass {
namespace {

using RegisterSet = std::bitset<256>;

struct Node {
  RegisterSet reads;
  RegisterSet writes;
  bool is_guarded = false;
  std::vector<size_t> successors;
  RegisterSet needed;  // before it
};

std::optional<Node> node_of(const Listing& listing, size_t position) {
  const Instruction& instruction = listing[position];
  if (one_of(instruction.opcode, {"CALL", "RET", "BRX", "BRXU", "JMP", "JMX"})) return std::nullopt;
  Node node{.is_guarded = !instruction.guard.empty()};
  for (const RegisterUse& use : registers_of(instruction)) {
    if (use.first.file != RegisterFile::general) continue;
    if (use.exact_width == 0 || use.first.number + use.exact_width > 255) return std::nullopt;
    for (int step = 0; step < use.exact_width; ++step)
      (use.is_written ? node.writes : node.reads).set(use.first.number + step);
  }
  bool is_branch = instruction.opcode == "BRA";
  bool may_go_on = node.is_guarded || (is_branch ? instruction.operands.size() > 1 || !instruction.modifiers.empty()
                                                 : instruction.opcode != "EXIT" || !instruction.operands.empty());
  if (is_branch && instruction.target && *instruction.target / instruction_bytes < listing.size())
    node.successors.push_back(*instruction.target / instruction_bytes);
  if (may_go_on && position + 1 < listing.size()) node.successors.push_back(position + 1);
  return node;
}

RegisterSet needed_after(const Node& node, const std::vector<Node>& nodes) {
  RegisterSet needed;
  for (size_t next : node.successors) needed |= nodes[next].needed;
  return needed;
}

void settle(std::vector<Node>& nodes) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (size_t position = nodes.size(); position-- > 0;) {
      Node& node = nodes[position];
      RegisterSet needed = node.reads | (needed_after(node, nodes) & ~(node.is_guarded ? RegisterSet() : node.writes));
      has_changed |= std::exchange(node.needed, needed) != needed;
    }
  }
}

}  // namespace

std::optional<Liveness> liveness_of(const Listing& listing) {
  constexpr size_t stack_pointer = 1;
  std::vector<Node> nodes;
  for (size_t position = 0; position < listing.size(); ++position) {
    auto node = node_of(listing, position);
    if (!node) return std::nullopt;
    nodes.push_back(std::move(*node));
  }
  settle(nodes);
  Liveness liveness;
  for (const Node& node : nodes) {
    RegisterSet held = needed_after(node, nodes).set(stack_pointer);
    LiveRegisters& live = liveness.emplace_back(static_cast<int>((held | node.reads | node.writes).count()));
    for (size_t number = 0; number < held.size(); ++number)
      live.marks += node.writes[number]  ? (node.reads[number] ? 'x' : '^')
                    : node.reads[number] ? 'v'
                    : held[number]       ? ':'
                                         : ' ';
    live.marks.erase(live.marks.find_last_not_of(' ') + 1);
  }
  return liveness;
}

}  // namespace ptxlab::sass
