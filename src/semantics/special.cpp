#include "semantics/emitter.hpp"

namespace ptxlab::semantics {

Term special_register(Emitter& emitter, const std::string& name) {
  static const std::map<std::string, Slot> with_axes = {
      {"%tid", slots::thread}, {"%ntid", slots::block_size}, {"%ctaid", slots::block}, {"%nctaid", slots::grid_size}};
  size_t dot = name.find('.');
  if (auto first = with_axes.find(name.substr(0, dot)); first != with_axes.end() && dot + 2 == name.size())
    return name.back() >= 'x' && name.back() <= 'z' ? emitter.value_in(first->second + name.back() - 'x') : Term();
  if (name == "WARP_SZ") return emitter.number(32, 32);
  // Cooperative groups keep their own state there.
  if (name == "%reserved_smem_offset_1") return resize(emitter.value_in(emitter.symbols().reserved_shared()), 32);
  if (name == "%laneid") return emitter.lane();
  if (name == "%dynamic_smem_size") return emitter.value_in(slots::dynamic_shared_bytes);
  if (!name.starts_with("%lanemask_")) return {};
  Term own = emitter.number(32, 1) << emitter.lane();
  Term below = own + UINT64_MAX;
  std::map<std::string, Term> masks = {
      {"eq", own}, {"lt", below}, {"le", below | own}, {"ge", ~below}, {"gt", ~(below | own)}};
  return masks[name.substr(name.find('_') + 1)];
}

}  // namespace ptxlab::semantics
