#include "load/resources.hpp"

#include "support/format.hpp"

namespace ptxlab::load {
namespace {

// ptxas: "Function properties for NAME", then "16 bytes stack frame, 32 bytes spill stores, 32 bytes spill loads".
bool read_logged_spills(std::string_view log, std::string_view name, Resources& resources) {
  std::string heading = sformat("Function properties for {}\n", name);
  size_t start = log.find(heading);
  if (start == std::string_view::npos) return false;
  log.remove_prefix(start + heading.size());
  Strings words = split_words(log.substr(0, log.find('\n')));
  if (words.size() < 9) return false;
  resources.spill_store_bytes = parse_integer(words[4]);
  resources.spill_load_bytes = parse_integer(words[8]);
  return true;
}

}  // namespace

Resources resources_of(const Module& module, const binary::Function& function) {
  const Bytes& code = module.cubin.section(function.section).data;
  // Before sm_70 a quarter of the 8-byte words hold scheduling bits.
  size_t count =
      module.cubin.arch().has_wide_instructions() ? sass::instruction_count(code.view()) : code.size() / 8 * 3 / 4;
  Resources resources{
      static_cast<int64_t>(count), function.registers, function.shared_bytes, function.stack_bytes, {}, {},
      function.max_threads,        function.barriers};
  if (read_logged_spills(module.assembler_log, function.name, resources)) return resources;
  if (function.stack_bytes > 0 && !module.cubin.marks_spills()) return resources;
  resources.spill_store_bytes = resources.spill_load_bytes = 0;
  for (uint32_t offset : function.spill_offsets) {
    auto word = code.read<sass::Word>(offset);
    *(word.is_local_store() ? resources.spill_store_bytes : resources.spill_load_bytes) += word.local_access_bytes();
  }
  return resources;
}

}  // namespace ptxlab::load
