#pragma once

#include <functional>

#include "analysis/cost/profile.hpp"
#include "code/load/kernel.hpp"
#include "code/toolchain/toolchain.hpp"
#include "model/device.hpp"

// Kernels that time their own loop with the SM's clock. Each takes (unsigned long long* data, int rounds), and leaves
// each warp's first and last reading at the start of the data.
namespace ptxlab::cost {

constexpr uint64_t clocked_header_bytes = 512;
constexpr int full_block = 1024;

Workload clocked_workload(const KernelRef& kernel, int64_t threads, int rounds, const std::string& data);

// The cycles that one more round costs a block of this many threads.
double cycles_a_round(Device& device, const KernelRef& kernel, int64_t threads, const std::string& data = {});

// By mnemonic, the instructions of the kernel's longest loop.
std::map<std::string, int> loop_mnemonics(const load::Kernel& kernel);

// "2 IMAD + SHF": those that occur about once in each of this many steps.
std::string mnemonics_text(const std::map<std::string, int>& counts, int steps);

Profile probe(Device& device, const toolchain::Toolchain& tools,
              const std::function<void(const std::string&)>& progress);

}  // namespace ptxlab::cost
