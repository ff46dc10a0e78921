// `mbarrier`, the bulk copies that complete on one, and tensor maps.
#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"
#include "model/semantics/tensor_map.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;

void mbarrier(Emitter& emitter, Form& form) {
  Step step{.alignment = 8};
  form.take_space(step);
  step.synchrony.acquires = step.synchrony.releases = form.take_any({"acquire", "release", "relaxed"}) != "relaxed";
  form.take_any({"cta", "cluster"});
  Term zero = emitter.number(32, 0);
  if (std::string_view action = form.take_any({"init", "inval"}); !action.empty()) {
    step.kind = Kind::mbarrier_init;
    emitter.effect(step, {emitter.address(form[0]), action == "init" ? emitter.read(form[1], 32) : zero});
  } else if (!form.take_any({"test_wait", "try_wait"}).empty()) {
    form.take("parity");
    step.kind = Kind::mbarrier_wait;
    emitter.write(form[0], emitter.effect(step, {emitter.address(form[1]), emitter.read(form[2], 1)}, 1));
  } else if (action = form.take_any({"arrive", "arrive_drop"}); !action.empty()) {
    form.take("noComplete");
    bool expects = form.take("expect_tx");
    Term given = form.operand_count() > 2 ? emitter.read(form[2], 32) : zero.like(1);
    Term count = expects ? zero.like(1) : given;
    step.kind = Kind::mbarrier_arrive;
    emitter.write(
        form[0],
        emitter.effect(
            step, {emitter.address(form[1]), count, expects ? given : zero, action == "arrive" ? zero : count}, 64));
  } else {
    action = form.take_any({"expect_tx", "complete_tx"});
    require(!action.empty());
    step.kind = Kind::mbarrier_arrive;
    step.synchrony.releases = false;
    Term bytes = emitter.read(form[1], 32);
    emitter.effect(step, {emitter.address(form[0]), zero, action == "expect_tx" ? bytes : -bytes, zero}, 64);
  }
}

void arrive_after_copies(Emitter& emitter, Form& form) {
  require(form.take("arrive"));
  Term zero = emitter.number(32, 0);
  emitter.effect({.kind = Kind::mbarrier_arrive,
                  .space = form.take_space(),
                  .synchrony = {.releases = true},
                  .alignment = 8,
                  .is_strict = true},
                 {emitter.address(form[0]), zero.like(form.take("noinc") ? 1 : 0), zero, zero}, 64);
}

void bulk_copy(Emitter& emitter, Form& form) {
  if (form.take("prefetch")) {
    while (!form.take_starting("").empty()) {
    }
    return;
  }
  if (form.take("commit_group")) {
    emitter.effect({.kind = Kind::commit_reads});
    return;
  }
  if (form.take("wait_group")) {
    emitter.effect({.kind = Kind::await_reads,
                    .is_strict = !form.take("read"),
                    .target = static_cast<uint32_t>(literal_bits(form[0], 32))});
    return;
  }
  bool loads = form.take("mbarrier::complete_tx::bytes");
  Step step{.kind = loads ? Kind::bulk_load : Kind::bulk_store};
  bool is_between_blocks = !form.take("global");
  form.take_space(step);
  require((loads || form.take("bulk_group")) && step.space == Space::shared &&
          (!is_between_blocks || (loads && form.take("shared::cta"))));
  form.take("L2::cache_hint");
  const ptx::Operand& far = form[loads ? 1 : 0];
  bool is_of_tensor = form.take("tensor");
  Terms operands = {emitter.address(form[loads ? 0 : 1]), loads ? emitter.address(form[is_of_tensor ? 2 : 3]) : Term()};
  if (is_of_tensor) {
    form.take("tile");
    require(far.parts.size() == 2 && form.take(sformat("{}d", far.parts[1].parts.size())));
    step.target = static_cast<uint32_t>(far.parts[1].parts.size());
    operands.push_back(emitter.read(far.parts[0], 64) + static_cast<uint64_t>(far.value));
    for (const ptx::Operand& coordinate : far.parts[1].parts) operands.push_back(emitter.read(coordinate, 32));
  } else {
    operands.insert(operands.end(), {emitter.address(far), emitter.read(form[2], 32)});
  }
  if (form.take("multicast::cluster")) {
    emitter.program().uses_clusters = emitter.program().has_cluster_addresses = true;
    operands.push_back(emitter.read(form[is_of_tensor ? 3 : 4], 16));
  }
  emitter.effect(step, operands);
}

void replace_field(Emitter& emitter, Form& form) {
  namespace map = tensor_map;
  require(form.take("tile") && form.take("b1024"));
  Step access{.space = form.take_space(), .bytes = 4, .alignment = 4};
  auto set = [&](map::Field field, Term value) {
    access.offset = field.first / 32 * 4L;
    access.kind = Kind::load;
    Term word = resize(value, 32) & low_bits(field.bits);
    if (field.bits < 32)
      word = word << (field.first % 32) |
             (emitter.effect(access, {emitter.address(form[0])}, 32) & ~(low_bits(field.bits) << field.first % 32));
    access.kind = Kind::store;
    emitter.effect(access, {emitter.address(form[0]), word});
  };
  Term value = emitter.read(form[form.operand_count() - 1], form.type().bits);
  size_t axis = form.operand_count() > 2 ? literal_bits(form[1], 32) : 0;
  require(axis < map::most_axes);
  std::string_view name = form.take_starting("");
  if (name == "global_address") {
    for (size_t half : {0, 1}) set(map::Field{map::address.first, 32}[half], value >> (32 * half));
  } else if (name == "global_stride") {
    require(axis + 1 < map::most_axes);
    set(map::low_stride[axis], value >> 4);
    set(map::high_stride[axis], value >> 36);
  } else if (name == "elemtype") {
    // Types 11 and 12 are 7 and 8, rounded.
    require(value.is_constant() && value->value <= 12);
    set(map::element_type, value.like(value->value > 10 ? value->value - 4 : value->value));
    set(map::rounds_to_tf32, value.like(value->value > 10 ? 1 : 0));
  } else if (one_of(name, {"box_dim", "global_dim", "element_stride"})) {
    set((name == "box_dim"      ? map::last_in_box
         : name == "global_dim" ? map::last_in_tensor
                                : map::elements_skipped)[axis],
        value - value.like(1));
  } else {
    static const std::map<std::string_view, map::Field> fields = {{"rank", map::last_axis},
                                                                  {"interleave_layout", map::interleaving},
                                                                  {"swizzle_mode", map::swizzle},
                                                                  {"fill_mode", map::fills_with_nan}};
    set(required(fields, name), value);
  }
}

// Each lane copies a word of it.
void publish_map(Emitter& emitter, Form& form) {
  for (const char* modifier : {"global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"})
    require(form.take(modifier));
  form.take_any({"cta", "cluster", "gpu", "sys"});
  auto sync = [&] { emitter.effect({.kind = Kind::warp_sync}, {emitter.number(32, UINT32_MAX)}); };
  Term own = resize(emitter.lane() * 4, 64);
  sync();
  Term word = emitter.effect({.kind = Kind::load, .space = Space::shared, .bytes = 4, .alignment = 4},
                             {emitter.address(form[1]) + own}, 32);
  emitter.effect({.kind = Kind::store, .space = Space::global, .bytes = 4, .alignment = 4},
                 {emitter.address(form[0]) + own, word});
  sync();
}

}  // namespace

bool lower_bulk(Emitter& emitter, Form& form) {
  if (form.opcode() == "mbarrier")
    mbarrier(emitter, form);
  else if (form.opcode() == "tensormap" && form.take("replace"))
    replace_field(emitter, form);
  else if (form.opcode() == "tensormap" && form.take("cp_fenceproxy"))
    publish_map(emitter, form);
  else if (form.opcode() == "cp" && form.take("bulk") && form.take("async"))
    bulk_copy(emitter, form);
  else if (form.opcode() == "cp" && form.take("mbarrier") && form.take("async"))
    arrive_after_copies(emitter, form);
  else
    return false;
  return true;
}

}  // namespace ptxlab::semantics
