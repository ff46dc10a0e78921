#include "engine/symbolic/trace.hpp"

#include <algorithm>
#include <set>

#include "base/bytes.hpp"
#include "engine/symbolic/claim.hpp"
#include "model/term/algebra.hpp"
#include "model/term/build.hpp"

namespace ptxlab::symbolic {
namespace {

bool implies(Term guard, Term condition) {
  return guard == condition || condition.is_constant(1) ||
         (!guard.is_constant() && factor_conditions(guard, condition).second.is_constant(1));
}

// Whether a value, should it be a NaN, is one that arithmetic made.
Term is_computed(Term value, Format format, term::TermMap<Term>& known) {
  if (Term found = known[value]) return found;
  bool is_part = value.is(Op::extract) && value[0].is(Op::select);
  Term choice = is_part ? value[0] : value;
  auto of = [&](Term way) {
    return is_computed(is_part ? extract(way, static_cast<int>(value->value), value.bits()) : way, format, known);
  };
  Term made = choice.is(Op::select)                               ? select(choice[0], of(choice[1]), of(choice[2]))
              : value->gives_float() || value.is(Op::approximate) ? value->graph->truth(true)
                                                                  : equal(value, usual_nan(format));
  return known[value] = made;
}

// The bits of a NaN count unless arithmetic made both.
Term are_same_floats(Term a, Term b, Format format) {
  if (a == b) return a->graph->truth(true);
  term::TermMap<Term> known;
  return select(is_computed(a, format, known) & is_computed(b, format, known), term::FloatOps{format}.same(a, b),
                equal(a, b));
}

}  // namespace

Term Cells::cell(Term guard, Term offset) const {
  auto known = offset.is_constant() ? known_.find(offset->value) : known_.end();
  Term value = known != known_.end() ? known->second : symbols_->initial(*array_, kernel_, owner_, offset);
  auto under_guard = [&](Term of) { return of.is(Op::select) && implies(guard, of[0]) ? of[1] : of; };
  value = under_guard(value);
  if (!offset.is_constant())
    for (auto [at, stored] : known_) value = select(equal(offset, at), under_guard(stored), value);
  for (const Store& store : later_) {
    Term hits = implies(guard, store.guard) ? guard.like(1) : store.guard;
    value = store.offset ? select(hits & equal(offset, store.offset), store.value, value)
                         : select(hits, guard->graph->read(store.name, value.bits(), offset, store.generation), value);
  }
  if (size_t work = later_.size() + (offset.is_constant() ? 0 : known_.size()); work > 16) symbols_->count_steps(work);
  return value;
}

Term Cells::load(Term guard, Term offset, int bytes) const {
  Term value = cell(guard, offset);
  for (int at = array_->cell_bytes; at < bytes; at += array_->cell_bytes)
    value = concatenate(cell(guard, offset + at), value);
  return value;
}

void Cells::store(Term guard, Term offset, Term value) {
  for (int at = 0; at < value.bits() / 8; at += array_->cell_bytes) {
    Term place = offset + at;
    Term part = extract(value, 8 * at, 8 * array_->cell_bytes);
    if (!place.is_constant() || !later_.empty()) {
      later_.push_back({guard, place, part});
      continue;
    }
    Term stored = guard.is_constant() ? part : select(guard, part, cell(guard.like(1), place));
    known_[place->value] = stored;
  }
}

void Cells::forget(Term guard, const std::string& name, uint32_t generation) {
  later_.push_back({guard, {}, {}, name, generation});
}

std::vector<std::pair<Term, Term>> Cells::stores() const {
  std::vector<std::pair<Term, Term>> all;
  all.reserve(known_.size() + later_.size());
  for (auto [at, value] : known_) all.emplace_back(symbols_->graph().truth(true), symbols_->graph().constant(64, at));
  for (const Store& store : later_)
    if (store.offset) all.emplace_back(store.guard, store.offset);
  return all;
}

bool Access::clashes_with(const Access& other) const {
  bool both_commute = step->order == semantics::Order::atomic && other.step->order == semantics::Order::atomic &&
                      step->primitive == other.step->primitive && step->primitive.op != Op::constant;
  if (array->space == semantics::Space::global)
    for (const Step* each : {step, other.step})
      both_commute &= !each->synchrony.is_block_scoped && !each->synchrony.is_cluster_scoped;
  return (value || other.value) && !both_commute;
}

Trace::Trace(SymbolicInputs& inputs, size_t index)
    : symbols(inputs), kernel(index), traps(inputs.graph().truth(false)), runs_on(traps), strays(traps) {}

Cells& Trace::cells(const Array& array, uint64_t owner) {
  return memory.try_emplace(array.name, symbols, array, kernel, owner).first->second;
}

void require_same_outputs(std::array<Trace*, 2> traces, std::array<const Memory*, 2> memories, Term guard,
                          bool is_final, Obligations& obligations) {
  SymbolicInputs& symbols = traces[0]->symbols;
  auto outputs = traces[0]->outputs;
  outputs.insert(traces[1]->outputs.begin(), traces[1]->outputs.end());
  for (const auto& [name, array] : outputs) {
    std::vector<Cells> sides;
    for (size_t side : {0, 1})
      sides.push_back(memories.at(side)->contains(name) ? memories.at(side)->at(name)
                                                        : Cells(symbols, *array, side, 0));
    // A later round of a loop could tell one NaN from another.
    bool keeps_bits = !is_final && (traces[0]->loaded.contains(array) || traces[1]->loaded.contains(array));
    std::set<std::pair<Term, Term>> seen;
    for (const Cells& side : sides) {
      for (auto [is_stored, cell] : side.stores()) {
        auto [type, offset] = field_at(symbols.plan().arguments[*array->argument].element, cell, array->cell_bytes);
        if (!seen.emplace(is_stored, offset).second) continue;
        Term where = guard & is_stored;
        Term a = sides[0].load(where, offset, size_of(type));
        Term b = sides[1].load(where, offset, size_of(type));
        Term differs = where & ~(!is_float(type) ? equal(a, b)
                                 : keeps_bits    ? are_alike(a, b)
                                                 : are_same_floats(a, b, format_of(type)));
        if (!differs.is_constant(0))
          obligations.push_back({differs, "they may differ in " + array->label, array, offset, type});
      }
    }
  }
}

void require_same_results(std::array<Trace*, 2> traces, Term guard, Obligations& obligations) {
  Term is_followed = ~traces[0]->runs_on & ~traces[1]->runs_on;
  obligations.push_back({is_followed & (traces[0]->traps ^ traces[1]->traps),
                         "one may fail an assertion or divide by zero where the other does not"});
  is_followed = is_followed & ~traces[0]->traps & ~traces[1]->traps;
  require_same_outputs(traces, {&traces[0]->memory, &traces[1]->memory}, guard & is_followed, true, obligations);
  for (const Trace* trace : traces)
    for (const Array* array : trace->loaded_noncoherently)
      if (trace->outputs.contains(array->name))
        throw GiveUp(sformat("{} both writes {} and reads it with a non-coherent load",
                             trace->symbols.plan().kernels[trace->kernel].name, array->label));
  for (const Trace* trace : traces)
    for (Obligation fault : trace->faults) {
      fault.condition = fault.condition & is_followed;
      obligations.push_back(std::move(fault));
    }
}

Obligation one_strays(std::array<const Trace*, 2> traces) {
  Term is_followed = ~traces[0]->runs_on & ~traces[1]->runs_on & ~traces[0]->traps & ~traces[1]->traps;
  return {is_followed & (traces[0]->strays ^ traces[1]->strays),
          "one may go outside a buffer where the other does not"};
}

std::vector<std::vector<uint64_t>> samples_of(const Terms& terms) {
  std::vector<std::vector<uint64_t>> samples(terms.size());
  for (uint64_t seed = 0; seed < 4; ++seed) {
    auto values = values_of(terms, [&](Term input, uint64_t index) {
      uint64_t noise = Hasher().add(input->value).add(index).add(seed).digest().low;
      term::Range range = input->range;
      bool is_data = input.is(Op::read) || input->graph->name_of(input).starts_with("carried");
      if (!is_data) return range.low + noise % (std::min<uint64_t>(range.high - range.low, 63) + 1);
      // Positive as an integer, and near 1 as a float.
      return (noise >> (64 - input.bits() * 3 / 4)) | (input.bits() < 8 ? 0 : uint64_t{0x3f} << (input.bits() - 8));
    });
    for (size_t index = 0; index < terms.size(); ++index) samples[index].push_back(values[index]);
  }
  return samples;
}

Term are_alike(Term a, Term b) {
  bool are_floats = a->gives_float() && b->gives_float() && a->result_format() == b->result_format();
  return are_floats ? term::FloatOps{a->result_format()}.same(a, b) : equal(a, b);
}

}  // namespace ptxlab::symbolic
