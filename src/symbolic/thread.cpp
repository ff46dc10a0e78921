#include "symbolic/thread.hpp"

#include "support/format.hpp"
#include "term/chain.hpp"

namespace ptxlab::symbolic {

using Kind = Step::Kind;
namespace slots = semantics::slots;

Thread::Thread(Trace& trace, LoopPolicy& loops, const Identity& identity)
    : trace_(trace),
      policy_(loops),
      program_(trace.world.program(trace.kernel)),
      identity_(identity),
      exits_(trace.world.graph().truth(false)) {
  World& world = trace.world;
  term::Graph& graph = world.graph();
  Path path{{}, graph.truth(true), Terms(program_.slot_bits.size())};
  Term rank = graph.constant(32, 0);
  for (Slot axis = 3; axis-- > 0;) {
    path.slots[slots::thread + axis] = identity.thread.at(axis);
    path.slots[slots::block + axis] = identity.block.at(axis);
    path.slots[slots::grid_size + axis] = identity.grid.at(axis);
    path.slots[slots::block_size + axis] = graph.constant(32, identity.block_size.at(axis));
    rank = rank * identity.block_size.at(axis) + identity.thread.at(axis);
  }
  path.slots[slots::lane] = rank & 31;
  path.slots[slots::dynamic_shared_bytes] = graph.constant(32, identity.shared_bytes);
  for (auto [slot, value] : program_.constants) path.slots[slot] = graph.constant(program_.slot_bits[slot], value);
  for (auto [slot, offset] : program_.parameters)
    path.slots[slot] = world.parameter(trace.kernel, offset, program_.slot_bits[slot] / 8);
  for (size_t index = 0; index < program_.objects.size(); ++index)
    path.slots[program_.objects[index].address] = world.array_of(trace.kernel, index).base;
  world.count_steps(path.slots.size() / 8);
  paths_.push_back(std::move(path));
}

void Thread::give_up(const Step& step, std::string_view why) const {
  throw GiveUp(sformat("{} {}", program_.describe(step), why));
}

std::vector<size_t> Thread::summaries() const {
  std::vector<size_t> found;
  for (const ActiveLoop& loop : loops_)
    if (loop.summary) found.push_back(*loop.summary);
  return found;
}

Term Thread::value_of(Path& path, Slot slot) {
  if (slot != slots::none && !path.slots[slot])
    path.slots[slot] = trace_.world.undefined(program_.slot_bits[slot], generation_);
  return path.slots[slot];
}

void Thread::add_path(Path path) {
  auto place = std::ranges::find_if(paths_, [&](const Path& other) { return !(path < other); });
  if (place == paths_.end() || *place < path) {
    paths_.insert(place, std::move(path));
    return;
  }
  auto [common, own, other] = factor_conditions(path.guard, place->guard);
  place->guard = common & (own | other);
  // The shorter condition tells the two apart as well as the longer.
  bool tests_own = links_of(Op::bit_and, own).size() <= links_of(Op::bit_and, other).size();
  for (size_t slot = 0; slot < path.slots.size(); ++slot) {
    Term mine = path.slots[slot];
    Term& merged = place->slots[slot];
    if (!mine || mine == merged) continue;
    // A register that one way never set is not used after it.
    merged = !merged || program_.slot_bits[slot] == 0 ? mine
             : tests_own                              ? select(own, mine, merged)
                                                      : select(other, merged, mine);
  }
  trace_.world.count_steps(path.slots.size() / 8);
}

void Thread::track_loops(Path& path) {
  while (!loops_.empty() && loops_.back().latch < path) loops_.pop_back();
  // Inner loops come first in the program's list.
  for (size_t index = program_.loops.size(); index-- > 0;) {
    const semantics::Loop* loop = &program_.loops[index];
    if (path.step < loop->begin || path.step > loop->latch) continue;
    semantics::Position latch{loop->latch, path.callers};
    if (std::ranges::count(loops_, latch, &ActiveLoop::latch) > 0) continue;
    auto summary = path.step == loop->begin ? policy_.enter(*this, path, *loop) : std::nullopt;
    if (path.step != loop->begin || (!paths_.empty() && !(latch < paths_.back())))
      give_up(program_.steps[path.step], "is in a loop with two ways in");
    loops_.push_back({latch, path.guard, 0, summary});
    if (summary) generation_ = generation_of(*summary);
  }
}

bool Thread::repeat(Path& path, const Step& step) {
  ActiveLoop& loop = loops_.back();
  if (loop.summary) {
    policy_.end_round(*this, path, *loop.summary);
    return false;
  }
  path.step = step.target;
  if (std::exchange(loop.guard, path.guard) == path.guard) return true;

  if (policy_.repeats(*this, path, ++loop.rounds)) return true;
  trace_.runs_on = trace_.runs_on | path.guard;
  return false;
}

bool Thread::branch(Path& path, const Step& step) {
  if (step.target <= path.step) return repeat(path, step);
  Term condition = step.operands[0] == slots::none ? path.guard.like(1) : value_of(path, step.operands[0]);
  Term taking = path.guard & condition;
  Term staying = path.guard & ~condition;
  if (taking.is_constant(0) || staying.is_constant(0)) {
    path.step = taking.is_constant(0) ? path.step + 1 : step.target;
    return true;
  }
  add_path({{step.target, path.callers}, taking, path.slots});
  path.guard = staying;
  ++path.step;
  return true;
}

void Thread::move_values(Path& path, const std::vector<semantics::Move>& moves) {
  for (auto [to, from] : moves) path.slots[to] = value_of(path, from);
}

// A division by zero is as much the end of a correct program as a failed assertion.
Term Thread::compute(Path& path, const Step& step) {
  term::Operands in;
  for (size_t index = 0; index < in.size(); ++index) in.at(index) = value_of(path, step.operands.at(index));
  bool guards_division = step.primitive.op == Op::select && in[1].is(Op::approximate) &&
                         in[1]->format == term::Format::none && one_of(step.origin->opcode, {"div", "rem"});
  if (!guards_division) return trace_.world.graph().make(step.primitive, in);
  trace_.traps = trace_.traps | (path.guard & in[0]);
  return in[2];
}

bool Thread::take_step(Path& path, const Step& step) {
  auto operand = [&](size_t index) { return value_of(path, step.operands.at(index)); };
  auto address = [&] { return operand(0) + static_cast<uint64_t>(step.offset); };
  switch (step.kind) {
    case Kind::compute: path.slots[step.result] = compute(path, step); break;
    case Kind::async_copy: start_copy(path, step); break;
    case Kind::async_commit:
    case Kind::async_wait: advance_copies(step); break;
    case Kind::atomic:
    case Kind::load: path.slots[step.result] = access(step, path.guard, address(), {}); break;
    case Kind::store:
      access(step, path.guard, address(), operand(1));
      // What an atomic returns depends on which threads came first.
      if (step.order == semantics::Order::atomic) {
        const Step* first = &step;
        while (first->kind != Kind::atomic) --first;
        path.slots[first->result] = trace_.world.undefined(8 * step.bytes, generation_);
      }
      break;
    case Kind::branch: return branch(path, step);
    case Kind::call: {
      const semantics::Call& call = program_.calls[step.target];
      if (program_.routines[call.routine].is_recursive) give_up(step, "is recursive");
      move_values(path, call.arguments);
      path.callers.push_back(std::exchange(path.step, program_.routines[call.routine].entry));
      return true;
    }
    case Kind::leave:
      path.step = path.callers.back();
      path.callers.pop_back();
      move_values(path, program_.calls[program_.steps[path.step].target].results);
      break;
    case Kind::exit:
      exits_ = exits_ | path.guard;
      has_left_early_ = true;
      return false;
    case Kind::trap: trace_.traps = trace_.traps | path.guard; return false;
    default:
      if (path.guard.is_constant()) give_up(step, "is beyond the prover");
      trace_.faults.push_back({path.guard, program_.describe(step) + " is beyond the prover"});
      return false;
  }
  ++path.step;
  return true;
}

const Step* Thread::run() {
  for (uint64_t steps = 0; !paths_.empty();) {
    Path path = std::move(paths_.back());
    paths_.pop_back();
    // Every other way has trapped or was cut off, and the proof sets those aside.
    if (paths_.empty() && !has_left_early_ && loops_.empty() && generation_ == 0) path.guard = path.guard.like(1);
    for (bool goes_on = true; goes_on;) {
      if (!program_.loops.empty()) track_loops(path);

      const Step& step = program_.steps[path.step];
      if (step.kind >= Kind::barrier && step.kind <= Kind::ballot) {
        if (!paths_.empty() || has_left_early_) give_up(step, "is reached only for some inputs");
        paths_.push_back(std::move(path));
        trace_.world.count_steps(steps);
        return &step;
      }
      goes_on = take_step(path, step);
      if (++steps == 1024) trace_.world.count_steps(std::exchange(steps, 0));
      if (goes_on && !paths_.empty() && !(path < paths_.back())) {
        add_path(std::move(path));
        break;
      }
    }
  }
  return nullptr;
}

void Thread::resume(Term result) {
  Path& path = paths_.back();
  if (Slot slot = program_.steps[path.step++].result; slot != slots::none) path.slots[slot] = result;
}

}  // namespace ptxlab::symbolic
