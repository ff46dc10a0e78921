#include "workload/infer/tracer.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "base/scalar.hpp"

namespace ptxlab::infer {
namespace {

using semantics::Step;

// Returns whether the step matters, after adding the slots that it then needs.
bool take_in(const semantics::Program& program, const Step& step, std::vector<bool>& needed) {
  auto need = [&](semantics::Slot slot) { needed[slot] = true; };
  switch (step.kind) {
    case Step::Kind::compute:
      if (!needed[step.result]) return false;
      for (semantics::Slot operand : step.operands.first_three()) need(operand);
      // A slot that serves within one instruction is needed only from where it is set.
      if (program.slot_bits[step.result] == 0) needed[step.result] = false;
      return true;
    case Step::Kind::call:
      for (const auto* moves : {&program.calls[step.target].arguments, &program.calls[step.target].results})
        for (auto move : *moves) need(move.from);
      return true;
    case Step::Kind::async_copy:
      need(step.operands[1]);
      need(step.operands[2]);
      break;
    case Step::Kind::map_to_block: need(step.operands[0]); break;
    // The arguments of a call pass through memory.
    case Step::Kind::store:
      if (step.origin->has_modifier("param")) need(step.operands[1]);
      break;
    default: break;
  }
  if (program.slot_bits[step.result] == 0) needed[step.result] = false;
  if (step.effects().accesses_memory() || step.kind == Step::Kind::branch) need(step.operands[0]);
  return true;
}

}  // namespace

AddressProgram::AddressProgram(const semantics::Program* whole) : program(whole) {
  if (!program) return;
  const auto& steps = program->steps;
  std::vector<bool> needed(program->slot_bits.size());
  next_needed.resize(steps.size());
  for (std::vector<bool> before; before != needed;) {
    before = needed;
    for (size_t index = steps.size(); index-- > 0;)
      next_needed[index] =
          take_in(*program, steps[index], needed) ? static_cast<uint32_t>(index) : next_needed[index + 1];
  }
  for (const Step& step : steps)
    functions.push_back(step.kind == Step::Kind::compute ? evaluator_for(step.primitive).scalar : nullptr);
}

bool AddressProgram::has_dynamic_shared() const {
  return program && std::ranges::any_of(program->objects, [](const semantics::Object& object) {
           return object.space == semantics::Space::shared && object.size == 0;
         });
}

using semantics::Space;
using semantics::Step;
namespace slots = semantics::slots;

Tracer::Tracer(const AddressProgram& program, Launch launch) : program_(program), launch_(std::move(launch)) {
  if (!program.program) return;
  const semantics::Program& whole = *program.program;
  values_.resize(whole.slot_bits.size());
  for (const auto& [position, target] : launch_.pointers)
    write_scalar(launch_.parameters, position, Scalar::u64,
                 semantics::buffer_address(target.buffer) + static_cast<uint64_t>(target.offset));
  values_[slots::none] = {0, true};
  values_[slots::is_cooperative] = {launch_.is_cooperative ? 1U : 0U, true};
  for (semantics::Slot slot = slots::cluster_size; int64_t length : launch_.cluster_shape())
    values_[slot++] = {static_cast<uint64_t>(length), true};
  for (auto [slot, value] : whole.constants) values_[slot] = {value, true};
  for (auto [slot, offset] : whole.parameters) values_[slot] = parameter(offset, whole.slot_bits[slot] / 8);
  for (size_t index = 0; index < whole.objects.size(); ++index)
    values_[whole.objects[index].address] = {address_of(whole.objects[index].space, index), true};
}

Tracer::Value Tracer::parameter(uint64_t offset, int bytes) const {
  if (offset >= launch_.parameters.size() || offset + bytes > launch_.parameters.size()) return {};
  return {read_scalar(launch_.parameters, offset, integer_type(bytes, false)), true};
}

bool Tracer::touch(Value address, Access access, const Visitor& visit) {
  met_unknowns_ |= !address.is_known;
  const auto& objects = program_.program->objects;
  size_t index = semantics::index_at(address.bits, objects.size());
  access.is_shared = index < objects.size() && objects[index].space == Space::shared;
  access.object = access.is_shared ? index : index - objects.size();
  if (access.is_shared && address.bits >> 32 == 1) address.bits -= semantics::generic_shared_bias;
  access.offset = static_cast<int64_t>(
      address.bits - (access.is_shared ? address_of(Space::shared, index) : semantics::buffer_address(access.object)));
  bool is_buffer = std::ranges::any_of(launch_.pointers,
                                       [&](const Pointer& pointer) { return pointer.target.buffer == access.object; });
  return !address.is_known || !(access.is_shared || is_buffer) || visit(access);
}

bool Tracer::access(const Step& step, const Visitor& visit) {
  Value address = values_[step.operands[0]];
  address.bits += static_cast<uint64_t>(step.offset);
  if (step.kind == Step::Kind::async_copy) {
    Value wanted = values_[step.operands[2]];
    return touch(address, {.bytes = step.bytes, .is_written = true}, visit) &&
           (wanted.bits == 0 || touch(values_[step.operands[1]], {.bytes = step.bytes, .is_read = true}, visit));
  }
  bool is_store = step.kind == Step::Kind::store;
  if (is_store && step.order == semantics::Order::atomic) return true;
  if (!is_store) values_[step.result] = {};
  if (address.is_known && step.space == Space::generic && step.origin->has_modifier("param")) {
    if (is_store)
      arguments_[address.bits] = values_[step.operands[1]];
    else
      values_[step.result] = semantics::index_at(address.bits, program_.program->objects.size()) == 0
                                 ? parameter(address.bits - address_of(Space::constant, 0), step.bytes)
                                 : arguments_[address.bits];
  }
  // The first element of a vector stands for them all.
  if (step.alignment < step.bytes) return true;
  return touch(
      address,
      {.bytes = step.alignment, .is_read = step.effects().reads_memory, .is_written = step.effects().writes_memory},
      visit);
}

void Tracer::move(const std::vector<semantics::Move>& moves) {
  for (auto [to, from] : moves) values_[to] = values_[from];
}

// Alternating lets a loop that data ends come to an end.
bool Tracer::is_taken(uint32_t branch, bool first_way) {
  semantics::Slot condition = program_.program->steps[branch].operands[0];
  return values_[condition].is_known ? values_[condition].bits != 0 || condition == slots::none
                                     : (unknown_visits_[branch]++ % 2 == 0) == first_way;
}

int64_t Tracer::walk(bool take_unknown_branches, const Visitor& visit) {
  const semantics::Program& program = *program_.program;
  unknown_visits_.assign(program.steps.size(), 0);
  std::vector<uint32_t> callers;
  int64_t taken = 0;
  for (uint32_t next = 0; ++taken < step_limit;) {
    uint32_t index = program_.next_needed[next];
    const Step& step = program.steps[index];
    const auto& [a, b, c] = std::tie(values_[step.operands[0]], values_[step.operands[1]], values_[step.operands[2]]);
    next = index + 1;
    if (step.kind == Step::Kind::compute) {
      values_[step.result] = {program_.functions[index](step.primitive, a.bits, b.bits, c.bits),
                              a.is_known && b.is_known && c.is_known};
    } else if (step.kind == Step::Kind::branch) {
      met_unknown_branch_ |= !a.is_known;
      if (is_taken(index, take_unknown_branches)) next = step.target;
    } else if (step.effects().accesses_memory()) {
      if (!access(step, visit)) break;
    } else if (step.kind == Step::Kind::call && !program.routines[program.calls[step.target].routine].is_recursive) {
      move(program.calls[step.target].arguments);
      callers.push_back(index);
      next = program.routines[program.calls[step.target].routine].entry;
    } else if (step.kind == Step::Kind::leave) {
      move(program.calls[program.steps[callers.back()].target].results);
      next = callers.back() + 1;
      callers.pop_back();
    } else if (step.kind == Step::Kind::exit) {
      break;
    } else if (step.kind == Step::Kind::map_to_block) {
      values_[step.result] = a;
    } else if (step.kind == Step::Kind::trap) {
      failed_assertion_ |= !met_unknown_branch_;
    } else if (step.result != slots::none) {
      values_[step.result] = {};
    }
  }
  met_unknowns_ |= met_unknown_branch_;
  hit_step_limit_ |= taken >= step_limit;
  return taken;
}

void Tracer::start(const Shape& block, int64_t thread) {
  semantics::Slot special = slots::thread;
  for (const auto& shape : {position_in(launch_.block, thread), launch_.block, block, launch_.grid})
    for (int64_t value : shape) values_[special++] = {static_cast<uint64_t>(value), true};
  values_[slots::lane] = {static_cast<uint64_t>(thread % 32), true};
  met_unknown_branch_ = false;
  arguments_.clear();
}

// A sum or a product keeps its exact value. It has overflowed once it is widened or compared as something less. Any
// other operation, such as the shift or the remainder in a hash, may mean the wrapped value, and starts afresh from
// that.
Tracer::Exact Tracer::exact_result(const Step& step, const std::vector<Exact>& exact, uint64_t bits) const {
  using term::Op;
  const term::Primitive& primitive = step.primitive;
  const auto& [a, b, c] = std::tie(exact[step.operands[0]], exact[step.operands[1]], exact[step.operands[2]]);
  if (primitive.op == Op::select) return a.overflow.step ? a : values_[step.operands[0]].bits != 0 ? b : c;
  Exact result{sign_extend(bits, primitive.bits), a.overflow.step ? a.overflow : b.overflow};
  if (primitive.op == Op::shift_right || primitive.op == Op::shift_right_signed) result.overflow = {};
  // The compiler may widen `i & 255` before it masks it.
  if (primitive.op == Op::bit_and && primitive.bits == 64 && !b.overflow.step && b.value >= 0 &&
      b.value <= int64_t{UINT32_MAX})
    result.overflow = {};
  bool is_signed = primitive.op == Op::sign_extend || primitive.op == Op::less_signed;
  bool widens = (is_signed || primitive.op == Op::zero_extend) && primitive.bits == 64;
  if (primitive.operand_bits == 32 && (widens || primitive.op == Op::less || primitive.op == Op::less_signed)) {
    if (int64_t largest = std::max(a.value, b.value); largest > (is_signed ? int64_t{INT32_MAX} : int64_t{UINT32_MAX}))
      result.overflow = {&step, largest};
    return result;
  }
  auto wide = static_cast<long double>(result.value);
  switch (primitive.bits >= 32 ? primitive.op : Op::constant) {
    case Op::add: wide = static_cast<long double>(a.value) + b.value; break;
    case Op::subtract: wide = static_cast<long double>(a.value) - b.value; break;
    case Op::multiply: wide = static_cast<long double>(a.value) * b.value; break;
    case Op::shift_left: wide = std::ldexp(static_cast<long double>(a.value), static_cast<int>(b.value & 63)); break;
    case Op::bit_or: wide = a.value | b.value; break;
    case Op::zero_extend: wide = primitive.operand_bits == primitive.bits ? a.value : wide; break;
    case Op::extract: wide = primitive.value == 0 ? a.value : wide; break;
    default: break;
  }
  if (std::fabs(wide) < 0x1p62L) result.value = static_cast<int64_t>(wide);
  return result;
}

std::optional<Tracer::Overflow> Tracer::find_overflow(const Shape& block, int64_t thread,
                                                      const std::map<size_t, int64_t>& contents, int64_t most_steps,
                                                      std::optional<bool> first_way) {
  const semantics::Program& program = *program_.program;
  start(block, thread);
  unknown_visits_.assign(first_way ? program.steps.size() : 0, 0);
  std::vector<Exact> exact(values_.size());
  for (size_t slot = 0; slot < exact.size(); ++slot) exact[slot].value = static_cast<int64_t>(values_[slot].bits);
  // How far a grid-stride counter goes past the end depends on the grid, which is a guess.
  bool strides = !program.loops.empty() && program.reads(slots::grid_size) && !program.reads(slots::block + 1);
  if (strides) exact[slots::grid_size] = {};
  for (auto [slot, value] : program.constants) exact[slot].value = sign_extend(value, program.slot_bits[slot]);
  for (uint32_t next = 0, taken = 0; std::cmp_less(taken, most_steps); ++taken) {
    uint32_t index = program_.next_needed[next];
    const Step& step = program.steps[index];
    const auto& [a, b, c] = std::tie(values_[step.operands[0]], values_[step.operands[1]], values_[step.operands[2]]);
    next = index + 1;
    if (step.kind == Step::Kind::compute) {
      Value result{program_.functions[index](step.primitive, a.bits, b.bits, c.bits),
                   a.is_known && b.is_known && c.is_known};
      exact[step.result] = result.is_known ? exact_result(step, exact, result.bits) : Exact{};
      values_[step.result] = result;
      continue;
    }
    bool is_branch = step.kind == Step::Kind::branch;
    if (Overflow found = exact[step.operands[0]].overflow;
        found.step && (is_branch || step.effects().accesses_memory()))
      return found;
    bool ends = is_branch
                    ? (!a.is_known && !first_way) || (strides && step.target <= index)
                    : step.effects().ends_basic_block || step.kind == Step::Kind::call || step.kind == Step::Kind::trap;
    if (ends) return std::nullopt;
    if (is_branch && is_taken(index, first_way.value_or(false))) next = step.target;
    if (step.result == slots::none) continue;
    auto content =
        step.kind == Step::Kind::load && a.is_known ? contents.find(semantics::index_at(a.bits, 0)) : contents.end();
    exact[step.result] = {content == contents.end() ? 0 : content->second};
    values_[step.result] = {static_cast<uint64_t>(exact[step.result].value), content != contents.end()};
  }
  hit_step_limit_ = true;
  return std::nullopt;
}

int64_t Tracer::run(const Shape& block, int64_t thread, const Visitor& visit) {
  if (!program_.program) return 0;
  start(block, thread);
  int64_t steps = walk(false, visit);
  return steps + (met_unknown_branch_ ? walk(true, visit) : 0);
}

Shape last_block_that(const Shape& grid, const std::function<bool(const Shape&)>& holds) {
  Shape block{};
  for (size_t axis = 0; axis < 3; ++axis) {
    int64_t good = 0;
    // It is nearly always one of the last two.
    for (int64_t bad = grid.at(axis); bad - good > 1;) {
      int64_t tried = block.at(axis) = bad + 1 >= grid.at(axis) ? bad - 1 : (good + bad) / 2;
      (holds(block) ? good : bad) = tried;
    }
    block.at(axis) = good;
  }
  return block;
}

bool Tracer::run_block(const Shape& block, int64_t budget, const std::function<bool(int64_t, const Access&)>& visit) {
  int64_t threads = std::min<int64_t>(volume(launch_.block), 1024);
  bool runs_all = true;
  bool goes_on = true;
  for (int64_t thread = 0; thread < threads && goes_on; ++thread) {
    if (!runs_all && thread != 31 && thread != threads - 32 && thread != threads - 1) continue;
    int64_t steps =
        run(block, thread, [&](const Access& access) { return goes_on = goes_on && visit(thread, access); });
    runs_all = runs_all && steps * threads <= budget;
  }
  return runs_all;
}

}  // namespace ptxlab::infer
