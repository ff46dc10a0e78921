// Follows every thread of one launch, with unknown data. Threads run one after another up to each barrier; that one
// order stands for all if no two accesses that clash can be at the same place without a barrier between them.
#include "base/error.hpp"
#include "engine/symbolic/claim.hpp"
#include "model/semantics/ordering.hpp"

namespace ptxlab::symbolic {
namespace {

using Kind = Step::Kind;
using semantics::Space;

uint64_t known(Term value) {
  if (!value.is_constant()) throw GiveUp("the threads that work together depend on the data");
  return value->value;
}

class Clashes {
 public:
  Clashes(Trace& trace, Claim& claim) : trace_(trace), claim_(claim) {}

  semantics::Ordering ordering;

  void note(const Access& access, uint32_t thread) {
    Record& record = records_[access.array];
    AccessRecord visit{access, thread, ordering.now()};
    if (!access.offset.is_constant()) {
      for (const auto& [offset, lists] : record.at_known) check(visit, lists);
      check(visit, record.elsewhere);
      record.elsewhere.at(access.value ? 1 : 0).push_back(visit);
      return;
    }
    check(visit, record.elsewhere);
    for (uint64_t at = 0; at < access.step->bytes; at += access.array->cell_bytes) {
      Lists& lists = record.at_known[access.offset->value + at];
      check(visit, lists);
      lists.at(access.value ? 1 : 0).push_back(visit);
    }
  }

  void forget_shared() {
    std::erase_if(records_, [](const auto& record) { return record.first->space == Space::shared; });
  }

 private:
  struct AccessRecord {
    Access access;
    uint32_t thread = 0;
    uint32_t time = 0;
  };
  using Lists = std::array<std::vector<AccessRecord>, 2>;  // loads and stores
  struct Record {
    std::map<uint64_t, Lists> at_known;
    Lists elsewhere;
  };

  void check(const AccessRecord& visit, const Lists& lists) {
    const Access& access = visit.access;
    for (size_t list = access.value ? 0 : 1; list < 2; ++list) {
      if (lists.at(list).size() > 64) trace_.symbols.count_steps(lists.at(list).size() / 16);
      for (const auto& [other, thread, time] : lists.at(list)) {
        if (!access.clashes_with(other) || ordering.precedes(thread, time, true, visit.thread)) continue;
        bool are_plain =
            access.step->order != semantics::Order::atomic && other.step->order != semantics::Order::atomic;
        if (access.value == other.value && are_plain) continue;
        Term clash =
            access.guard & other.guard &
            less(access.offset - other.offset + (access.step->bytes - 1U), access.step->bytes + other.step->bytes - 1U);
        if (clash.is_constant(0)) continue;
        std::string failure = sformat("two threads of {} may meet in {} with no barrier between them",
                                      trace_.symbols.plan().kernels[trace_.kernel].name, access.array->label);
        if (clash.is_constant() || claim_.conflicts.size() > 2000) throw GiveUp(failure);
        claim_.conflicts.push_back({clash, failure});
      }
    }
  }

  Trace& trace_;
  Claim& claim_;
  std::map<const Array*, Record> records_;
};

class Block {
 public:
  Block(Trace& trace, Clashes& clashes, ThreadIndices indices)
      : trace_(trace), clashes_(clashes), policy_(rounds_in_a_launch) {
    const Shape& size = indices.block_size;
    for (int64_t index = 0; index < volume(size); ++index) {
      Shape position = position_in(size, index);
      for (size_t axis = 0; axis < 3; ++axis)
        indices.thread.at(axis) = trace.symbols.graph().constant(32, position.at(axis));
      indices.number = indices.block_number * 1024 + index;
      threads_.emplace_back(trace, policy_, indices);
    }
    stops_.resize(threads_.size());
    trace.on_access = [this](const Access& access) { clashes_.note(access, running_); };
    clashes.ordering.start_block(threads_.size());
    clashes.forget_shared();
  }

  void run() {
    for (uint32_t thread = 0; thread < threads_.size(); ++thread) advance(thread);
    while (std::ranges::any_of(stops_, std::identity())) {
      bool has_moved = false;
      for (uint32_t first = 0; first < threads_.size(); first += 32)
        while (step_warp(first)) has_moved = true;
      if (!has_moved) pass_barrier();
    }
  }

 private:
  void advance(uint32_t thread) { stops_[thread] = threads_[running_ = thread].run(); }

  template <class Test>
  uint32_t lanes_that(uint32_t first, Test test) {
    uint32_t lanes = 0;
    for (uint32_t thread = first; thread < std::min<size_t>(first + 32, threads_.size()); ++thread)
      if (stops_[thread] && test(thread)) lanes |= 1U << (thread - first);
    return lanes;
  }

  Term exchanged(uint32_t first, uint32_t lanes, Thread& thread) {
    Term source = thread.operand(1) & 31;
    if (Term mask = thread.operand(2)) lanes &= static_cast<uint32_t>(known(mask));
    if (source.is_constant() && has_lane(lanes, source->value)) return threads_[first + source->value].operand(0);
    Term value = lanes == UINT32_MAX ? thread.operand(0) : trace_.symbols.undefined(thread.operand(0).bits(), 0);
    for (int lane : LanesOf(lanes)) value = select(equal(source, lane), threads_[first + lane].operand(0), value);
    return value;
  }

  // Takes the lanes past the step at which they stand, unless one of them waits for a lane that is elsewhere.
  bool step_together(uint32_t first, uint32_t lanes, const Step& step) {
    uint32_t live = lanes_that(first, [](uint32_t) { return true; });
    Term votes = trace_.symbols.graph().constant(32, 0);
    std::array<Term, 32> results;
    for (int lane : LanesOf(lanes)) {
      Thread& thread = threads_[first + lane];
      if (step.kind == Kind::warp_sync &&
          ((known(thread.operand(0)) & live & ~lanes) != 0 || !has_lane(known(thread.operand(0)), lane)))
        return false;
      if (step.kind == Kind::ballot)
        votes = votes + select(thread.operand(0), votes.like(uint64_t{1} << lane), votes.like(0));
      if (step.kind == Kind::exchange) results.at(lane) = exchanged(first, lanes, thread);
    }
    for (uint32_t left = step.kind == Kind::warp_sync && step.is_strict ? lanes : 0, group = 0; left != 0;
         left &= ~group) {
      group = static_cast<uint32_t>(known(threads_[first + *LanesOf(left)].operand(0)));
      clashes_.ordering.sync_warp(first / 32, group & lanes, (live & ~group) == 0 && live == UINT32_MAX, true);
    }
    for (int lane : LanesOf(lanes)) threads_[first + lane].resume(step.kind == Kind::ballot ? votes : results.at(lane));
    for (int lane : LanesOf(lanes)) advance(first + lane);
    return true;
  }

  bool step_warp(uint32_t first) {
    // Lanes that have met finish their instruction before any others join them.
    for (bool takes_syncs : {false, true}) {
      uint32_t waiting = lanes_that(first, [&](uint32_t thread) {
        return stops_[thread]->effects().involves == semantics::Effects::Scope::warp &&
               (takes_syncs || stops_[thread]->kind != Kind::warp_sync);
      });
      for (uint32_t lanes = 0; waiting != 0; waiting &= ~lanes) {
        uint32_t leader = first + *LanesOf(waiting);
        lanes = lanes_that(first,
                           [&](uint32_t thread) { return threads_[thread].position() == threads_[leader].position(); });
        if (step_together(first, lanes, *stops_[leader])) return true;
      }
    }
    return false;
  }

  void pass_barrier() {
    const Step* barrier = *std::ranges::find_if(stops_, std::identity());
    Term count = trace_.symbols.graph().constant(32, 0);
    for (size_t thread = 0; thread < threads_.size(); ++thread) {
      if (!stops_[thread]) continue;
      if (stops_[thread] != barrier || barrier->kind != Kind::barrier ||
          barrier->operands[1] != semantics::slots::none || !threads_[thread].operand(0).is_constant(0))
        throw GiveUp("not all threads of a block wait at the same barrier");
      if (barrier->result != semantics::slots::none) count = count + resize(threads_[thread].operand(2), 32);
    }
    clashes_.ordering.pass_barrier();
    clashes_.forget_shared();
    for (uint32_t thread = 0; thread < threads_.size(); ++thread) {
      if (!stops_[thread]) continue;
      threads_[thread].resume(count);
      advance(thread);
    }
  }

  Trace& trace_;
  Clashes& clashes_;
  LoopPolicy policy_;
  std::deque<Thread> threads_;
  std::vector<const Step*> stops_;  // null for a thread that has ended
  uint32_t running_ = 0;
};

void run_launch(Trace& trace, Claim& claim, int64_t n) {
  const KernelPlan& kernel = trace.symbols.plan().kernels[trace.kernel];
  Variables variables = variables_at(trace.symbols.plan(), n);
  Shape grid = evaluate_shape(kernel.grid, variables);
  ThreadIndices indices{.block_size = evaluate_shape(kernel.block, variables),
                        .shared_bytes = static_cast<int64_t>(evaluate(kernel.shared, variables))};
  constexpr int64_t most_threads = 1 << 17;
  if (volume(indices.block_size) > 1024 || volume(grid) > most_threads / volume(indices.block_size))
    throw TooLarge("the launch is too large to follow step by step");
  Clashes clashes(trace, claim);
  for (int64_t block = 0; block < volume(grid); ++block) {
    for (size_t axis = 0; axis < 3; ++axis) {
      indices.block.at(axis) = trace.symbols.graph().constant(32, position_in(grid, block).at(axis));
      indices.grid.at(axis) = trace.symbols.graph().constant(32, grid.at(axis));
    }
    indices.block_number = static_cast<uint64_t>(block);
    const auto& objects = trace.symbols.program(trace.kernel).objects;
    for (size_t object = 0; object < objects.size(); ++object)
      if (objects[object].space == Space::shared) trace.memory.erase(trace.symbols.array_of(trace.kernel, object).name);
    Block(trace, clashes, indices).run();
  }
}

}  // namespace

Claim claim_for_launch(SymbolicInputs& symbols, int64_t n) {
  for (;;) {
    try {
      Claim claim;
      Trace a(symbols, 0);
      Trace b(symbols, 1);
      for (Trace* trace : {&a, &b}) {
        run_launch(*trace, claim, n);
        claim.alignments.insert(claim.alignments.end(), trace->alignments.begin(), trace->alignments.end());
      }
      require_same_results({&a, &b}, symbols.graph().truth(true), claim.differences);
      claim.differences.push_back(one_strays({&a, &b}));
      claim.runs_on = a.runs_on | b.runs_on;
      claim.has_traps = !(a.traps | b.traps).is_constant(0);
      claim.does_anything = symbols.graph().truth(!a.outputs.empty() || !b.outputs.empty()) & ~claim.runs_on & ~a.traps;
      return claim;
    } catch (const Restart&) {
      symbols.count_steps(1000);
    }
  }
}

}  // namespace ptxlab::symbolic
