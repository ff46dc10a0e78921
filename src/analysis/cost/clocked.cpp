#include <cmath>

#include "analysis/cost/probe.hpp"
#include "base/error.hpp"
#include "base/scalar.hpp"

namespace ptxlab::cost {

Workload clocked_workload(const KernelRef& kernel, int64_t threads, int rounds, const std::string& data) {
  constexpr uint64_t room_for_results = 1 << 15;
  Launch launch{.kernel = kernel, .block = {threads, 1, 1}, .parameters = std::string(12, '\0'), .pointers = {{}}};
  write_scalar(launch.parameters, 8, Scalar::i32, static_cast<uint64_t>(rounds));
  std::string content = std::string(clocked_header_bytes, '\0') + data + std::string(room_for_results, '\0');
  return {{{"data", content.size(), content}}, {{"the probe", {launch}}}};
}

// The difference between two lengths of loop leaves out all that happens once.
double cycles_a_round(Device& device, const KernelRef& kernel, int64_t threads, const std::string& data) {
  auto cycles = [&](int rounds) {
    uint64_t fewest = UINT64_MAX;
    for (int attempt = 0; attempt < 2; ++attempt) {
      auto outcome = device.run(clocked_workload(kernel, threads, rounds, data), 0, {});
      if (outcome.fault) throw Error("a probe failed on the GPU: {}", outcome.fault->message);
      uint64_t first = UINT64_MAX;
      uint64_t last = 0;
      for (int64_t warp = 0; warp < (threads + 31) / 32; ++warp) {
        first = std::min(first, read_scalar(outcome.value.buffers[0].content, 16 * warp, Scalar::u64));
        last = std::max(last, read_scalar(outcome.value.buffers[0].content, 16 * warp + 8, Scalar::u64));
      }
      fewest = std::min(fewest, last - first);
    }
    return static_cast<double>(fewest);
  };
  return (cycles(96) - cycles(32)) / 64;
}

std::map<std::string, int> loop_mnemonics(const load::Kernel& kernel) {
  uint32_t begin = 0;
  uint32_t end = 0;
  for (const auto& instruction : *kernel.listing())
    if (instruction.opcode == "BRA" && instruction.target < instruction.offset &&
        instruction.offset - *instruction.target > end - begin)
      std::tie(begin, end) = std::pair(*instruction.target, instruction.offset);
  std::map<std::string, int> counts;
  for (const auto& instruction : *kernel.listing())
    if (instruction.offset >= begin && instruction.offset < end) ++counts[instruction.mnemonic()];
  return counts;
}

std::string mnemonics_text(const std::map<std::string, int>& counts, int steps) {
  Strings parts;
  for (const auto& [mnemonic, count] : counts) {
    double each = std::round(4.0 * count / steps) / 4;
    if (each >= 0.25) parts.push_back(each == 1 ? mnemonic : sformat("{:g} {}", each, mnemonic));
  }
  return parts.empty() ? "nothing" : join(parts, " + ");
}

}  // namespace ptxlab::cost
