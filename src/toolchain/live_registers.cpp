#include "toolchain/live_registers.hpp"

#include "support/parallel.hpp"
#include "support/process.hpp"

namespace ptxlab::toolchain {
namespace {

// The analysis takes about 5 KB of memory an instruction.
constexpr size_t largest_batch = 500'000;

struct Batch {
  const binary::Cubin* cubin = nullptr;
  std::vector<const binary::Function*> functions;
  size_t bytes = 0;
  std::map<std::string, sass::Liveness> result;
};

std::string analyse(const Toolchain& tools, const Batch& batch) {
  std::string nvdisasm = Toolchain::require("nvdisasm");
  std::string_view image = batch.cubin->elf().image().view();
  Strings symbols;
  for (const auto* function : batch.functions) symbols.push_back(std::to_string(function->symbol));
  Digest key = Hasher().add("liveness").add(program_identity(nvdisasm)).add(image).add(join(symbols, ",")).digest();
  if (auto entry = tools.cache().find(key); entry && entry->size() == 1) return entry->front();
  TemporaryFolder scratch;
  write_file(scratch / "cubin", image);
  ProcessResult result = run_process({nvdisasm, "-c", "-lrm", "narrow", "-fun", join(symbols, ","), scratch / "cubin"});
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
    if (!open_batch.contains(cubin) || batches[open_batch[cubin]].bytes > largest_batch) {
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
