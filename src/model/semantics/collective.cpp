// Barriers, and the instructions in which the lanes of a warp work together.
#include "model/semantics/emitter.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;

// Returns the mask, which is the last operand.
Term sync_warp(Emitter& emitter, Form& form, bool is_strict = false) {
  require(form.take("sync"));
  Term mask = emitter.read(form[form.operand_count() - 1], 32);
  emitter.effect({.kind = Kind::warp_sync, .is_strict = is_strict}, {mask});
  return mask;
}

Term ballot(Emitter& emitter, Term mask, Term condition) {
  return emitter.effect({.kind = Kind::ballot}, {condition}, 32) & mask;
}

Term from_lane(Emitter& emitter, Term value, Term lane, Term mask = {}) {
  return emitter.effect({.kind = Kind::exchange}, {value, lane, mask}, value.bits());
}

// For `d` or `d|p`.
void write_with_flag(Emitter& emitter, const ptx::Operand& operand, Term value, Term flag) {
  bool has_flag = operand.text == "|";
  emitter.write(has_flag ? operand.parts[0] : operand, value);
  if (has_flag) emitter.write(operand.parts[1], flag);
}

void barrier(Emitter& emitter, Form& form) {
  if (form.take("warp")) {
    sync_warp(emitter, form, true);
    return;
  }
  form.take("cta");
  std::string_view action = form.take_any({"sync", "arrive", "red"});
  require(!action.empty());
  Step step{.kind = action == "arrive" ? Kind::arrive : Kind::barrier,
            .is_strict = form.take("aligned") || form.opcode() == "bar"};
  size_t first = action == "red" ? 1 : 0;
  Terms operands = {emitter.read(form[first], 32),
                    form.operand_count() > 2 * first + 1 ? emitter.read(form[first + 1], 32) : Term()};
  if (action != "red") {
    emitter.effect(step, operands);
    return;
  }
  std::string_view operation = form.take_any({"popc", "and", "or"});
  Term condition = emitter.read(form[form.operand_count() - 1], 1);
  operands.push_back(operation == "and" ? ~condition : condition);
  Term count = emitter.effect(step, operands, 32);
  emitter.write(form[0], operation == "popc" ? count : operation == "and" ? equal(count, 0) : ~equal(count, 0));
}

void shuffle(Emitter& emitter, Form& form) {
  Term mask = sync_warp(emitter, form);
  std::string_view mode = form.take_any({"up", "down", "bfly", "idx"});
  Term lane = emitter.lane();
  Term distance = emitter.read(form[2], 32) & 31;
  Term control = emitter.read(form[3], 32);
  Term segment = (control >> 8) & 31;
  Term limit = (lane & segment) | (control & 31 & ~segment);
  Term source = mode == "up"     ? lane - distance
                : mode == "down" ? lane + distance
                : mode == "bfly" ? lane ^ distance
                                 : (lane & segment) | (distance & ~segment);
  Term is_inside = mode == "up" ? ~less(source, limit, true) : ~less(limit, source);
  write_with_flag(emitter, form[0],
                  from_lane(emitter, emitter.read(form[1], 32), select(is_inside, source, lane), mask), is_inside);
}

void vote(Emitter& emitter, Form& form) {
  Term mask = sync_warp(emitter, form);
  std::string_view mode = form.take_any({"all", "any", "uni", "ballot"});
  Term condition = emitter.read(form[1], 1);
  auto nobody = [&](Term thinks) { return equal(ballot(emitter, mask, thinks), 0); };
  emitter.write(form[0], mode == "ballot" ? ballot(emitter, mask, condition)
                         : mode == "all"  ? nobody(~condition)
                         : mode == "any"  ? ~nobody(condition)
                                          : nobody(condition) | nobody(~condition));
}

// Calls visit(lane, whether it takes part, its value) for every lane, and returns the mask of those that take part.
template <class Visit>
Term each_member(Emitter& emitter, Form& form, Visit visit) {
  Term members = ballot(emitter, sync_warp(emitter, form), emitter.number(1, 1));
  Term value = emitter.read(form[1], form.type().bits);
  for (int lane = 0; lane < term::lane_count; ++lane)
    visit(lane, extract(members, lane, 1), from_lane(emitter, value, emitter.number(32, lane)));
  return members;
}

void match(Emitter& emitter, Form& form) {
  Term own = emitter.read(form[1], form.type().bits);
  Term alike = emitter.number(32, 0);
  Term members = each_member(emitter, form, [&](int lane, Term takes_part, Term value) {
    alike = select(takes_part & equal(value, own), alike | alike.like(uint64_t{1} << lane), alike);
  });
  Term all_alike = equal(alike, members);
  write_with_flag(emitter, form[0],
                  form.take_any({"any", "all"}) == "any" ? alike : select(all_alike, alike, alike.like(0)), all_alike);
}

void reduce(Emitter& emitter, Form& form) {
  using term::Op;
  bool is_signed = form.type().is_signed;
  require(!form.type().is_float());
  std::map<std::string_view, std::pair<Op, uint64_t>> operations = {
      {"add", {Op::add, 0}},
      {"or", {Op::bit_or, 0}},
      {"xor", {Op::bit_xor, 0}},
      {"and", {Op::bit_and, UINT32_MAX}},
      {"min", {is_signed ? Op::minimum_signed : Op::minimum, is_signed ? INT32_MAX : UINT32_MAX}},
      {"max", {is_signed ? Op::maximum_signed : Op::maximum, is_signed ? 1U << 31 : 0}}};
  auto operation = required(operations, form.take_any({"add", "or", "xor", "and", "min", "max"}));
  Term identity = emitter.number(32, operation.second);
  Term total = identity;
  each_member(emitter, form, [&](int, Term takes_part, Term value) {
    total = make(operation.first, total, select(takes_part, value, identity));
  });
  emitter.write(form[0], total);
}

// The manual promises only the same lane for the same mask. The GPU takes the lowest.
void elect(Emitter& emitter, Form& form) {
  Term members = ballot(emitter, sync_warp(emitter, form), emitter.number(1, 1));
  Term leader = make(term::Op::leading_zeros, make(term::Op::reverse_bits, members));
  write_with_flag(emitter, form[0], leader, equal(leader, emitter.lane()));
}

}  // namespace

bool lower_collective(Emitter& emitter, Form& form) {
  static const std::map<std::string, void (*)(Emitter&, Form&)> meanings = {
      {"bar", barrier},
      {"barrier", barrier},
      {"shfl", shuffle},
      {"vote", vote},
      {"match", match},
      {"redux", reduce},
      {"elect", elect},
      {"activemask",
       [](Emitter& to, Form& from) { to.write(from[0], to.effect({.kind = Kind::active_lanes}, {}, 32)); }}};
  auto found = meanings.find(form.opcode());
  if (found != meanings.end()) found->second(emitter, form);
  return found != meanings.end();
}

}  // namespace ptxlab::semantics
