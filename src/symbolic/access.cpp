// A thread's loads and stores. An address is a sum with one array's base among its parts; the rest is the offset.
#include "support/format.hpp"
#include "symbolic/thread.hpp"
#include "term/range.hpp"
#include "term/sum.hpp"

namespace ptxlab::symbolic {

using semantics::Space;

Cells& Thread::cells(const Array& array) {
  if (array.space != Space::local) return trace_.cells(array, identity_.block_number);
  return local_.try_emplace(array.name, trace_.world, array, trace_.kernel, identity_.number).first->second;
}

Term Thread::access_at(Array& array, const Access& access) {
  const Step& step = *access.step;
  World& world = trace_.world;
  World::require_cells(array, step.bytes);
  bool is_atomic = step.order == semantics::Order::atomic;
  if (is_atomic && step.primitive.op == Op::float_add && world.graph().form() != term::Graph::Form::real_sums)
    give_up(step, "adds floats in an order that varies");
  auto fault = [&](Term condition, const char* what) {
    if (condition = access.guard & condition; !condition.is_constant(0))
      trace_.faults.push_back({condition, sformat("{} of {} may be {}", program_.describe(step),
                                                  world.plan().kernels[trace_.kernel].name, what)});
  };
  if (array.size)
    fault(*array.size < step.bytes ? access.guard : ~less(access.offset, *array.size - step.bytes + 1),
          "out of bounds");
  uint64_t alignment = std::max(step.alignment, step.bytes);
  if (uint64_t{1} << std::min(trailing_zeros(access.offset), 8) < alignment) {
    Term is_misaligned = ~equal(access.offset & (alignment - 1), 0);
    // A row of odd length leaves the next one misaligned. That alone may be assumed away.
    Term is_round = access.guard.like(1);
    Terms parts = term::parts_of({access.offset});
    for (size_t index = 0; index < world.plan().arguments.size(); ++index)
      if (Term scalar = world.scalar(index); scalar && scalar.is(Op::variable) && std::ranges::count(parts, scalar) > 0)
        is_round = is_round & equal(scalar & 15, 0);
    fault(is_misaligned & is_round, "misaligned");
    if (!is_round.is_constant()) trace_.alignments.push_back(is_round | ~(access.guard & is_misaligned));
  }
  if (array.space != Space::local && array.space != Space::constant) trace_.on_access(access);
  if (!access.value) trace_.loaded.insert(&array);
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
    if (trailing_zeros(wanted) < 2) give_up(step, "copies part of a word");
    Term is_copied = less(wanted.like(at), wanted);
    Term target = value_of(path, step.operands[0]) + at;
    Term value = is_copied.is_constant(0)
                     ? wanted.like(0)
                     : access(word, path.guard & is_copied, value_of(path, step.operands[1]) + at, {});
    copies_.push_back({&word, path.guard, target, select(is_copied, value, value.like(0))});
    access(word, path.guard, target, trace_.world.undefined(32, generation_));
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
    Array* array = trace_.world.array_at(part.term);
    if (!array || part.factor != World::alignment) continue;
    if (std::ranges::count_if(sum.parts,
                              [&](const auto& other) { return trace_.world.array_at(other.term) != nullptr; }) > 1)
      break;
    return access_at(*array, {array, &step, guard, resize(inner - resize(array->base, inner.bits()), 64, true), value});
  }
  // A pointer that was chosen among several.
  for (const auto& part : sum.parts) {
    Term choice = part.term.is(Op::zero_extend) ? part.term[0] : part.term;
    if (part.factor != 1 || !choice.is(Op::select) ||
        std::ranges::none_of(term::parts_of({choice[1]}),
                             [&](Term inside) { return trace_.world.array_at(inside) != nullptr; }))
      continue;
    trace_.world.count_steps(1000);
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
