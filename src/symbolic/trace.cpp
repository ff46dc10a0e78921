#include "symbolic/trace.hpp"

#include <set>

#include "symbolic/samples.hpp"

namespace ptxlab::symbolic {

bool Access::clashes_with(const Access& other) const {
  bool both_commute = step->order == semantics::Order::atomic && other.step->order == semantics::Order::atomic &&
                      step->primitive == other.step->primitive && step->primitive.op != Op::constant;
  return (value || other.value) && !both_commute;
}

Trace::Trace(World& inputs, size_t index)
    : world(inputs), kernel(index), traps(inputs.graph().truth(false)), runs_on(traps) {}

Cells& Trace::cells(const Array& array, uint64_t owner) {
  return memory.try_emplace(array.name, world, array, kernel, owner).first->second;
}

void require_same_outputs(std::array<Trace*, 2> traces, std::array<const Memory*, 2> memories, Term guard,
                          bool is_final, Obligations& obligations) {
  World& world = traces[0]->world;
  auto outputs = traces[0]->outputs;
  outputs.insert(traces[1]->outputs.begin(), traces[1]->outputs.end());
  for (const auto& [name, array] : outputs) {
    std::vector<Cells> sides;
    for (size_t side : {0, 1})
      sides.push_back(memories.at(side)->contains(name) ? memories.at(side)->at(name) : Cells(world, *array, side, 0));
    // A later round of a loop could tell one NaN from another, or read padding.
    bool keeps_bits = !is_final && (traces[0]->loaded.contains(array) || traces[1]->loaded.contains(array));
    std::set<std::pair<Term, Term>> seen;
    for (const Cells& side : sides) {
      for (auto [is_stored, cell] : side.stores()) {
        auto field = field_at(world.plan().arguments[*array->argument].element, cell, array->cell_bytes);
        if (!field && !keeps_bits) continue;
        auto [type, offset] = field.value_or(Field{launch::integer_type(array->cell_bytes, false), cell});
        if (!seen.emplace(is_stored, offset).second) continue;
        Term where = guard & is_stored;
        Term a = sides[0].load(where, offset, size_of(type));
        Term b = sides[1].load(where, offset, size_of(type));
        Term differs = where & ~(!is_float(type) ? equal(a, b)
                                 : keeps_bits    ? are_alike(a, b)
                                                 : term::Real{format_of(type)}.same(a, b));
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
    for (Obligation fault : trace->faults) {
      fault.condition = fault.condition & is_followed;
      obligations.push_back(std::move(fault));
    }
}

}  // namespace ptxlab::symbolic
