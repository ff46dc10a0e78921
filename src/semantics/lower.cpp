#include "semantics/lower.hpp"

#include "semantics/emitter.hpp"
#include "semantics/layout.hpp"

namespace ptxlab::semantics {
namespace {

void lower_instruction(Emitter& emitter, const ptx::Instruction& instruction) {
  emitter.begin(instruction);
  Emitter::Label after = emitter.new_label();
  size_t first = emitter.step_count();
  try {
    if (!instruction.guard.empty() && instruction.opcode != "bra") {
      Term guard = emitter.read({.text = instruction.guard}, 1);
      emitter.branch(after, instruction.guard_negated ? guard : ~guard);
      first = emitter.step_count();
    }
    Form form(instruction);
    require(std::ranges::any_of(
        std::array{lower_memory, lower_comparison, lower_conversion, lower_approximation, lower_float, lower_integer,
                   lower_bits, lower_control, lower_collective, lower_matrix},
        [&](auto family) { return family(emitter, form); }));
    require(form.is_spent());
    emitter.end();
  } catch (const std::logic_error&) {
    // Also a missing operand, or one of the wrong width.
    emitter.discard_from(first);
    emitter.effect({.kind = Step::Kind::unsupported});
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

Program lower(const ptx::Module& module, const ptx::Function& kernel, const MachineLines& machine) {
  Program program{.module = &module, .most_threads = most_threads_of(kernel)};
  Symbols symbols(program, kernel);
  for (size_t routine = 0; routine < program.routines.size(); ++routine)
    lower_routine(program, symbols, routine, machine);
  mark_recursion(program);
  return program;
}

}  // namespace ptxlab::semantics
