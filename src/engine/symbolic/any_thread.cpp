// Threads that do not communicate can be taken one at a time: if no two threads of a kernel conflict, and any one
// thread leaves memory the same in both kernels, then so does the launch.
#include <numeric>
#include <ranges>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "engine/symbolic/claim.hpp"
#include "engine/symbolic/induction.hpp"
#include "model/term/algebra.hpp"

namespace ptxlab::symbolic {
namespace {

// A look at a pair of accesses is quick, but a long loop makes billions of pairs.
constexpr size_t looks_a_step = 64;

ThreadIndices any_thread(SymbolicInputs& symbols) {
  const Plan& plan = symbols.plan();
  const auto& [a, b] = std::tie(plan.kernels[0], plan.kernels[1]);
  if (a.grid != b.grid || a.block != b.block) throw GiveUp("their launches differ");
  Variables small = variables_at(plan, 1);
  if (!std::ranges::all_of(a.block, is_fixed) || !is_fixed(a.shared) || !is_fixed(b.shared))
    throw GiveUp("the block depends on n");
  ThreadIndices indices{.block_size = evaluate_shape(a.block, small),
                        .shared_bytes = static_cast<int64_t>(evaluate(a.shared, small))};

  Shape fewest = evaluate_shape(a.grid, small);

  term::Graph& graph = symbols.graph();
  for (size_t axis = 0; axis < 3; ++axis) {
    auto threads = static_cast<uint64_t>(indices.block_size.at(axis));
    bool is_known = axis >= a.grid.size() || is_fixed(a.grid[axis]);
    uint64_t most = is_known ? fewest.at(axis) : axis == 0 ? largest_size / threads : 65535;
    indices.thread.at(axis) = graph.variable(sformat("%tid.{}", axis), 32, {0, threads - 1});
    indices.block.at(axis) = graph.variable(sformat("%ctaid.{}", axis), 32, {0, most - 1});
    indices.grid.at(axis) = graph.variable(sformat("%nctaid.{}", axis), 32, {is_known ? most : 1, most});
  }
  return indices;
}

Term run_alone(Trace& trace, LoopPolicy& loops, ThreadIndices indices, std::vector<Access>& accesses) {
  const Plan& plan = trace.symbols.plan();
  indices.shared_bytes = static_cast<int64_t>(evaluate(plan.kernels[trace.kernel].shared, variables_at(plan, 1)));
  trace.on_access = [&](const Access& access) { accesses.push_back(access); };
  Thread thread(trace, loops, indices);
  if (thread.run()) throw GiveUp("their threads work together");
  return thread.exits();
}

// An atomic stands for its share of a total only if the other kernel adds to that total in the same way.
void require_like_atomics(SymbolicInputs& symbols, const Claim& claim) {
  for (const Access& atomic : claim.accesses | std::views::join) {
    if (atomic.step->order != semantics::Order::atomic || !atomic.value) continue;
    symbols.count_steps((claim.accesses[0].size() + claim.accesses[1].size()) / looks_a_step);
    for (const Access& other : claim.accesses | std::views::join)
      if (other.array == atomic.array && atomic.clashes_with(other))
        throw GiveUp("the order of the atomics on " + atomic.array->label + " may matter");
  }
}

std::optional<Claim> attempt(SymbolicInputs& symbols, const ThreadIndices& indices, int rounds, Induction& induction) {
  Claim claim{.thread = indices};
  LoopPolicy unrolling(rounds);
  induction.start_run();
  Trace a(symbols, 0);
  Trace b(symbols, 1);
  Term exits = run_alone(a, rounds == 0 ? induction : unrolling, indices, claim.accesses[0]);
  run_alone(b, rounds == 0 ? induction : unrolling, indices, claim.accesses[1]);
  if (induction.refine()) return std::nullopt;
  claim.has_induction = induction.is_needed();
  require_like_atomics(symbols, claim);
  induction.require_same_rounds({&a, &b}, claim.differences);
  require_same_results({&a, &b}, claim.has_induction ? exits : exits.like(1), claim.differences);
  // A round that stands for any has counters that no run need reach.
  if (!claim.has_induction) claim.differences.push_back(one_strays({&a, &b}));
  claim.runs_on = a.runs_on | b.runs_on;
  claim.has_traps = !(a.traps | b.traps).is_constant(0);
  claim.does_anything = exits.like(0);
  for (const auto& accesses : claim.accesses)
    for (const Access& access : accesses)
      if (access.value && access.array->argument) claim.does_anything = claim.does_anything | access.guard;
  claim.does_anything = claim.does_anything & ~claim.runs_on & ~a.traps;
  for (size_t axis = 0; axis < 3; ++axis) claim.facts.push_back(less(indices.block.at(axis), indices.grid.at(axis)));
  for (const Trace* trace : {&a, &b})
    claim.alignments.insert(claim.alignments.end(), trace->alignments.begin(), trace->alignments.end());
  claim.no_overflow = induction.indices_stay_in_range(indices.grid[0]);
  // With a fixed grid the stride is a constant, and the multiples are those of 1.
  Terms multiples =
      induction.multiples_of(indices.grid[0].is_constant() ? exits->graph->constant(32, 1) : indices.grid[0]);
  for (size_t kernel : {0, 1})
    require_no_conflict(symbols, kernel, indices, claim.accesses.at(kernel), multiples, claim);
  return claim;
}

}  // namespace

Claim claim_for_any_thread(SymbolicInputs& symbols, int rounds) {
  ThreadIndices indices = any_thread(symbols);
  Induction induction(symbols);
  for (;;) {
    try {
      if (auto claim = attempt(symbols, indices, rounds, induction)) return std::move(*claim);
    } catch (const Restart&) {
      symbols.count_steps(1000);
    }
  }
}

namespace {

// Two threads conflict if they can touch the same byte and one of them changes it. The second thread is a copy of the
// first with every variable of its own renamed.

// An offset in a grid-stride loop, without its multiples of the stride. Wherever the threads are in their loops, they
// are apart if these residues are, provided that no index overflows.
class Residues {
 public:
  Residues(Term blocks, const Terms& multiples) : blocks_(blocks), multiples_(multiples) {}

  // The offsets are congruent to their residues modulo this many bytes; none if they hold no multiple.
  Term modulus() const {
    return has_multiple_ ? resize(blocks_.is_constant() ? blocks_.like(1) : blocks_, 64) * factor_ : Term();
  }

  Term of(Term offset, uint64_t scale = 1) {
    bool is_multiple =
        std::ranges::count(
            multiples_, offset.is(Op::extract) && offset->value == 0 && offset.bits() == 32 ? offset[0] : offset) > 0;
    if (is_multiple || (offset == blocks_ && !blocks_.is_constant())) {
      has_multiple_ |= is_multiple;
      factor_ = std::gcd(factor_, scale);
      return offset.like(0);
    }
    if (offset.is(Op::add)) return of(offset[0], scale) + of(offset[1], scale);
    if (offset.is(Op::multiply) && offset[1].is_constant() &&
        std::abs(sign_extend(offset[1]->value, offset.bits())) < 1 << 28 && scale < 1 << 28)
      return of(offset[0], scale * static_cast<uint64_t>(std::abs(sign_extend(offset[1]->value, offset.bits())))) *
             offset[1];
    if (offset.is(Op::select) && offset.bits() >= 32 && ++choices_ < 10'000)
      return select(offset[0], of(offset[1], scale), of(offset[2], scale));
    if ((offset.is(Op::zero_extend) || offset.is(Op::sign_extend)) && offset[0].bits() == 32)
      return resize(of(offset[0], scale), 64, offset.is(Op::sign_extend));
    return offset;
  }

 private:
  Term blocks_;
  const Terms& multiples_;
  uint64_t factor_ = 0;
  bool has_multiple_ = false;
  int choices_ = 0;
};

Term is_small(Term factor) { return less(factor, uint64_t{1} << (factor.bits() / 2 - 1) | 1); }

// Rows of the same length do not overlap.
void add_product_lemmas(Term first, Term second, Terms& lemmas) {
  for (size_t i : {0, 1}) {
    for (size_t j : {0, 1}) {
      if (first[i] != second[j]) continue;
      Term length = first[i];
      lemmas.push_back(~(is_small(length) & is_small(second[1 - j]) & less(first[1 - i], second[1 - j])) |
                       ~less(second, first + length));
      lemmas.push_back(~equal(first[1 - i], second[1 - j]) | equal(first, second));
    }
  }
}

}  // namespace

Terms for_other_thread(const ThreadIndices& thread, const Terms& terms) {
  return substitute(terms, [&](Term part, const term::Operands& operands) {
    if (!part.is(Op::variable) && !part.is(Op::read)) return Term();
    term::Graph& graph = *part->graph;
    uint32_t generation = graph.generation_of(part);
    if (generation == 0 && std::ranges::count(thread.thread, part) + std::ranges::count(thread.block, part) == 0)
      return Term();
    std::string name = graph.name_of(part) + "'";
    return part.is(Op::read) ? graph.read(name, part.bits(), operands[0], generation)
                             : graph.variable(name, part.bits(), part->range, generation);
  });
}

Terms arithmetic_lemmas(const Terms& terms) {
  constexpr size_t most_products = 12;
  Terms products;
  Terms lemmas;
  for (Term part : parts_of(terms)) {
    if (part.is(Op::divide) && !part[1].is_constant()) lemmas.push_back(~less(part[0], part[1]) | equal(part, 0));
    if (part.is(Op::multiply) && !part[1].is_constant() && part.bits() >= 32) products.push_back(part);
  }
  if (products.size() > most_products) return lemmas;
  for (Term first : products) {
    lemmas.push_back(~(is_small(first[0]) & is_small(first[1])) | less(first, uint64_t{1} << (first.bits() - 2) | 1));
    for (Term second : products)
      if (first != second) add_product_lemmas(first, second, lemmas);
  }
  return lemmas;
}

void require_no_conflict(SymbolicInputs& symbols, size_t kernel, const ThreadIndices& thread,
                         const std::vector<Access>& accesses, const Terms& grid_multiples, Claim& claim) {
  Term same_block = symbols.graph().truth(true);
  Term same_thread = same_block;
  Term other_exists = same_block;
  for (size_t axis = 0; axis < 3; ++axis) {
    Terms other = for_other_thread(thread, {thread.thread.at(axis), thread.block.at(axis)});
    same_thread = same_thread & equal(thread.thread.at(axis), other[0]);
    same_block = same_block & equal(thread.block.at(axis), other[1]);
    other_exists = other_exists & less(other[1], thread.grid.at(axis));
  }
  std::map<std::string, Obligation> by_array;
  for (size_t index = 0; index < accesses.size(); ++index) {
    const Access& first = accesses[index];
    symbols.count_steps((accesses.size() - index) / looks_a_step);
    for (size_t later = index; later < accesses.size(); ++later) {
      const Access& second = accesses[later];
      if (first.array != second.array || !first.clashes_with(second)) continue;
      symbols.count_steps(2000);
      Residues residues(thread.grid[0], grid_multiples);
      std::array offsets = {residues.of(first.offset), residues.of(second.offset)};
      Term modulus = residues.modulus();
      if (!modulus) offsets = {first.offset, second.offset};
      claim.strides |= static_cast<bool>(modulus);
      Terms other = for_other_thread(thread, {second.guard, offsets[1], second.value ? second.value : second.guard});
      Term gap = offsets[0] - other[1];
      uint64_t widest = std::max(first.step->bytes, second.step->bytes);
      Term overlap = first.step->bytes == second.step->bytes && !modulus ? equal(offsets[0], other[1])
                                                                         : less(gap + (widest - 1), 2 * widest - 1);
      if (modulus) overlap = overlap | less(modulus, select(top_bit(gap), -gap, gap) + widest);
      // Stores of one constant may come in any order.
      bool is_harmless = first.value && first.value == other[2] && first.step->order != semantics::Order::atomic &&
                         second.step->order != semantics::Order::atomic;
      if (is_harmless) continue;
      Term is_other =
          first.array->space == semantics::Space::shared ? same_block & ~same_thread : ~(same_block & same_thread);
      Obligation& conflict = by_array[first.array->name];
      Term clash = first.guard & other[0] & overlap & is_other & other_exists;
      conflict = {conflict.condition ? conflict.condition | clash : clash,
                  sformat("two threads of {} may meet in {}", symbols.plan().kernels[kernel].name, first.array->label)};
    }
  }
  for (auto& [name, conflict] : by_array) claim.conflicts.push_back(std::move(conflict));
}

}  // namespace ptxlab::symbolic
