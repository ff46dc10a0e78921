// Follows values that cannot be trusted. One that is undefined is a fault only once it decides something or is stored
// where the host sees it, since correct kernels load padding and drop it. One that is approximate or inexact is no
// fault, but no verdict may rest on it.
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {
namespace {

using term::Op;
using Kind = Taint::Kind;

Taint as_inexact(Taint taint) { return Taint::of(Kind::inexact, taint.step()); }

Taint combined(const term::Primitive& primitive, const std::array<uint64_t, 3>& values, std::array<Taint, 3> taints) {
  Op op = primitive.op;
  if (op == Op::select && taints[0].bits == 0) return taints.at(2 - values[0]);
  if (op == Op::select && taints[0].kind() == Kind::approximate && taints.at(1 + values[0]).kind() == Kind::undefined)
    return as_inexact(taints[0]);
  if (op == Op::bit_and || op == Op::bit_or || op == Op::multiply) {
    uint64_t decisive = op == Op::bit_or ? low_bits(primitive.bits) : 0;
    if ((taints[0].bits == 0 && values[0] == decisive) || (taints[1].bits == 0 && values[1] == decisive)) return {};
  }
  bool only_moves = op == Op::zero_extend || op == Op::extract || op == Op::concatenate;
  for (Taint& taint : taints)
    if (taint.kind() == Kind::which_nan && !only_moves)
      taint = primitive.takes_floats() || op == Op::approximate ? Taint{} : as_inexact(taint);
  Taint worst = std::ranges::max(taints);
  // Bits that are defined may be picked out again later.
  bool mixes = primitive.bits > 1 && (op == Op::concatenate || op == Op::bit_or) &&
               std::min(taints[0], taints[1]).kind() != Kind::undefined;
  return mixes && worst.kind() == Kind::undefined ? as_inexact(worst) : worst;
}

// Arithmetic below 64 bits always gives the usual NaN.
bool leaves_nan_open(const term::Primitive& primitive) {
  Op op = primitive.op;
  bool is_arithmetic = op == Op::float_add || op == Op::float_multiply || op == Op::float_fma || op == Op::float_divide;
  return primitive.gives_float() && primitive.takes_floats() && (primitive.format == Format::f64 || !is_arithmetic);
}

uint32_t nan_lanes(Format format, const Lanes& values) {
  const uint64_t magnitude = sign_bit(format) - 1;
  const uint64_t largest = infinity(format);
  uint64_t any = 0;
  for (uint64_t value : values) any |= largest - (value & magnitude);
  uint32_t lanes = 0;
  for (int lane : LanesOf(any >> 63 == 0 ? 0 : UINT32_MAX)) lanes |= is_nan(format, values[lane]) ? 1U << lane : 0;
  return lanes;
}

// After one approximate instruction, most float steps only hand on the worst taint of their operands. This does so for
// a whole warp at once, and returns the lanes that it did.
uint32_t hand_on(Warp& warp, uint32_t lanes, const Step& step) {
  if (lanes != UINT32_MAX) return 0;
  std::array<Taint, lane_count> worst{};
  for (Slot slot : step.operands.first_three()) {
    if (warp.tainted[slot] == 0) continue;
    if (warp.tainted[slot] != UINT32_MAX) return 0;
    const auto& taints = warp.taints[slot];
    for (int lane = 0; lane < lane_count; ++lane) worst[lane].bits = std::max(worst[lane].bits, taints[lane].bits);
  }
  uint32_t open_nans = 0;
  for (Taint taint : worst) open_nans += taint.kind() == Kind::which_nan ? 1 : 0;
  if (open_nans != 0) return 0;
  warp.taints[step.result] = worst;
  return lanes;
}

}  // namespace

void Machine::taint_result(Warp& warp, uint32_t lanes, const Step& step, const Lanes& result) {
  const term::Primitive& primitive = step.primitive;
  auto [a, b, c] = step.operands.first_three();
  uint32_t tainted = lanes & (warp.tainted[a] | warp.tainted[b] | warp.tainted[c]);
  uint32_t inexact = primitive.op == Op::approximate ? lanes : 0;
  if (leaves_nan_open(primitive)) inexact |= lanes & nan_lanes(primitive.result_format(), result);
  Taint own = Taint::of(primitive.op != Op::approximate ? Kind::which_nan
                        : has_error_bound(primitive)    ? Kind::approximate
                                                        : Kind::inexact,
                        origin_of(step));
  uint32_t handed_on = primitive.takes_floats() ? hand_on(warp, tainted & ~inexact, step) : 0;
  warp.tainted[step.result] |= handed_on;
  for (int lane : LanesOf((tainted | inexact) & ~handed_on)) {
    Taint taint = combined(primitive, {warp.values[a][lane], warp.values[b][lane], warp.values[c][lane]},
                           {warp.taint_of(a, lane), warp.taint_of(b, lane), warp.taint_of(c, lane)});
    warp.set_taint(
        step.result, lane,
        has_lane(inexact, lane) && taint.kind() < own.kind() && taint.kind() != Kind::undefined ? own : taint);
  }
  warp.tainted[step.result] &= ~lanes | tainted | inexact;
}

void Machine::require_known(const Warp& warp, uint32_t lanes, const Step& step, Slot slot, const char* use) {
  for (int lane : LanesOf(lanes & warp.tainted[slot])) {
    Taint taint = warp.taints[slot][lane];
    if (taint.kind() == Kind::undefined) {
      report_undefined(warp, lane, step, taint, sformat("makes {} from", use));
      return;
    }
    launched_.run.note_inexact(taint, true);
    // Atomics may well come in the order that they did here.
    Step::Kind origin = launched_.run.origins.at(taint.step()).second->kind;
    launched_.run.is_path_guessed |= origin != Step::Kind::atomic && origin != Step::Kind::active_lanes;
  }
}

Taint Machine::taint_in(const Cell& cell, const Step& step) const {
  if (!cell.taints) return {};
  auto [best, worst] = std::minmax_element(cell.taints, cell.taints + granules_of(cell));
  if (worst->kind() != Kind::undefined) return *worst;
  return Taint::of(best->kind() == Kind::undefined ? Kind::undefined : Kind::inexact,
                   worst->step() == 0 ? origin_of(step) : worst->step());
}

void Machine::taint_cell(const Warp& warp, int lane, const Step& step, const Cell& cell, Taint taint) {
  const Region& region = *cell.region;
  if (region.space == semantics::Space::global && taint.kind() == Kind::undefined)
    report_undefined(warp, lane, step, taint,
                     sformat("stores to {}", place_in(region, static_cast<int64_t>(cell.offset))));
  if (region.space == semantics::Space::global && taint.bits != 0 &&
      (taint.kind() == Kind::inexact || taint.kind() == Kind::approximate || !cell.taints))
    launched_.run.note_inexact(taint, !cell.taints);
  if (cell.taints) std::fill_n(cell.taints, cell.bytes >> granule_shift_, taint);
}

void Machine::taint_update(Warp& warp, int lane, const Step& step, const Cell& cell) {
  // Of what this one returns, cooperative groups use only a bit that every order of the blocks gives.
  if (cell.region->is_grid_workspace) {
    causality_.load(warp.first_thread + lane, step, cell.data);
    causality_.store(warp.first_thread + lane, step, cell.data);
    warp.set_taint(step.result, lane, {});
    return;
  }
  Taint taint = std::max(taint_in(cell, step), warp.taint_of(step.operands[1], lane));
  const Step& earlier = program_.steps[cell.history ? cell.history->write.step : 0];
  Op op = step.primitive.op;
  bool adds_zero = warp.values[step.result][lane] == 0 || warp.values[step.operands[1]][lane] == 0;
  bool repeats_exchange = program_.steps[step.target].operands[1] == step.operands[1] &&
                          warp.values[step.result][lane] == warp.values[step.operands[1]][lane];
  bool commutes =
      earlier.primitive == step.primitive && (op == Op::constant ? repeats_exchange : op != Op::float_add || adds_zero);
  if (op == Op::float_add && is_nan(step.primitive.format, warp.values[program_.steps[step.target].operands[1]][lane]))
    taint = std::max(taint, Taint::of(Kind::which_nan, origin_of(step)));
  Taint unordered = Taint::of(Kind::inexact, origin_of(step));
  // Threads may set up a word by each clearing a bit of it, as cooperative groups do.
  if (op == Op::bit_and && taint.kind() == Kind::undefined) taint = unordered;
  bool only_rounds =
      op == Op::float_add && earlier.primitive == step.primitive && 8 * step.bytes == bits_of(step.primitive.format);
  if (watch(warp, lane, step, cell, true, true) && !commutes && taint.kind() != Kind::undefined)
    taint = std::max(taint, only_rounds ? Taint::of(Kind::approximate, origin_of(step)) : unordered);
  taint_cell(warp, lane, step, cell, taint);
  warp.set_taint(step.result, lane, unordered);
}

size_t TaintOrigins::first_of(const semantics::Program& program) {
  size_t first = 0;
  for (const semantics::Program* known : programs_) {
    if (known == &program) return first;
    first += known->steps.size();
  }
  PTXLAB_ASSERT(Taint::of(Kind::none, first + program.steps.size()).kind() == Kind::none);
  programs_.push_back(&program);
  return first;
}

std::pair<const semantics::Program*, const Step*> TaintOrigins::at(size_t origin) const {
  size_t index = 0;
  while (origin >= programs_.at(index)->steps.size()) origin -= programs_[index++]->steps.size();
  return {programs_[index], &programs_[index]->steps[origin]};
}

void RunningSide::note_inexact(Taint taint, bool is_all) {
  PTXLAB_ASSERT(options.checks);
  if (!inexact_origin || (is_all && !is_all_inexact)) inexact_origin = taint.step();
  is_all_approximate &= !is_all || taint.kind() == Kind::approximate;
  is_all_inexact |= is_all;
}

InexactCause RunningSide::inexact_cause() const {
  if (!inexact_origin) return {};
  auto [program, step] = origins.at(*inexact_origin);
  bool is_arithmetic = step->kind == Step::Kind::compute || step->kind == Step::Kind::texel;
  bool may_fuse = is_arithmetic && one_of(step->origin->opcode, {"add", "sub", "mul"});
  bool is_scheduled = step->order != semantics::Order::plain || step->kind == Step::Kind::active_lanes ||
                      step->kind == Step::Kind::mbarrier_wait || program->has_fences;
  const char* what = may_fuse        ? "whether ptxas fused"
                     : is_arithmetic ? "the exact result of"
                     : is_scheduled  ? "the order in which threads reach"
                                     : "bits that are undefined in";
  return {sformat("{} {}", what, semantics::Program::instruction_of(*step)), program->place_of(*step),
          is_scheduled && !is_arithmetic, is_all_inexact, is_all_approximate};
}

void Machine::report_undefined(const Warp& warp, int lane, const Step& step, Taint taint, const std::string& use) {
  // An undefined value is a fault as soon as it leaves the block, so it began in this launch.
  PTXLAB_ASSERT(taint.step() >= launched_.first_origin);
  const Step& origin = program_.steps.at(taint.step() - launched_.first_origin);
  const char* what = origin.kind == Step::Kind::exchange
                         ? "a value from a lane outside the mask of the shuffle, or absent from it,"
                     : origin.kind == Step::Kind::async_copy || origin.kind == Step::Kind::bulk_load
                         ? "a value read before the end of the copy"
                         : "an uninitialised value, read";
  try {
    if (!group_.undefined_use)
      fail(Fault::Kind::uninitialised, warp, lane, step, sformat("{} {} at {}", use, what, program_.place_of(origin)));
  } catch (const FaultError& stopped) {
    group_.undefined_use = stopped.fault;
  }
}

}  // namespace ptxlab::cpu
