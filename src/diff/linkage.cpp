#include "diff/linkage.hpp"

#include <set>

#include "diff/identity.hpp"

namespace ptxlab::diff {

Exports exports_of(const load::Module& module) {
  const binary::Cubin& cubin = module.cubin;
  Exports exports;
  Identifier identifier(module);
  auto add = [&](std::string_view symbol, const Identity& identity) {
    exports.insert({{cubin.arch(), binary::stable_symbol(symbol)}, {identity.digest(), identity.externs}});
  };
  for (const auto& [section, function] : cubin.functions()) {
    Identity identity = identifier.identify(function);
    add(function.name, identity);
    if (!function.is_kernel) add(any_function, identity);
  }
  for (const char* name : {".nv.global", ".nv.global.init", ".nv.constant3"})
    for (uint32_t symbol : cubin.variables(cubin.elf().find(name)))
      if (!binary::is_unnamed_data(cubin.symbols()[symbol].name))
        add(cubin.symbols()[symbol].name, identifier.identify_variable(symbol));
  return exports;
}

Digest linked_digest(const Exports& exports, binary::Arch arch, Strings externs) {
  std::set<std::pair<std::string, Digest>> reached;
  while (!externs.empty()) {
    std::string name = std::move(externs.back());
    externs.pop_back();
    for (auto [next, end] = exports.equal_range({arch, name}); next != end; ++next)
      if (reached.emplace(name, next->second.digest).second)
        externs.insert(externs.end(), next->second.externs.begin(), next->second.externs.end());
  }
  Hasher hasher;
  for (const auto& [name, digest] : reached) hasher.add(name).add(digest);
  return reached.empty() ? Digest{} : hasher.digest();
}

}  // namespace ptxlab::diff
