#include "symbolic/cells.hpp"

#include "term/chain.hpp"

namespace ptxlab::symbolic {
namespace {

bool implies(Term guard, Term condition) {
  return guard == condition || condition.is_constant(1) ||
         (!guard.is_constant() && factor_conditions(guard, condition).second.is_constant(1));
}

}  // namespace

Term Cells::cell(Term guard, Term offset) const {
  auto known = offset.is_constant() ? known_.find(offset->value) : known_.end();
  Term value = known != known_.end() ? known->second : world_->initial(*array_, kernel_, owner_, offset);
  auto under_guard = [&](Term of) { return of.is(Op::select) && implies(guard, of[0]) ? of[1] : of; };
  value = under_guard(value);
  if (!offset.is_constant())
    for (auto [at, stored] : known_) value = select(equal(offset, at), under_guard(stored), value);
  for (const Store& store : later_) {
    Term hits = implies(guard, store.guard) ? guard.like(1) : store.guard;
    value = store.offset ? select(hits & equal(offset, store.offset), store.value, value)
                         : select(hits, guard->graph->read(store.name, value.bits(), offset, store.generation), value);
  }
  if (size_t work = later_.size() + (offset.is_constant() ? 0 : known_.size()); work > 16) world_->count_steps(work);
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
  for (auto [at, value] : known_) all.emplace_back(world_->graph().truth(true), world_->graph().constant(64, at));
  for (const Store& store : later_)
    if (store.offset) all.emplace_back(store.guard, store.offset);
  return all;
}

}  // namespace ptxlab::symbolic
