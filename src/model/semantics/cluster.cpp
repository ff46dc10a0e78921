// Clusters of blocks, and the registers through which a cooperative launch finds its barrier.
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

using Kind = Step::Kind;

Term cluster_length(Emitter& emitter, Slot axis) {
  emitter.program().uses_clusters = true;
  return emitter.value_in(slots::cluster_size + axis);
}

Term quotient(Emitter& emitter, Slot first, Slot axis) {
  return make(term::Op::divide, emitter.value_in(first + axis), cluster_length(emitter, axis));
}

Term place_in_cluster(Emitter& emitter, Slot axis) {
  return emitter.value_in(slots::block + axis) - quotient(emitter, slots::block, axis) * cluster_length(emitter, axis);
}

Term rank_in_cluster(Emitter& emitter) {
  Term rank = place_in_cluster(emitter, 2);
  for (Slot axis : {1, 0}) rank = rank * cluster_length(emitter, axis) + place_in_cluster(emitter, axis);
  return rank;
}

Term rank_at(Term address) { return resize(address >> rank_shift, 32) & (largest_cluster - 1); }

}  // namespace

Term is_in_own_block(Emitter& emitter, Term address) { return equal(rank_at(address), rank_in_cluster(emitter)); }

Term cluster_register(Emitter& emitter, const std::string& name) {
  if (name == "%cluster_ctarank") return rank_in_cluster(emitter);
  if (name == "%cluster_nctarank")
    return cluster_length(emitter, 0) * cluster_length(emitter, 1) * cluster_length(emitter, 2);
  // The high and the low half of an address, which is null in any other launch.
  if (one_of(name, {"%envreg1", "%envreg2"}))
    return extract(emitter.value_in(emitter.symbols().grid_workspace()), name.back() == '1' ? 32 : 0, 32) *
           emitter.value_in(slots::is_cooperative);
  if (name.size() < 2 || !one_of(name.substr(name.size() - 2), {".x", ".y", ".z"})) return {};
  Slot axis = name.back() - 'x';
  std::string stem = name.substr(0, name.size() - 2);
  return stem == "%cluster_ctaid"    ? place_in_cluster(emitter, axis)
         : stem == "%cluster_nctaid" ? cluster_length(emitter, axis)
         : stem == "%clusterid"      ? quotient(emitter, slots::block, axis)
         : stem == "%nclusterid"     ? quotient(emitter, slots::grid_size, axis)
                                     : Term();
}

bool lower_cluster(Emitter& emitter, Form& form) {
  if (form.opcode() == "barrier" && form.take("cluster")) {
    form.take("aligned");
    emitter.program().uses_clusters = true;
    bool waits = form.take("wait");
    require(waits || form.take("arrive"));
    emitter.effect({.kind = waits ? Kind::cluster_wait : Kind::cluster_arrive,
                    .synchrony = {.releases = form.take_any({"acquire", "release", "relaxed"}) != "relaxed"}});
    return true;
  }
  if (!one_of(form.opcode(), {"mapa", "getctarank"})) return false;
  form.take("shared::cluster");
  emitter.program().uses_clusters = emitter.program().has_cluster_addresses = true;
  Term address = emitter.read(form[1], form.type().bits);
  emitter.write(form[0], form.opcode() == "mapa" ? emitter.effect({.kind = Kind::map_to_block},
                                                                  {address, emitter.read(form[2], 32)}, address.bits())
                                                 : rank_at(address));
  return true;
}

}  // namespace ptxlab::semantics
