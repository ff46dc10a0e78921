// Loads, stores, atomics and copies.
#include "model/semantics/emitter.hpp"
#include "model/term/algebra.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;
using term::Op;

// These say how to cache the data, and change no value.
void take_cache_hints(Form& form) {
  form.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});

  for (const char* level : {"L1::", "L2::"})
    while (!form.take_starting(level).empty()) {
    }
}

void take_order(Emitter& emitter, Form& form, Step& step) {
  std::string_view order = form.take_any({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  step.order = one_of(order, {"", "weak"}) ? Order::plain : Order::relaxed;
  std::string_view scope = form.take_any({"cta", "cluster", "gpu", "sys"});
  step.synchrony = {.is_block_scoped = scope == "cta",
                    .is_cluster_scoped = scope == "cluster",
                    .acquires = one_of(order, {"acquire", "acq_rel"}),
                    .releases = one_of(order, {"release", "acq_rel"}),
                    .is_volatile = order == "volatile",
                    .is_noncoherent = form.take("nc")};
  emitter.program().has_fences |= step.synchrony.acquires || step.synchrony.releases;
}

// Those for a proxy or an mbarrier order nothing that is run here.
void fence(Emitter& emitter, Form& form) {
  Step step{
      .kind = Kind::fence,
      .synchrony = {
          .is_block_scoped = form.take("cta"), .acquires = !form.take("release"), .releases = !form.take("acquire")}};
  if (!form.take_any({"proxy", "mbarrier_init"}).empty()) return;
  emitter.program().has_fences = true;
  emitter.effect(step);
}

// The step for element 0, its address, and the number of elements.
struct Access {
  Step step;
  Term base;
  size_t count = 1;

  Access(Emitter& emitter, Form& form, Kind kind, const ptx::Operand& address) {
    take_cache_hints(form);
    std::string_view vector = form.take_any({"v2", "v4", "v8"});
    count = vector.empty() ? 1 : vector[1] - '0';
    step = {.kind = kind, .bytes = static_cast<uint8_t>(form.type().bits / 8)};
    form.take_space(step);
    take_order(emitter, form, step);
    if (step.space == Space::generic && emitter.names_shared_variable(address)) step.space = Space::shared;
    step.alignment = static_cast<uint8_t>(step.bytes * count);
    require(step.bytes > 0);
    uint64_t offset = 0;
    std::tie(base, offset) = split_constant(emitter.address(address));
    step.offset = static_cast<int64_t>(offset);
  }

  Step element(size_t index) const {
    Step part = step;
    part.offset += static_cast<int64_t>(index * step.bytes);
    if (index > 0) part.alignment = 0;
    return part;
  }

  ptx::Operand part_of(const ptx::Operand& operand, size_t index) const {
    require(count == 1 || operand.parts.size() == count);
    return count == 1 ? operand : operand.parts[index];
  }
};

// After `st.async` or `red.async`, which are made at once.
void complete_on_mbarrier(Emitter& emitter, Form& form, const Access& access) {
  if (!form.take("async")) return;
  require(form.take("mbarrier::complete_tx::bytes"));
  emitter.program().uses_clusters = true;
  Term zero = emitter.number(32, 0);
  emitter.effect({.kind = Kind::mbarrier_arrive,
                  .space = access.step.space,
                  .synchrony = {.releases = true},
                  .alignment = 8,
                  .reaches_cluster = true},
                 {emitter.address(form[2]), zero, -zero.like(access.step.alignment), zero,
                  access.base + static_cast<uint64_t>(access.step.offset)},
                 64);
}

void load(Emitter& emitter, Form& form) {
  Access access(emitter, form, Kind::load, form[1]);
  auto among_parameters = emitter.parameter_offset(form[1]);
  int bits = form.type().bits;
  for (size_t index = 0; index < access.count; ++index) {
    Term value = among_parameters
                     ? emitter.value_in(emitter.symbols().parameter(*among_parameters + index * bits / 8, bits))
                     : emitter.effect(access.element(index), {access.base}, bits);
    emitter.write(access.part_of(form[0], index), value, form.type().is_signed);
  }
}

void store(Emitter& emitter, Form& form) {
  Access access(emitter, form, Kind::store, form[0]);
  for (size_t index = 0; index < access.count; ++index)
    emitter.effect(access.element(index),
                   {access.base, emitter.read(access.part_of(form[1], index), form.type().bits)});
  complete_on_mbarrier(emitter, form, access);
}

Term is_in(Space space, Term address) {
  uint64_t window = static_cast<uint64_t>(space) + (space == Space::shared ? generic_shared_bias >> 30 : 0);
  return space == Space::global ? ~equal(address >> 33, 0) : equal(address >> 30, window);
}

void test_space(Emitter& emitter, Form& form) {
  Step wanted;
  form.take_space(wanted);
  require(wanted.space != Space::generic);
  Term address = emitter.read(form[1], 64);
  Term inside = is_in(wanted.space, address);
  bool leaves_out_others =
      wanted.space == Space::shared && !wanted.reaches_cluster && emitter.program().has_cluster_addresses;
  emitter.write(form[0], leaves_out_others ? inside & is_in_own_block(emitter, address) : inside);
}

Term float_sum(Form& form, const Access& access, Term old, Term operand) {
  const Type& type = form.type();
  form.take("noftz");
  FloatMode mode{{type.format}};
  if (type.count == 2)
    return concatenate(mode.add(extract(old, 16, 16), extract(operand, 16, 16)),
                       mode.add(extract(old, 0, 16), extract(operand, 0, 16)));
  if (type.format != Format::f32 || access.step.space == Space::shared) return mode.add(old, operand);
  // The adders beside global memory flush subnormals.
  FloatMode flushing{{type.format}, true};
  Term flushed = flushing.out(mode.add(flushing.in(old), flushing.in(operand)));
  return access.step.space == Space::global
             ? flushed
             : select(is_in(Space::global, access.base), flushed, mode.add(old, operand));
}

void atomic(Emitter& emitter, Form& form) {
  size_t address = form.opcode() == "atom" ? 1 : 0;
  Access access(emitter, form, Kind::atomic, form[address]);
  require(access.count == 1);
  access.step.order = Order::atomic;
  const Type& type = form.type();
  std::string_view operation = form.take_any({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  require(!operation.empty() && (!type.is_float() || operation == "add"));
  Term operand = emitter.read(form[address + 1], type.bits);
  // The steps between the load and the store must not depend on the order of the lanes.
  emitter.slot_of(access.base);
  Step update = access.step;
  update.operands.set(1, emitter.slot_of(operand));
  Term old = emitter.effect(update, {access.base}, type.bits);
  size_t first = emitter.step_count() - 1;
  std::map<std::string_view, Term> commuting = {
      {"add", type.is_float() ? float_sum(form, access, old, operand) : old + operand},
      {"min", minimum(old, operand, type.is_signed)},
      {"max", maximum(old, operand, type.is_signed)},
      {"and", old & operand},
      {"or", old | operand},
      {"xor", old ^ operand}};
  Term value = operand;
  if (commuting.contains(operation)) {
    value = commuting[operation];
    emitter.step(first).primitive =
        type.is_float() ? term::Primitive{.op = Op::float_add, .format = type.format} : term::Primitive(*value);
  } else if (operation == "inc") {
    value = select(less(old, operand), old + 1, old.like(0));
  } else if (operation == "dec") {
    value = select(equal(old, 0) | less(operand, old), operand, old + UINT64_MAX);
  } else if (operation == "cas") {
    value = select(equal(old, operand), emitter.read(form[address + 2], type.bits), old);
  }
  access.step.kind = Kind::store;
  access.step.primitive = emitter.step(first).primitive;
  emitter.effect(access.step, {access.base, value});
  emitter.step(first).target = static_cast<uint32_t>(emitter.step_count() - 1);
  if (address == 1) emitter.write(form[0], old);
  complete_on_mbarrier(emitter, form, access);
}

void async_copy(Emitter& emitter, Form& form) {
  require(form.take("async"));
  std::string_view action = form.take_any({"commit_group", "wait_group", "wait_all"});
  if (action == "commit_group" || action == "wait_all") emitter.effect({.kind = Kind::async_commit});
  if (action.starts_with("wait"))
    emitter.effect({.kind = Kind::async_wait,
                    .target = action == "wait_all" ? 0 : static_cast<uint32_t>(literal_bits(form[0], 32))});
  if (!action.empty()) return;
  size_t hints = form.take("L2::cache_hint") ? 1 : 0;
  take_cache_hints(form);
  require(form.take_space() == Space::shared && form.take_space() == Space::global);
  auto bytes = static_cast<uint8_t>(literal_bits(form[2], 8));
  require(bytes == 4 || bytes == 8 || bytes == 16);
  Term wanted = emitter.number(32, bytes);
  if (form.operand_count() - hints > 3) {
    const ptx::Variable* given = emitter.function().find(form[3].text);
    wanted = given && given->type == "pred" ? select(emitter.read(form[3], 1), wanted.like(0), wanted)
                                            : emitter.read(form[3], 32);
  }
  emitter.effect({.kind = Kind::async_copy, .space = Space::shared, .bytes = bytes, .alignment = bytes},
                 {emitter.address(form[0]), emitter.address(form[1]), wanted});
}

}  // namespace

bool lower_memory(Emitter& emitter, Form& form) {
  const std::string& opcode = form.opcode();
  if (one_of(opcode, {"ld", "ldu"})) {
    load(emitter, form);
  } else if (opcode == "st") {
    store(emitter, form);
  } else if (one_of(opcode, {"atom", "red"})) {
    atomic(emitter, form);
  } else if (opcode == "cp") {
    async_copy(emitter, form);
  } else if (opcode == "cvta") {
    uint64_t bias = form.take("shared::cluster") || form.take_space() == Space::shared ? generic_shared_bias : 0;
    emitter.write(form[0], emitter.read(form[1], form.type().bits) + (form.take("to") ? 0 - bias : bias));
  } else if (opcode == "isspacep") {
    test_space(emitter, form);
  } else if (one_of(opcode, {"membar", "fence", "prefetch", "prefetchu", "createpolicy"})) {
    if (one_of(opcode, {"membar", "fence"})) fence(emitter, form);
    while (!form.take_starting("").empty()) {
    }
    if (opcode == "createpolicy") emitter.write(form[0], emitter.number(64, 0));
  } else {
    return false;
  }
  return true;
}

}  // namespace ptxlab::semantics
