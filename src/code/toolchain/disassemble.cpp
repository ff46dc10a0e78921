#include "code/toolchain/disassemble.hpp"

#include <map>
#include <span>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "code/sass/listing.hpp"

namespace ptxlab::toolchain {
namespace {

// About the code that nvdisasm gets through in the time that it takes to start, and eight times that.
constexpr size_t smallest_batch = 400'000;
constexpr size_t largest_batch = 3'200'000;

struct Pending {
  Code code;
  Digest key;
  Disassembly result;
};

// Where the line for this address starts in nvdisasm's output.
size_t find_address(std::string_view text, size_t address, size_t from) {
  return std::min(text.find(sformat("/*{:04x}*/", address), from), text.size());
}

void run_batch(const Toolchain& tools, const std::string& nvdisasm, std::span<Pending*> batch) {
  std::string joined;
  for (const Pending* item : batch) joined += item->code.bytes;
  TemporaryFolder scratch(tools.temporary_prefix());
  write_file(scratch / "code", joined);
  binary::Arch arch = batch[0]->code.arch;
  // A family target may use the instructions of the specific one.
  ProcessResult result =
      tools.run({nvdisasm, "-ndf", "-b", sformat("SM{}{}", arch.number, arch.suffix ? "a" : ""), scratch / "code"});
  if (result.status != 0) {
    scratch.require_room();
    if (batch.size() > 1 && contains(result.errors, "at address")) {
      run_batch(tools, nvdisasm, batch.first(batch.size() / 2));
      run_batch(tools, nvdisasm, batch.subspan(batch.size() / 2));
      return;
    }
    for (Pending* item : batch)
      item->result.problem =
          result.errors.substr(0, result.errors.find('\n')) + sformat(" (nvdisasm, {})", arch.name());
    return;
  }
  size_t base = 0;
  size_t start = 0;
  for (Pending* item : batch) {
    size_t end = find_address(result.output, base + item->code.bytes.size(), start);
    std::string_view text = std::string_view(result.output).substr(start, end - start);
    item->result.listing = sass::parse_listing(text, item->code.bytes, static_cast<uint32_t>(base));
    tools.cache().store(item->key, {std::to_string(base), std::string(text)});
    base += item->code.bytes.size();
    start = end;
  }
}

std::vector<std::vector<Pending*>> make_batches(const std::vector<Pending*>& pending) {
  std::map<binary::Arch, std::vector<Pending*>> by_arch;
  size_t total = 0;
  for (Pending* item : pending) {
    by_arch[item->code.arch].push_back(item);
    total += item->code.bytes.size();
  }
  size_t limit = std::clamp(total / core_count() + 1, smallest_batch, largest_batch);
  std::vector<std::vector<Pending*>> batches;
  for (const auto& [arch, items] : by_arch) {
    size_t filled = limit;
    for (Pending* item : items) {
      if (filled >= limit) {
        batches.emplace_back();
        filled = 0;
      }
      batches.back().push_back(item);
      filled += item->code.bytes.size();
    }
  }
  return batches;
}

}  // namespace

std::vector<Disassembly> disassemble(const Toolchain& tools, const std::vector<Code>& sections) {
  if (sections.empty()) return {};
  std::string nvdisasm = tools.require("nvdisasm");
  Digest identity = program_identity(nvdisasm);
  std::map<Digest, Pending> distinct;
  std::vector<Pending*> in_order;
  std::vector<Pending*> to_run;
  for (const Code& code : sections) {
    Digest key = Hasher().add("listing").add(identity).add(code.arch.name()).add(code.bytes).digest();
    auto [found, is_new] = distinct.try_emplace(key, Pending{code, key});
    Pending& item = *in_order.emplace_back(&found->second);
    if (!is_new) continue;
    if (!code.arch.has_wide_instructions())
      item.result.problem = sformat("ptxlab decodes sm_70 and later, not {}", code.arch.name());
    else if (auto entry = tools.cache().find(key); entry && entry->size() == 2)
      item.result.listing =
          sass::parse_listing(entry->at(1), code.bytes, static_cast<uint32_t>(parse_integer(entry->at(0)).value_or(0)));
    else
      to_run.push_back(&item);
  }
  auto batches = make_batches(to_run);
  parallel_for(batches.size(), [&](size_t index) { run_batch(tools, nvdisasm, batches[index]); });
  std::vector<Disassembly> results;
  results.reserve(in_order.size());
  for (Pending* item : in_order)
    results.push_back(distinct.size() == in_order.size() ? std::move(item->result) : item->result);
  return results;
}

namespace {

// The analysis takes about 5 KB of memory an instruction.
constexpr size_t most_analysed_at_once = 500'000;

struct Batch {
  const binary::Cubin* cubin = nullptr;
  std::vector<const binary::Function*> functions;
  size_t bytes = 0;
  std::map<std::string, sass::Liveness> result;
};

std::string analyse(const Toolchain& tools, const Batch& batch) {
  std::string nvdisasm = tools.require("nvdisasm");
  std::string_view image = batch.cubin->elf().image().view();
  Strings symbols;
  for (const auto* function : batch.functions) symbols.push_back(std::to_string(function->symbol));
  Digest key = Hasher().add("liveness").add(program_identity(nvdisasm)).add(image).add(join(symbols, ",")).digest();
  if (auto entry = tools.cache().find(key); entry && entry->size() == 1) return entry->front();
  TemporaryFolder scratch(tools.temporary_prefix());
  write_file(scratch / "cubin", image);
  ProcessResult result = tools.run({nvdisasm, "-c", "-lrm", "narrow", "-fun", join(symbols, ","), scratch / "cubin"});
  if (result.status != 0) return {};
  tools.cache().store(key, {result.output});
  return std::move(result.output);
}

}  // namespace

std::map<const binary::Function*, sass::Liveness> live_registers(const Toolchain& tools,
                                                                 const std::vector<FunctionRef>& functions) {
  std::map<const binary::Function*, sass::Liveness> found;
  std::vector<Batch> batches;
  std::map<const binary::Cubin*, size_t> open_batch;
  for (auto [cubin, function] : functions) {
    if (!found.try_emplace(function).second) continue;
    if (!open_batch.contains(cubin) || batches[open_batch[cubin]].bytes > most_analysed_at_once) {
      open_batch[cubin] = batches.size();
      batches.push_back({cubin});
    }
    batches[open_batch[cubin]].functions.push_back(function);
    batches[open_batch[cubin]].bytes += cubin->section(function->section).size;
  }
  parallel_for(batches.size(),
               [&](size_t index) { batches[index].result = sass::parse_liveness(analyse(tools, batches[index])); });
  for (Batch& batch : batches)
    for (const auto* function : batch.functions)
      found[function] = std::move(batch.result[std::string(batch.cubin->section(function->section).name)]);
  return found;
}

}  // namespace ptxlab::toolchain
