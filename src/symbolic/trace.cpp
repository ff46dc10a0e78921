#include "symbolic/trace.hpp"

#include <set>

#include "term/sum.hpp"

namespace ptxlab::symbolic {
namespace {

using launch::Scalar;

// The value that a cell is part of, and where that starts. Bits are compared where we cannot tell, which asks for more.
std::pair<Scalar, Term> field_at(const launch::Layout& element, Term offset, int cell_bytes) {
  const auto& fields = element.fields;
  bool is_uniform =
      std::ranges::all_of(fields, [&](const launch::Field& field) { return field.type == fields[0].type; });
  auto within = term::remainder_of(offset, is_uniform ? size_of(fields[0].type) : element.size);
  for (const auto& field : fields) {
    uint64_t size = size_of(field.type);
    if (within && (is_uniform || *within - field.offset < field.count * size))
      return {field.type, offset - offset.like(*within % size)};
  }
  return {launch::integer_type(cell_bytes, false), offset};
}

}  // namespace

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
                          Obligations& obligations) {
  World& world = traces[0]->world;
  auto outputs = traces[0]->outputs;
  outputs.insert(traces[1]->outputs.begin(), traces[1]->outputs.end());
  for (const auto& [name, array] : outputs) {
    std::vector<Cells> sides;
    for (size_t side : {0, 1})
      sides.push_back(memories.at(side)->contains(name) ? memories.at(side)->at(name) : Cells(world, *array, side, 0));
    std::set<std::pair<Term, Term>> seen;
    for (const Cells& side : sides) {
      for (auto [is_stored, cell] : side.stores()) {
        auto [type, offset] = field_at(world.plan().arguments[*array->argument].element, cell, array->cell_bytes);
        if (!seen.emplace(is_stored, offset).second) continue;
        Term where = guard & is_stored;
        Term a = sides[0].load(where, offset, size_of(type));
        Term b = sides[1].load(where, offset, size_of(type));
        Term differs = where & ~(is_float(type) ? term::Real{format_of(type)}.same(a, b) : equal(a, b));
        if (!differs.is_constant(0))
          obligations.push_back({differs, "they may differ in " + array->label, array, offset, type});
      }
    }
  }
}

void require_same_results(std::array<Trace*, 2> traces, Term guard, Obligations& obligations) {
  Term is_followed = ~traces[0]->runs_on & ~traces[1]->runs_on;
  obligations.push_back(
      {is_followed & (traces[0]->traps ^ traces[1]->traps), "one may fail an assertion that the other does not"});
  is_followed = is_followed & ~traces[0]->traps & ~traces[1]->traps;
  require_same_outputs(traces, {&traces[0]->memory, &traces[1]->memory}, guard & is_followed, obligations);
  for (const Trace* trace : traces)
    for (Obligation fault : trace->faults) {
      fault.condition = fault.condition & is_followed;
      obligations.push_back(std::move(fault));
    }
}

}  // namespace ptxlab::symbolic
