#include "engine/cpu/lockstep.hpp"

#include "base/bytes.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

using term::Op;

bool Lockstep::suits(const RunningLaunch& launched) {
  constexpr int64_t fewest_blocks = 4;
  const semantics::Program& program = launched.program;
  const Launch& launch = launched.launch;
  // Atomics must come in the same order in every kind of run.
  return launched.stretches && !launched.observer && !launched.run.memory.is_lazy() &&
         volume(launch.grid) >= fewest_blocks && launch.block[0] == volume(launch.block) &&
         launch.block[0] % lane_count == 0 && !program.has(Step::Kind::atomic) && !program.polls &&
         !program.uses_clusters && !program.has_cluster_addresses && !launch.is_cooperative;
}

Lockstep::Lockstep(const RunningLaunch& launched, Machine& machine, std::span<Warp> warps)
    : launched_(launched),
      machine_(machine),
      warps_(warps),
      last_thread_(warps.size() * lane_count - 1),
      lines_(warps[0].values.size()) {
  for (Slot slot = 0; slot < lines_.size(); ++slot) {
    const Lanes& start = warps[0].values[slot];
    Line& line = lines_[slot] = {start[0], start[1] - start[0], UINT64_MAX, launched.stretches->is_invariant(slot)};
    for (uint64_t thread = 0; line.exists && thread <= last_thread_; ++thread)
      line.exists = warps[thread / lane_count].values[slot][thread % lane_count] == line.at(thread);
  }
}

// Whether its values, read as numbers of this kind, only rise or only fall.
bool Lockstep::never_wraps(const Line& line, int bits, bool is_signed) const {
  const __int128_t lowest = is_signed ? -(__int128_t{1} << (bits - 1)) : 0;
  const __int128_t first = is_signed ? __int128_t{sign_extend(line.first, bits)} : __int128_t{line.first};
  const __int128_t last = first + __int128_t{sign_extend(line.stride & low_bits(bits), bits)} * last_thread_;
  return last >= lowest && last < lowest + (__int128_t{1} << bits);
}

// Whether the result is the line through those of the first two threads. All the operands are lines.
bool Lockstep::keeps_line(const Step& step) const {
  const term::Primitive& primitive = step.primitive;
  const auto& [a, b, c] = std::tie(lines_[step.operands[0]], lines_[step.operands[1]], lines_[step.operands[2]]);
  if ((a.stride | b.stride | c.stride) == 0) return true;
  const int bits = primitive.op == Op::select ? primitive.bits : primitive.operand_bits;
  for (const Line* line : {&a, &b, &c})
    if (line->stride != 0 && line->mask < low_bits(bits)) return false;
  auto is_alike_at_both_ends = [&](const auto& test) {
    return test(a.first, b.first) == test(a.at(last_thread_), b.at(last_thread_));
  };
  switch (primitive.op) {
    case Op::add:
    case Op::subtract: return true;
    case Op::multiply: return a.stride == 0 || b.stride == 0;
    case Op::shift_left: return b.stride == 0;
    case Op::extract: return primitive.value == 0;
    case Op::select: return a.stride == 0;
    case Op::zero_extend: return primitive.bits == primitive.operand_bits || never_wraps(a, bits, false);
    case Op::sign_extend: return never_wraps(a, bits, true);
    case Op::less:
      return never_wraps(a, bits, false) && never_wraps(b, bits, false) && is_alike_at_both_ends(std::less());
    case Op::less_signed:
      return never_wraps(a, bits, true) && never_wraps(b, bits, true) &&
             is_alike_at_both_ends([&](uint64_t x, uint64_t y) { return sign_extend(x, bits) < sign_extend(y, bits); });
    case Op::equal:
      return never_wraps(a, bits, false) && never_wraps(b, bits, false) &&
             is_alike_at_both_ends(std::compare_three_way());
    default: return false;
  }
}

void Lockstep::set(Slot slot, const Line& line) {
  lines_[slot] = line;
  changed_.push_back(slot);
}

void Lockstep::write_out(Slot slot) {
  Line& line = lines_[slot];
  if (std::exchange(line.is_in_registers, true)) return;
  for (Warp& warp : warps_) fill_line(warp.values[slot], line.at(warp.first_thread), line.stride, line.mask);
}

bool Lockstep::run_in_each_warp(const Step& step, uint32_t index) {
  for (Slot operand : step.operands.first_three()) write_out(operand);
  if (step.result != semantics::slots::none) lines_[step.result] = {};
  bool is_tainted = false;
  for (Warp& warp : warps_) {
    machine_.run_alone(warp, UINT32_MAX, index);
    is_tainted |= warp.may_be_tainted;
  }
  return !is_tainted;
}

bool Lockstep::compute(const Step& step, uint32_t index) {
  const Stretches& stretches = *launched_.stretches;
  if (stretches.is_invariant(step.result)) return true;
  if (stretches.end_of(index) == index) return run_in_each_warp(step, index);
  const term::Primitive& primitive = step.primitive;
  const term::Evaluator& evaluator = launched_.evaluators[index];
  const auto [a, b, c] = step.operands.first_three();
  if (lines_[a].exists && lines_[b].exists && lines_[c].exists && keeps_line(step)) {
    const uint64_t mask = low_bits(primitive.bits);
    uint64_t first = evaluator.scalar(primitive, lines_[a].first, lines_[b].first, lines_[c].first);
    uint64_t second = evaluator.scalar(primitive, lines_[a].at(1), lines_[b].at(1), lines_[c].at(1));
    set(step.result, {first, (second - first) & mask, mask, true, false});
    return true;
  }
  for (Slot operand : {a, b, c}) write_out(operand);
  lines_[step.result] = {};
  for (Warp& warp : warps_) {
    Lanes* values = warp.values.data();
    evaluator.lanes(primitive, values[step.result], values[a], values[b], values[c]);
  }
  return true;
}

bool Lockstep::access(const Step& step, uint32_t index) {
  const Line& address = lines_[step.operands[0]];
  const bool is_consecutive =
      address.exists && address.stride == step.bytes && address.first < address.at(last_thread_);
  char* data = is_consecutive ? machine_.unwatched_words(step, address.first, last_thread_ + 1) : nullptr;
  if (!data) return run_in_each_warp(step, index);
  const bool loads = step.kind == Step::Kind::load;
  if (loads)
    lines_[step.result] = {};
  else
    write_out(step.operands[1]);
  for (Warp& warp : warps_) {
    if (loads)
      load_consecutive(warp.values[step.result], data, step.bytes);
    else
      store_consecutive(warp.values[step.operands[1]], data, step.bytes);
    data += size_t{lane_count} * step.bytes;
  }
  return true;
}

uint32_t Lockstep::run(const Shape& block) {
  for (Slot slot : changed_) lines_[slot] = {};
  changed_.clear();
  for (Slot axis = 0; axis < 3; ++axis)
    set(semantics::slots::block + axis,
        {static_cast<uint64_t>(block.at(axis)), 0, UINT64_MAX, true, launched_.launch.grid.at(axis) == 1});
  uint32_t index = 0;
  uint32_t taken = 0;
  for (bool goes_on = true; goes_on; ++taken) {
    const Step& step = launched_.program.steps[index];
    const Line& condition = lines_[step.operands[0]];
    if (step.kind == Step::Kind::compute) {
      goes_on = compute(step, index++);
    } else if ((step.kind == Step::Kind::load || step.kind == Step::Kind::store) &&
               step.order == semantics::Order::plain && !step.synchrony.is_of_warpgroup) {
      goes_on = access(step, index++);
    } else if (step.kind == Step::Kind::branch && step.target > index && condition.exists && condition.stride == 0) {
      index = step.operands[0] == semantics::slots::none || (condition.first & 1) != 0 ? step.target : index + 1;
    } else if (step.kind == Step::Kind::exit && std::ranges::none_of(warps_, &Warp::has_leftovers)) {
      for (Warp& warp : warps_) warp.live = 0;
      return taken + 1;
    } else {
      break;
    }
  }
  for (Slot slot : changed_) write_out(slot);
  for (Warp& warp : warps_) warp.paths[0].step = index;
  return taken;
}

}  // namespace ptxlab::cpu
