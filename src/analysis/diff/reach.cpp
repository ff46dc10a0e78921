#include "analysis/diff/reach.hpp"

#include <elf.h>

#include <set>

#include "analysis/diff/identity.hpp"
#include "base/error.hpp"

namespace ptxlab::diff {
namespace {

constexpr uint8_t managed_flag = 4;

std::string displaced(const std::string& label, int64_t offset) {
  return offset == 0 ? label : sformat("{}{:+}", label, offset);
}

bool is_call(const binary::Relocation& relocation) { return relocation.type == 0x3a || relocation.type == 0x4b; }

}  // namespace

std::string Reach::function(uint32_t section) {
  auto position = std::ranges::find(functions_, section) - functions_.begin();
  if (position == std::ssize(functions_)) functions_.push_back(section);
  return position == 0 ? "this kernel" : sformat("callee {}", position);
}

std::string Reach::variable(uint32_t symbol) {
  auto [known, is_new] = labels_.try_emplace(symbol);
  if (!is_new) return known->second;
  const binary::Symbol& entry = cubin_.symbols()[symbol];
  bool is_shared = contains(cubin_.section(entry.section).name, "shared");
  bool is_private = is_shared || binary::is_unnamed_data(entry.name) ||
                    (!kernel_.empty() && binary::is_local_to(entry.name, kernel_));
  std::string label = is_private ? sformat("{} {}",
                                           is_shared                        ? "shared array"
                                           : entry.name.starts_with("$str") ? "string"
                                                                            : "static data",
                                           ++private_count_)
                                 : binary::stable_symbol(entry.name);
  // Linking can bring together two static variables of one name.
  while (!data_.try_emplace(label).second) label += "'";
  unread_.push_back(symbol);
  return known->second = label;
}

Digest Reach::content(uint32_t section, uint64_t begin, uint64_t size) {
  const Bytes& data = cubin_.section(section).data;
  Hasher hasher;
  std::string_view bytes = data.empty() ? "" : data.slice(begin, size, "a variable").view();
  // A variable of zeros may or may not be stored.
  hasher.add(size).add(bytes.find_first_not_of('\0') == std::string_view::npos ? "" : bytes);
  const auto& relocations = cubin_.relocations(section);
  for (auto next = std::ranges::lower_bound(relocations, begin, {}, &binary::Relocation::offset);
       next != relocations.end() && next->offset - begin < size; ++next)
    hasher.add(next->offset - begin).add(next->type).add(relocation(*next));
  return hasher.digest();
}

void Reach::follow_pointers() {
  for (; !unread_.empty(); unread_.pop_front()) {
    const binary::Symbol& symbol = cubin_.symbols()[unread_.front()];
    bool is_constant = cubin_.section(symbol.section).name.starts_with(".nv.constant");
    Digest digest = Hasher()
                        .add(content(symbol.section, symbol.value, symbol.size))
                        .add(symbol.other & managed_flag)
                        .add(is_constant ? 1 : 0)
                        .digest();
    data_[labels_[unread_.front()]] = digest;
  }
}

std::string Reach::relocation(const binary::Relocation& relocation) {
  const binary::Symbol& symbol = cubin_.symbols()[relocation.symbol];
  auto address = static_cast<int64_t>(symbol.value + static_cast<uint64_t>(relocation.addend));
  if (symbol.section == 0) add_once(externs_, binary::stable_symbol(symbol.name));
  if (symbol.section == 0) return displaced("extern " + binary::stable_symbol(symbol.name), relocation.addend);
  if (cubin_.functions().contains(symbol.section)) return displaced(function(symbol.section), address);
  if (symbol.type != STT_SECTION && symbol.size > 0) return displaced(variable(relocation.symbol), relocation.addend);
  std::string label(cubin_.section(symbol.section).name);
  if (!data_.contains(label)) whole_section(symbol.section, label);
  return displaced(label, address);
}

std::string Reach::range(uint32_t section, int64_t begin, int64_t end, int64_t origin) {
  const binary::Section& bank = cubin_.section(section);
  end = std::min(end, static_cast<int64_t>(bank.data.size()));
  begin = std::max<int64_t>(begin, 0);
  Strings parts;
  int64_t covered = begin;
  // Bytes outside every variable go by their content.
  auto add_gap = [&](int64_t until) {
    if (until <= covered) return;
    std::string_view bytes = bank.data.view().substr(covered, until - covered);
    if (bytes.find_first_not_of('\0') != std::string_view::npos)
      parts.push_back(displaced(digest_of(bytes).hex(), origin - covered));
  };
  for (uint32_t index : cubin_.variables(section)) {
    const binary::Symbol& symbol = cubin_.symbols()[index];
    if (!bank.data.holds(symbol.value, symbol.size)) bank.data.fail(0, "a variable lies outside its section");
    auto start = static_cast<int64_t>(symbol.value);
    auto stop = static_cast<int64_t>(symbol.value + symbol.size);
    if (start >= end || stop <= begin) continue;
    add_gap(start);
    parts.push_back(displaced(variable(index), origin - start));
    covered = std::max(covered, stop);
  }
  add_gap(end);
  constexpr int64_t address_bytes = 8;
  for (const auto& slot : cubin_.relocations(section)) {
    auto start = static_cast<int64_t>(slot.offset & INT32_MAX);
    if (start < end && start + address_bytes > begin)
      parts.push_back(displaced("&(" + relocation(slot) + ")", origin - start));
  }
  return parts.empty() ? "zeros" : join(parts, " ");
}

std::string Reach::variables(uint32_t section, const Strings& symbols, int64_t origin) {
  Strings parts;
  for (uint32_t index : cubin_.variables(section))
    if (const auto& symbol = cubin_.symbols()[index]; has(symbols, symbol.name))
      parts.push_back(displaced(variable(index), origin - static_cast<int64_t>(symbol.value & INT32_MAX)));
  return join(parts, " ");
}

void Reach::whole_section(uint32_t section, const std::string& label) {
  data_[label] = {};
  Hasher hasher;
  hasher.add(content(section, 0, cubin_.section(section).size));
  for (uint32_t index : cubin_.variables(section)) hasher.add(variable(index)).add(cubin_.symbols()[index].value);
  data_[label] = hasher.digest();
}

void Reach::address_taken_functions() {
  std::map<std::string, uint32_t> taken;
  for (uint32_t section = 0; section < cubin_.elf().sections().size(); ++section) {
    if (contains(cubin_.section(section).name, "debug_")) continue;
    for (const auto& reference : cubin_.relocations(section)) {
      auto target = cubin_.functions().find(cubin_.symbols()[reference.symbol].section);
      if (target != cubin_.functions().end() && target->first != section && !target->second.is_kernel &&
          !is_call(reference))
        taken.emplace(sformat("{} {}", binary::stable_symbol(target->second.name),
                              digest_of(cubin_.section(target->first).data.view()).hex()),
                      target->first);
    }
  }
  for (const auto& [name, section] : taken) function(section);
}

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
