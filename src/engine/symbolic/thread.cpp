#include "engine/symbolic/thread.hpp"

#include "base/error.hpp"
#include "model/term/algebra.hpp"

namespace ptxlab::symbolic {

namespace {

using Kind = Step::Kind;
namespace slots = semantics::slots;

}  // namespace

Thread::Thread(Trace& trace, LoopPolicy& loops, const ThreadIndices& indices)
    : trace_(trace),
      policy_(loops),
      program_(trace.symbols.program(trace.kernel)),
      indices_(indices),
      exits_(trace.symbols.graph().truth(false)) {
  if (program_.uses_clusters || program_.grid_workspace)
    throw GiveUp("blocks that work together are beyond the prover");
  SymbolicInputs& symbols = trace.symbols;
  term::Graph& graph = symbols.graph();
  Path path{{}, graph.truth(true), Terms(program_.slot_bits.size())};
  Term rank = graph.constant(32, 0);
  for (Slot axis = 3; axis-- > 0;) {
    path.slots[slots::thread + axis] = indices.thread.at(axis);
    path.slots[slots::block + axis] = indices.block.at(axis);
    path.slots[slots::grid_size + axis] = indices.grid.at(axis);
    path.slots[slots::block_size + axis] = graph.constant(32, indices.block_size.at(axis));
    rank = rank * indices.block_size.at(axis) + indices.thread.at(axis);
  }
  path.slots[slots::lane] = rank & 31;
  path.slots[slots::dynamic_shared_bytes] = graph.constant(32, indices.shared_bytes);
  for (auto [slot, value] : program_.constants) path.slots[slot] = graph.constant(program_.slot_bits[slot], value);
  for (auto [slot, offset] : program_.parameters)
    path.slots[slot] = symbols.parameter(trace.kernel, offset, program_.slot_bits[slot] / 8);
  for (size_t index = 0; index < program_.objects.size(); ++index)
    path.slots[program_.objects[index].address] = symbols.array_of(trace.kernel, index).base;
  symbols.count_steps(path.slots.size() / 8);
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
    path.slots[slot] = trace_.symbols.undefined(program_.slot_bits[slot], generation_);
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
  trace_.symbols.count_steps(path.slots.size() / 8);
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
  for (size_t index = 0; index < in.size(); ++index) in.at(index) = value_of(path, step.operands[index]);
  bool guards_division = step.primitive.op == Op::select && in[1].is(Op::approximate) &&
                         in[1]->format == Format::none && one_of(step.origin->opcode, {"div", "rem"});
  if (!guards_division) return trace_.symbols.graph().make(step.primitive, in);
  trace_.traps = trace_.traps | (path.guard & in[0]);
  return in[2];
}

bool Thread::take_step(Path& path, const Step& step) {
  auto operand = [&](size_t index) { return value_of(path, step.operands[index]); };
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
        path.slots[first->result] = trace_.symbols.undefined(8 * step.bytes, generation_);
      }
      break;
    case Kind::fence: break;
    case Kind::aligned_row:
      trace_.faults.push_back({path.guard & ~operand(0), program_.describe(step) + " may be given a misaligned row"});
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
      if (step.effects().involves != semantics::Effects::Scope::thread) {
        if (!paths_.empty() || has_left_early_) give_up(step, "is reached only for some inputs");
        paths_.push_back(std::move(path));
        trace_.symbols.count_steps(steps);
        return &step;
      }
      goes_on = take_step(path, step);
      if (++steps == 1024) trace_.symbols.count_steps(std::exchange(steps, 0));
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

// A thread's loads and stores. An address is a sum with one array's base among its parts; the rest is the offset.

using semantics::Space;

Cells& Thread::cells(const Array& array) {
  if (array.space != Space::local) return trace_.cells(array, indices_.block_number);
  return local_.try_emplace(array.name, trace_.symbols, array, trace_.kernel, indices_.number).first->second;
}

Term Thread::access_at(Array& array, const Access& access) {
  const Step& step = *access.step;
  SymbolicInputs& symbols = trace_.symbols;
  SymbolicInputs::require_cells(array, step.bytes);
  if (access.value) symbols.require_any_contents(array, trace_.kernel);
  bool is_atomic = step.order == semantics::Order::atomic;
  if (is_atomic && step.primitive.op == Op::float_add && symbols.graph().form() != term::Graph::Form::real_sums)
    give_up(step, "adds floats in an order that varies");
  auto fault = [&](Term condition, const char* what) {
    if (condition = access.guard & condition; !condition.is_constant(0))
      trace_.faults.push_back({condition, sformat("{} of {} may be {}", program_.describe(step),
                                                  symbols.plan().kernels[trace_.kernel].name, what)});
  };
  // The host's constant variables are arrays like its others.
  bool is_in_space = step.space == Space::generic || step.space == array.space ||
                     (step.space == Space::constant && array.size && array.space == Space::global);
  if (!is_in_space) fault(access.guard, "given an address in another space");
  if (array.argument && !array.size) {
    Term bytes = symbols.stated_bytes(array);
    Term is_outside = top_bit(access.offset);
    if (bytes) is_outside = is_outside | less(bytes, access.offset + step.bytes);
    trace_.strays = trace_.strays | (access.guard & is_outside);
  }
  if (array.size)
    fault(*array.size < step.bytes ? access.guard : ~less(access.offset, *array.size - step.bytes + 1),
          "out of bounds");
  uint64_t alignment = std::max(step.alignment, step.bytes);
  if (Term place = access.offset + array.skew; uint64_t{1} << std::min(trailing_zeros(place), 8) < alignment) {
    Term is_misaligned = ~equal(place & (alignment - 1), 0);
    // A row of odd length leaves the next one misaligned. That alone may be assumed away.
    Term is_round = access.guard.like(1);
    Terms parts = term::parts_of({access.offset});
    for (size_t index = 0; index < symbols.plan().arguments.size(); ++index)
      if (Term scalar = symbols.scalar(index);
          scalar && scalar.is(Op::variable) && std::ranges::count(parts, scalar) > 0)
        is_round = is_round & equal(scalar & 15, 0);
    fault(is_misaligned & is_round, "misaligned");
    if (!is_round.is_constant()) trace_.alignments.push_back(is_round | ~(access.guard & is_misaligned));
  }
  if (array.space != Space::local && array.space != Space::constant) trace_.on_access(access);
  if (!access.value) trace_.loaded.insert(&array);
  if (step.synchrony.is_noncoherent) trace_.loaded_noncoherently.insert(&array);
  if (!access.value) return cells(array).load(access.guard, access.offset, step.bytes);
  if (array.argument) trace_.outputs[array.name] = &array;
  policy_.note_store(*this, array);
  cells(array).store(access.guard, access.offset, access.value);
  return access.value;
}

// Until a copy lands, its target holds nothing that may be used.
void Thread::start_copy(Path& path, const Step& step) {
  Term wanted = value_of(path, step.operands[2]);
  for (uint64_t at = 0; at < step.bytes; at += 4) {
    Step& word = trace_.steps.emplace_back(step);
    word.bytes = 4;
    if (at > 0) word.alignment = 0;
    Step& source = trace_.steps.emplace_back(word);
    source.space = Space::global;
    if (trailing_zeros(wanted) < 2) give_up(step, "copies part of a word");
    Term is_copied = less(wanted.like(at), wanted);
    Term target = value_of(path, step.operands[0]) + at;
    Term value = is_copied.is_constant(0)
                     ? wanted.like(0)
                     : access(source, path.guard & is_copied, value_of(path, step.operands[1]) + at, {});
    copies_.push_back({&word, path.guard, target, select(is_copied, value, value.like(0))});
    access(word, path.guard, target, trace_.symbols.undefined(32, generation_));
  }
}

void Thread::advance_copies(const Step& step) {
  if (!paths_.empty() || generation_ != 0) give_up(step, "is reached only for some inputs");
  for (Copy& copy : copies_) copy.age += step.kind == Step::Kind::async_commit ? 1 : 0;
  for (; step.kind == Step::Kind::async_wait && !copies_.empty() && copies_.front().age > step.target;
       copies_.erase(copies_.begin()))
    access(*copies_.front().step, copies_.front().guard, copies_.front().target, copies_.front().value);
}

Term Thread::access(const Step& step, Term guard, Term address, Term value) {
  // Shared memory has 32-bit addresses, which may wrap on the way.
  Term inner = address.is(Op::zero_extend) ? address[0] : address;
  term::Sum sum = term::Sum::of(inner);
  for (const auto& part : sum.parts) {
    Array* array = trace_.symbols.array_at(part.term);
    if (!array || part.factor != SymbolicInputs::alignment) continue;
    if (std::ranges::count_if(sum.parts,
                              [&](const auto& other) { return trace_.symbols.array_at(other.term) != nullptr; }) > 1)
      break;
    bool is_biased = array->space == Space::shared && step.space == Space::generic;
    Term offset = resize(inner - resize(array->base, inner.bits()), 64, true) +
                  (is_biased ? 0 - semantics::generic_shared_bias : 0);
    return access_at(*array, {array, &step, guard, offset, value});
  }
  // A pointer that was chosen among several.
  for (const auto& part : sum.parts) {
    Term choice = part.term.is(Op::zero_extend) ? part.term[0] : part.term;
    if (part.factor != 1 || !choice.is(Op::select) ||
        std::ranges::none_of(term::parts_of({choice[1]}),
                             [&](Term inside) { return trace_.symbols.array_at(inside) != nullptr; }))
      continue;
    trace_.symbols.count_steps(1000);
    auto way = [&](Term is_taken, Term pointer) {
      Term own = guard & is_taken;
      return own.is_constant(0)
                 ? Term()
                 : access(step, own, resize(inner - part.term + resize(pointer, inner.bits()), 64), value);
    };
    Term first = way(choice[0], choice[1]);
    Term second = way(~choice[0], choice[2]);
    return first && second ? select(choice[0], first, second) : first ? first : second;
  }
  give_up(step, "uses an address that cannot be traced to one buffer");
}

}  // namespace ptxlab::symbolic
