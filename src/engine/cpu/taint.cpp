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

// The bits of a taint for each lane. The rules below have no branch for any one lane, so that they become vector code.
using LaneTaints = std::array<uint32_t, lane_count>;

constexpr bool is(Kind kind, uint32_t taint) { return Taint{taint}.kind() == kind; }
constexpr uint32_t as_inexact(uint32_t taint) { return Taint::of(Kind::inexact, Taint{taint}.step()).bits; }
constexpr uint32_t if_among(uint32_t lanes, uint32_t lane, uint32_t taint) { return taint & (0 - (lanes >> lane & 1)); }

template <class Rule>
[[gnu::always_inline]] inline void set_each(LaneTaints& taints, Rule rule) {
#pragma omp simd
  for (uint32_t lane = 0; lane < lane_count; ++lane) taints[lane] = rule(lane, taints[lane]);
}

[[gnu::always_inline]] inline LaneTaints taints_in(const Warp& warp, Slot slot) {
  LaneTaints taints{};
  const Taint* held = warp.taints[slot].data();
  if (uint32_t lanes = warp.tainted[slot]; lanes != 0)
    set_each(taints, [&](uint32_t lane, uint32_t) { return if_among(lanes, lane, held[lane].bits); });
  return taints;
}

// What the operands' taints make of the result's.
[[gnu::always_inline]] inline LaneTaints combined(const Warp& warp, const Step& step) {
  const Op op = step.primitive.op;
  const auto& operands = step.operands.first_three();
  const LaneTaints a = taints_in(warp, operands[0]);
  const LaneTaints b = taints_in(warp, operands[1]);
  const LaneTaints c = taints_in(warp, operands[2]);
  const Lanes& first = warp.values[operands[0]];
  const Lanes& second = warp.values[operands[1]];
  // Which NaN a value is matters only to a step that looks at its bits.
  const bool only_moves = op == Op::zero_extend || op == Op::extract || op == Op::concatenate;
  const uint32_t kept_of_nan = step.primitive.takes_floats() || op == Op::approximate ? 0 : UINT32_MAX;
  auto used = [&](uint32_t taint) {
    return is(Kind::which_nan, taint) && !only_moves ? as_inexact(taint) & kept_of_nan : taint;
  };
  auto worse = [](uint32_t one, uint32_t other) { return one < other ? other : one; };
  LaneTaints result{};
  set_each(result, [&](uint32_t lane, uint32_t) { return worse(worse(used(a[lane]), used(b[lane])), used(c[lane])); });
  // Bits that are defined may be picked out again later.
  if (step.primitive.bits > 1 && (op == Op::concatenate || op == Op::bit_or))
    set_each(result, [&](uint32_t lane, uint32_t worst) {
      uint32_t least = a[lane] < b[lane] ? a[lane] : b[lane];
      return is(Kind::undefined, worst) && !is(Kind::undefined, least) ? as_inexact(worst) : worst;
    });
  if (op == Op::bit_and || op == Op::bit_or || op == Op::multiply)
    set_each(result,
             [&, decisive = op == Op::bit_or ? low_bits(step.primitive.bits) : 0](uint32_t lane, uint32_t worst) {
               uint64_t left = a[lane] | (first[lane] ^ decisive);
               uint64_t right = b[lane] | (second[lane] ^ decisive);
               return left == 0 || right == 0 ? 0 : worst;
             });
  if (op == Op::select)
    set_each(result, [&](uint32_t lane, uint32_t worst) {
      uint32_t chosen = c[lane] ^ ((b[lane] ^ c[lane]) & (0 - static_cast<uint32_t>(first[lane])));
      uint32_t other = b[lane] ^ c[lane] ^ chosen;
      uint32_t condition = a[lane];
      bool may_be_undefined = is(Kind::approximate, condition) && is(Kind::undefined, other);
      return condition == 0 ? chosen : may_be_undefined ? as_inexact(condition) : worst;
    });
  return result;
}

// The step's own taint is for the lanes in which it is inexact.
PTXLAB_VECTORISED void hand_on(Warp& warp, uint32_t lanes, const Step& step, uint32_t inexact, Taint own) {
  LaneTaints result = combined(warp, step);
  if (inexact != 0)
    set_each(result, [&](uint32_t lane, uint32_t taint) {
      uint32_t added = if_among(inexact, lane, own.bits);
      return Taint{taint}.kind() < Taint{added}.kind() && !is(Kind::undefined, taint) ? added : taint;
    });
  Taint* held = warp.taints[step.result].data();
  uint32_t tainted = 0;
#pragma omp simd reduction(| : tainted)
  for (uint32_t lane = 0; lane < lane_count; ++lane) {
    held[lane].bits ^= if_among(lanes, lane, held[lane].bits ^ result[lane]);
    tainted |= (result[lane] != 0 ? 1U : 0U) << lane;
  }
  warp.may_be_tainted |= (tainted & lanes) != 0;
  warp.tainted[step.result] = (warp.tainted[step.result] & ~lanes) | (tainted & lanes);
}

// Arithmetic below 64 bits always gives the usual NaN.
bool leaves_nan_open(const term::Primitive& primitive) {
  Op op = primitive.op;
  bool is_arithmetic = op == Op::float_add || op == Op::float_multiply || op == Op::float_fma || op == Op::float_divide;
  return primitive.gives_float() && primitive.takes_floats() && (primitive.format == Format::f64 || !is_arithmetic);
}

PTXLAB_VECTORISED uint32_t nan_lanes(Format format, const Lanes& values) {
  const uint64_t magnitude = sign_bit(format) - 1;
  const uint64_t largest = infinity(format);
  uint64_t lanes = 0;
#pragma omp simd reduction(| : lanes)
  for (uint64_t lane = 0; lane < lane_count; ++lane) lanes |= (largest - (values[lane] & magnitude)) >> 63 << lane;
  return static_cast<uint32_t>(lanes);
}

}  // namespace

bool may_start_taint(const term::Primitive& primitive) {
  return primitive.op == Op::approximate || leaves_nan_open(primitive);
}

void Machine::taint_result(Warp& warp, uint32_t lanes, const Step& step, const Lanes& result) {
  const term::Primitive& primitive = step.primitive;
  auto [a, b, c] = step.operands.first_three();
  uint32_t tainted = lanes & (warp.tainted[a] | warp.tainted[b] | warp.tainted[c]);
  uint32_t inexact = primitive.op == Op::approximate ? lanes : 0;
  if (leaves_nan_open(primitive)) inexact |= lanes & nan_lanes(primitive.result_format(), result);
  if ((tainted | inexact) == 0) {
    warp.tainted[step.result] &= ~lanes;
    return;
  }
  hand_on(warp, lanes, step, inexact,
          Taint::of(primitive.op != Op::approximate ? Kind::which_nan
                    : has_error_bound(primitive)    ? Kind::approximate
                                                    : Kind::inexact,
                    origin_of(step)));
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

// As taint_in() for each lane. Most loads find no taint.
void Machine::taint_loaded(Warp& warp, uint32_t lanes, const Step& step, const Region& region) {
  const uint64_t granules = std::max(step.bytes >> granule_shift_, 1);
  for (int lane : LanesOf(lanes)) {
    uint32_t any = 0;
    for (Taint taint : std::span(region.taints + (offsets_[lane] >> granule_shift_), granules)) any |= taint.bits;
    if (any != 0) warp.set_taint(step.result, lane, taint_in(cell_in(region, lane, step), step));
  }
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
