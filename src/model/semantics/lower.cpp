#include <algorithm>
#include <numeric>

#include "model/semantics/emitter.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::semantics {
namespace {

// Compilers put rare code after the place where it rejoins the rest. Laid out in topological order instead, with each
// loop in one piece, always running the earliest waiting step makes threads meet again wherever they can, and lets the
// prover merge paths rather than follow each to its end. The order is Bourdoncle's: find the strongly connected
// components, and within each do the same without the edges into its head.

using Blocks = std::vector<size_t>;
constexpr size_t nowhere = SIZE_MAX;

struct Block {
  size_t begin = 0;
  size_t end = 0;
  std::array<size_t, 2> next{nowhere, nowhere};  // by branching, and by going on
  bool is_latch = false;
};

class Layout {
 public:
  explicit Layout(const std::vector<Step>& steps) : steps_(steps) {
    split_into_blocks();
    Blocks all(blocks_.size());
    std::iota(all.begin(), all.end(), 0);
    arrange(all, 0);
  }

  void append_to(Program& program) {
    std::vector<uint32_t> start(blocks_.size());
    size_t first = program.steps.size();
    for (size_t position = 0; position < order_.size(); ++position) {
      start[order_[position]] = static_cast<uint32_t>(program.steps.size());
      const Block& block = blocks_[order_[position]];
      append_block(program.steps, block, position + 1 < order_.size() ? order_[position + 1] : nowhere);
      if (block.is_latch)
        program.loops.push_back({start[block.next[1]], static_cast<uint32_t>(program.steps.size() - 1)});
    }
    for (size_t index = first; index < program.steps.size(); ++index)
      if (Step& step = program.steps[index]; step.kind == Step::Kind::branch) step.target = start[step.target];
  }

 private:
  void split_into_blocks() {
    std::vector<bool> starts(steps_.size() + 1);
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (steps_[index].kind == Step::Kind::branch) starts[steps_[index].target] = true;
      if (steps_[index].effects().ends_basic_block) starts[index + 1] = true;
    }
    Blocks block_at;
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (index == 0 || starts[index]) blocks_.push_back({index});
      blocks_.back().end = index + 1;
      block_at.push_back(blocks_.size() - 1);
    }
    for (Block& block : blocks_) {
      const Step& last = steps_[block.end - 1];
      bool is_conditional = last.kind == Step::Kind::branch && last.operands[0] != slots::none;
      if (is_conditional || !last.effects().ends_basic_block) block.next[1] = block_at.at(block.end);
      if (last.kind != Step::Kind::branch) continue;
      block.next.at(is_conditional ? 0 : 1) = block_at[last.target];
      --block.end;
    }
  }

  // Tarjan's algorithm, with its own stack. The components come last first, each with its head at the back.
  std::vector<Blocks> components(const Blocks& members, size_t entry) const {
    constexpr size_t closed = SIZE_MAX;
    std::vector<size_t> low(blocks_.size(), closed);
    for (size_t member : members) low[member] = 0;
    struct AccessRecord {
      size_t block;
      size_t number;
      size_t edges_followed = 0;
    };
    std::vector<Blocks> found;
    Blocks pending = {entry};
    std::vector<AccessRecord> visits = {{entry, low[entry] = 1}};
    for (size_t count = 1; !visits.empty();) {
      auto [block, number, edge] = visits.back();
      if (edge < 2) {
        ++visits.back().edges_followed;
        size_t next = blocks_[block].next.at(edge);
        if (next == nowhere) continue;
        if (low[next] != 0) {
          low[block] = std::min(low[block], low[next]);
          continue;
        }
        pending.push_back(next);
        visits.push_back({next, low[next] = ++count});
        continue;
      }
      visits.pop_back();
      if (low[block] < number) {
        low[visits.back().block] = std::min(low[visits.back().block], low[block]);
        continue;
      }
      for (Blocks& component = found.emplace_back(); component.empty() || component.back() != block;
           pending.pop_back()) {
        component.push_back(pending.back());
        low[pending.back()] = closed;
      }
    }
    return found;
  }

  void arrange(const Blocks& members, size_t entry) {
    auto found = components(members, entry);
    for (size_t index = found.size(); index-- > 0;) {
      const Blocks& component = found[index];
      size_t head = component.back();
      if (component.size() == 1 && std::ranges::count(blocks_[head].next, head) == 0) {
        order_.push_back(head);
        continue;
      }
      size_t latch = blocks_.size();
      for (size_t member : component) std::ranges::replace(blocks_[member].next, head, latch);
      blocks_.push_back({.next = {nowhere, head}, .is_latch = true});
      arrange(component, head);
      order_.push_back(latch);
    }
  }

  void append_block(std::vector<Step>& out, const Block& block, size_t following) const {
    size_t first = out.size();
    for (size_t index = block.begin; index < block.end; ++index) {
      out.push_back(steps_[index]);
      if (out.back().kind == Step::Kind::atomic) out.back().target += static_cast<uint32_t>(first - block.begin);
    }
    if (block.next[0] != nowhere) {
      out.push_back(steps_[block.end]);
      out.back().target = static_cast<uint32_t>(block.next[0]);
    }
    if (block.next[1] != nowhere && block.next[1] != following)
      out.push_back({.kind = Step::Kind::branch,
                     .target = static_cast<uint32_t>(block.next[1]),
                     .origin = out.empty() ? nullptr : out.back().origin});
  }

  const std::vector<Step>& steps_;
  std::vector<Block> blocks_;
  Blocks order_;
};

// Adds a function's steps to the program, in an order in which only a loop's latch jumps back.
void append_in_order(Program& program, const std::vector<Step>& steps) { Layout(steps).append_to(program); }

void lower_instruction(Emitter& emitter, const ptx::Instruction& instruction) {
  emitter.begin(instruction);
  Emitter::Label after = emitter.new_label();
  size_t first = emitter.step_count();
  auto give_up = [&] {
    emitter.discard_from(first);
    emitter.effect({.kind = Step::Kind::unsupported});
  };
  try {
    if (!instruction.guard.empty() && instruction.opcode != "bra") {
      Term guard = emitter.read({.text = instruction.guard}, 1);
      emitter.branch(after, instruction.guard_negated ? guard : ~guard);
      first = emitter.step_count();
    }
    Form form(instruction);
    require(std::ranges::any_of(
        std::array{lower_bulk, lower_memory, lower_comparison, lower_fp8, lower_video, lower_conversion,
                   lower_approximation, lower_float, lower_integer, lower_bits, lower_control, lower_cluster,
                   lower_collective, lower_matrix, lower_warpgroup, lower_texture},
        [&](auto family) { return family(emitter, form); }));
    require(form.is_spent());
    emitter.end();
  } catch (const Unsupported&) {
    give_up();
  } catch (const term::WidthMismatch&) {
    give_up();
  }
  emitter.place(after);
}

void lower_routine(Program& program, Symbols& symbols, size_t routine, const MachineLines& machine) {
  Emitter emitter(program, symbols, routine, machine);
  for (const auto& instruction : emitter.function().body) {
    for (const auto& label : instruction.labels) emitter.place(emitter.label(label));
    if (!instruction.is_directive()) lower_instruction(emitter, instruction);
  }
  emitter.effect({.kind = routine == 0 ? Step::Kind::exit : Step::Kind::leave});
  program.routines[routine].entry = static_cast<uint32_t>(program.steps.size());
  append_in_order(program, emitter.finish());
}

void mark_recursion(Program& program) {
  size_t count = program.routines.size();
  std::vector<std::vector<size_t>> callees(count);
  for (size_t index = 0, routine = 0; index < program.steps.size(); ++index) {
    if (routine + 1 < count && index == program.routines[routine + 1].entry) ++routine;
    const Step& step = program.steps[index];
    if (step.kind == Step::Kind::call) callees[routine].push_back(program.calls[step.target].routine);
  }
  for (size_t routine = 0; routine < count; ++routine) {
    std::vector<bool> reached(count);
    for (std::vector<size_t> open = callees[routine]; !open.empty();) {
      size_t next = open.back();
      open.pop_back();
      if (!reached[next]) open.insert(open.end(), callees[next].begin(), callees[next].end());
      reached[next] = true;
    }
    Routine& own = program.routines[routine];
    own.is_recursive = reached[routine];
    for (size_t object : own.own_objects) {
      program.objects[object].is_recursive = own.is_recursive;
      own.own_slots.push_back(program.objects[object].address);
    }
  }
}

// Whether the value that a step of the loop loads can decide a way out of it.
bool decides_exit(const Program& program, const Loop& loop, uint32_t load) {
  std::vector<bool> follows(program.slot_bits.size());
  follows[program.steps[load].result] = true;
  auto leaves = [&](const Step& step) {
    return step.kind == Step::Kind::exit || (step.kind == Step::Kind::branch && step.target > loop.latch);
  };
  uint32_t length = loop.latch + 1 - loop.begin;
  for (uint32_t count = 1; count < length; ++count) {
    uint32_t index = loop.begin + (load - loop.begin + count) % length;
    const Step& step = program.steps[index];
    bool depends = std::ranges::any_of(step.operands.first_three(), [&](Slot slot) { return follows[slot]; });
    if (depends && step.kind == Step::Kind::branch && (leaves(step) || leaves(program.steps[index + 1]))) return true;
    if (step.result != slots::none) follows[step.result] = depends;
  }
  return false;
}

// By step: whether its address is made from that of the grid's barrier.
std::vector<bool> accesses_to_grid_barrier(const Program& program) {
  std::vector<bool> found(program.steps.size());
  std::vector<bool> follows(program.slot_bits.size());
  if (!program.grid_workspace) return found;
  follows[program.objects[*program.grid_workspace].address] = true;
  for (size_t index = 0; const Step& step : program.steps) {
    found[index++] = follows[step.operands[0]];
    follows[step.result] = step.kind == Step::Kind::compute &&
                           std::ranges::any_of(step.operands.first_three(), [&](Slot slot) { return follows[slot]; });
  }
  return found;
}

// The interpreter knows the barrier of the grid, so its loop is left out.
void mark_polling(Program& program) {
  std::vector<bool> is_of_grid_barrier = accesses_to_grid_barrier(program);
  for (const Loop& loop : program.loops) {
    for (uint32_t index = loop.begin; index < loop.latch; ++index) {
      const Step& step = program.steps[index];
      if (step.order == Order::plain || step.result == slots::none || is_of_grid_barrier[index] ||
          !decides_exit(program, loop, index))
        continue;
      program.polls = true;
      program.polls_shared |= step.space != Space::global;
    }
  }
}

// A wait at an mbarrier may give up. That does no harm if it is tried again, there or later.
void mark_repeated_waits(Program& program) {
  auto is_wait = [](const Step& step) { return step.kind == Step::Kind::mbarrier_wait; };
  for (const Loop& loop : program.loops)
    for (uint32_t index = loop.begin; index < loop.latch; ++index)
      if (is_wait(program.steps[index]) && decides_exit(program, loop, index)) program.steps[index].is_strict = true;
  for (size_t index = 0; index < program.steps.size(); ++index) {
    Step& step = program.steps[index];
    if (!is_wait(step) || step.is_strict) continue;
    bool decides =
        std::ranges::any_of(program.steps, [&](const Step& other) { return other.operands.contains(step.result); });
    step.is_strict = decides && program.finds(index + 1, [&](const Step& later) {
      return is_wait(later) && later.is_strict ? std::optional(true) : std::nullopt;
    });
  }
}

int64_t most_threads_of(const ptx::Function& kernel) {
  for (const auto& directive : kernel.directives) {
    if (!directive.starts_with(".maxntid ") && !directive.starts_with(".reqntid ")) continue;
    int64_t threads = 1;
    for (const auto& length : split(directive.substr(directive.find(' ')), ','))
      threads *= std::clamp<int64_t>(parse_integer(trim(length)).value_or(1), 1, 1024);
    return std::min<int64_t>(threads, 1024);
  }
  return 1024;
}

}  // namespace

Program lower(const ptx::Module& module, const ptx::Function& kernel, const MachineLines& machine,
              Arithmetic arithmetic, std::span<const uint32_t> parameter_offsets) {
  auto lower_with = [&](bool has_cluster_addresses) {
    Program program{.module = &module,
                    .arithmetic = arithmetic,
                    .most_threads = most_threads_of(kernel),
                    .has_cluster_addresses = has_cluster_addresses};
    Symbols symbols(program, kernel, parameter_offsets);
    for (size_t routine = 0; routine < program.routines.size(); ++routine)
      lower_routine(program, symbols, routine, machine);
    symbols.lay_out_shared_memory();
    return program;
  };
  Program program = lower_with(false);
  // That changes what the instructions before the first `mapa` mean too.
  if (program.has_cluster_addresses) program = lower_with(true);
  mark_recursion(program);
  mark_polling(program);
  mark_repeated_waits(program);
  return program;
}

}  // namespace ptxlab::semantics
