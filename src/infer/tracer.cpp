#include "infer/tracer.hpp"

#include "support/bytes.hpp"

namespace ptxlab::infer {
namespace {

using Code = AddressProgram::Code;
using Step = AddressProgram::Step;
using Value = AddressProgram::Value;
__extension__ using Wide = __int128;

// Buffer i is given the address (i + 1) << buffer_shift.
constexpr int buffer_shift = 48;

int input_count(Code code) {
  switch (code) {
    case Code::move:
    case Code::convert:
    case Code::parameter: return 1;
    case Code::extract:
    case Code::select: return 3;
    case Code::insert: return 4;
    default: return 2;
  }
}

uint64_t arithmetic(const Step& step, const std::array<uint64_t, 4>& in) {
  auto widen = [&](uint64_t bits) {
    return step.is_signed ? Wide{sign_extend(bits, step.bits)} : Wide{bits & low_bits(step.bits)};
  };
  Wide a = widen(in[0]);
  Wide b = widen(in[1]);
  auto count = [](uint64_t bits) { return static_cast<int>(std::min<uint64_t>(bits & UINT32_MAX, 64)); };
  switch (step.code) {
    case Code::add: return in[0] + in[1];
    case Code::subtract: return in[0] - in[1];
    case Code::multiply: return in[0] * in[1];
    case Code::multiply_wide: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Code::multiply_high:
      return static_cast<uint64_t>((static_cast<__uint128_t>(a) * static_cast<__uint128_t>(b)) >> step.bits);
    case Code::divide: return static_cast<uint64_t>(b == 0 ? 0 : a / b);
    case Code::remainder: return static_cast<uint64_t>(b == 0 ? 0 : a % b);
    case Code::minimum: return static_cast<uint64_t>(std::min(a, b));
    case Code::maximum: return static_cast<uint64_t>(std::max(a, b));
    case Code::shift_left: return static_cast<uint64_t>(static_cast<__uint128_t>(in[0]) << count(in[1]));
    case Code::shift_right: return static_cast<uint64_t>(a >> count(in[1]));
    case Code::bit_and: return in[0] & in[1];
    case Code::bit_or: return in[0] | in[1];
    case Code::bit_xor: return in[0] ^ in[1];
    case Code::extract: {
      uint64_t field = static_cast<uint64_t>(a >> count(in[1])) & low_bits(count(in[2]));
      return step.is_signed && count(in[2]) > 0 ? static_cast<uint64_t>(sign_extend(field, count(in[2]))) : field;
    }
    case Code::insert: {
      uint64_t mask = low_bits(count(in[3])) << (in[2] & 63);
      return (in[1] & ~mask) | ((in[0] << (in[2] & 63)) & mask);
    }
    case Code::less: return a < b ? 1 : 0;
    case Code::equal: return a == b ? 1 : 0;
    case Code::select: return (in[2] & 1) != 0 ? in[0] : in[1];
    default: return static_cast<uint64_t>(a);
  }
}

}  // namespace

Tracer::Tracer(const AddressProgram& program, launch::Launch launch)
    : program_(program), launch_(std::move(launch)), values_(program.initial) {
  for (const auto& use : launch_.uses)
    if (use.variable.empty())
      store(launch_.parameters, use.parameter_offset, launch::Scalar::u64, uint64_t{use.buffer + 1} << buffer_shift);
}

Value Tracer::result_of(const Step& step) const {
  if (step.code == Code::forget) return {};
  std::array<uint64_t, 4> in{};
  for (int i = input_count(step.code); i-- > 0;) {
    const Value& value = values_[step.inputs.at(i)];
    if (!value.is_known) return {};
    in.at(i) = value.bits;
  }
  if (step.code == Code::parameter) {
    uint64_t offset = in[0] + static_cast<uint64_t>(step.offset);
    if (offset >= launch_.parameters.size()) return {};
    in[0] = load(launch_.parameters, offset, launch::Scalar::u64);
  }
  return {arithmetic(step, in), true};
}

bool Tracer::touch(const Step& step, const Visitor& visit) const {
  const Value& base = values_[step.inputs[0]];
  if (!base.is_known) return true;
  uint64_t address = base.bits + static_cast<uint64_t>(step.offset);
  // The nearest object, so that an access just before one is still put down to it.
  auto nearest = [&](int shift) { return (address + (uint64_t{1} << (shift - 1))) >> shift; };
  bool is_shared = nearest(buffer_shift) == 0;
  if (is_shared) address &= UINT32_MAX;
  int shift = is_shared ? AddressProgram::shared_shift : buffer_shift;
  uint64_t object = nearest(shift) - 1;
  bool exists = is_shared ? object < program_.shared_sizes.size()
                          : std::ranges::any_of(launch_.uses, [&](const auto& use) { return use.buffer == object; });
  return !exists || visit({is_shared, object, static_cast<int64_t>(address - ((object + 1) << shift)), step.bytes,
                           step.is_read, step.is_written});
}

int64_t Tracer::walk(bool take_unknown_branches, const Visitor& visit) {
  const auto& steps = program_.steps;
  unknown_visits_.assign(steps.size(), 0);
  int64_t taken = 0;
  for (size_t next = 0; next < steps.size() && ++taken < step_limit;) {
    size_t index = next++;
    const Step& step = steps[index];
    bool is_sure = step.guard == 0 || values_[step.guard].is_known;
    if (step.guard != 0 && is_sure && ((values_[step.guard].bits & 1) != 0) == step.guard_negated) continue;
    met_unknowns_ |=
        (step.code == Code::branch && !is_sure) || (step.code == Code::access && !values_[step.inputs[0]].is_known);
    if (step.code < Code::access) {
      values_[step.result] = is_sure ? result_of(step) : Value{};
    } else if (step.code == Code::access) {
      if (!touch(step, visit)) break;
    } else if (step.code == Code::stop) {
      if (is_sure) break;
    } else {
      // Alternating lets a loop that data ends come to an end.
      met_unknown_branch_ |= !is_sure;
      if (is_sure || (unknown_visits_[index]++ % 2 == 0) == take_unknown_branches)
        next = static_cast<size_t>(step.offset);
    }
  }
  hit_step_limit_ |= taken >= step_limit;
  return taken;
}

int64_t Tracer::run(const launch::Shape& block, int64_t thread, const Visitor& visit) {
  if (program_.steps.empty()) return 0;
  const auto& size = launch_.block;
  uint32_t special = AddressProgram::first_special;
  for (const auto& shape : {launch::Shape{thread % size[0], thread / size[0] % size[1], thread / (size[0] * size[1])},
                            size, block, launch_.grid})
    for (int64_t value : shape) values_[special++] = {static_cast<uint64_t>(value), true};
  values_[AddressProgram::lane] = {static_cast<uint64_t>(thread % 32), true};
  met_unknown_branch_ = false;
  int64_t steps = walk(false, visit);
  return steps + (met_unknown_branch_ ? walk(true, visit) : 0);
}

bool Tracer::run_block(const launch::Shape& block, int64_t budget,
                       const std::function<bool(int64_t, const Access&)>& visit) {
  int64_t threads = std::min<int64_t>(launch::volume(launch_.block), 1024);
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
