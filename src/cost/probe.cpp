// Latency is one warp's time for a step of a chain. Throughput is that of 32 warps with four chains each, on one SM.
// Two forms share a pipe if, run together, they take as long as one after the other.
#include "cost/probe.hpp"

#include <cmath>

#include "cost/clocked.hpp"
#include "cost/probe_kernels.hpp"
#include "launch/scalar.hpp"
#include "stats/ratio.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"
#include "toolchain/compile.hpp"

namespace ptxlab::cost {
namespace {

using launch::Scalar;
// A form of each pipe.
constexpr std::array<std::pair<const char*, const char*>, 5> pipes = {{{"ALU", "lop3.b32"},
                                                                       {"FMA", "mad.lo.s32"},
                                                                       {"FP64", "fma.rn.f64"},
                                                                       {"XU", "ex2.approx.ftz.f32"},
                                                                       {"LSU", "shfl.sync.bfly.b32"}}};

double rounded(double value) { return std::round(value * 100) / 100; }

class Prober {
 public:
  Prober(exec::Device& device, const toolchain::Toolchain& tools)
      : device_(device), arch_{device.info().capability}, forms_(probe_forms(arch_)), modules_(forms_.size() + 1) {
    parallel_for(modules_.size(), [&](size_t index) {
      std::string ptx = module_header(arch_) + (index == forms_.size() ? memory_kernels() : kernels_for(forms_[index]));
      modules_[index] =
          std::make_shared<load::Module>(Bytes("a probe", assemble(tools, {"a probe", arch_}, ptx).cubin));
    });
    std::vector<load::SectionRef> sections;
    sections.reserve(forms_.size());
    for (size_t index = 0; index < forms_.size(); ++index)
      sections.emplace_back(modules_[index].get(), throughput_kernel(index).function->section);
    load::decode(tools, sections);
  }

  std::vector<InstructionCost> instructions(const std::function<void(const std::string&)>& progress) {
    std::vector<InstructionCost> rows;
    for (size_t index = 0; index < forms_.size(); ++index) {
      progress("measuring " + forms_[index].name);
      use(index);
      load::Kernel kernel = throughput_kernel(index);
      rows.push_back({forms_[index].name,
                      kernel.listing() ? mnemonics_text(loop_mnemonics(kernel), steps_a_round) : "unknown",
                      rounded(cycles_a_round(device_, "latency", 32) / steps_a_round),
                      rounded(full_block * steps_a_round / cycles_a_round(device_, "throughput", full_block))});
    }
    for (size_t index = 0; index < forms_.size(); ++index) rows[index].pipe = pipes_of(index, rows);
    return rows;
  }

  void measure_memory(Profile& profile) {
    use(forms_.size());
    uint64_t in_l2 = std::bit_floor(device_.info().l2_bytes / 4);
    uint64_t past_l2 = std::bit_ceil(8 * device_.info().l2_bytes);
    profile.memory = {{"L1", latency("chase_ca", 128, 1 << 12), bandwidth("stream_ca", 1 << 14, 256)},
                      {"L2", latency("chase_cg", 128, 1 << 14), bandwidth("stream_cg", in_l2, 256)},
                      {"DRAM", latency("chase_cg", (1 << 13) + 128, past_l2), bandwidth("stream_cg", past_l2, 256)}};
    constexpr int64_t many_blocks = 1 << 14;
    profile.launch_seconds = seconds_of({.symbol = "idle"}, 0);
    profile.block_seconds = (seconds_of({.symbol = "idle", .grid = {many_blocks, 1, 1}, .block = {256, 1, 1}}, 0) -
                             profile.launch_seconds) /
                            many_blocks;
    use(0);
    auto seconds_for = [&](int rounds) {
      return seconds_of(clocked_workload("throughput", full_block, rounds, {}).launches[0], 1 << 16);
    };
    profile.clock_hz = std::round(1000 * cycles_a_round(device_, "throughput", full_block) /
                                  (seconds_for(1100) - seconds_for(100)) / 1e6) *
                       1e6;
  }

 private:
  const ProbeForm& form_named(const char* name) const { return *std::ranges::find(forms_, name, &ProbeForm::name); }
  void use(size_t module) { device_.use_modules({modules_[module]->cubin.elf().image().view()}); }
  load::Kernel throughput_kernel(size_t index) const { return select(kernels_of(modules_[index]), {"throughput"})[0]; }

  std::string kernels_for(const ProbeForm& form) const {
    std::string text = chain_kernel("latency", {&form}, 1) + chain_kernel("throughput", {&form}, 4);
    for (auto [pipe, name] : pipes) text += chain_kernel(std::string("with_") + pipe, {&form, &form_named(name)}, 4);
    return text;
  }

  std::string pipes_of(size_t index, const std::vector<InstructionCost>& rows) {
    // No one pipe is this wide, and a form that can take either of two gets out of any other's way.
    if (rows[index].results_per_clock > 80)
      return rows[index].sass.starts_with('F') ? "FMA, both halves" : "two by turns";
    use(index);
    Strings shared;
    for (auto [pipe, name] : pipes) {
      double own = 1 / rows[index].results_per_clock;
      double other = 1 / std::ranges::find(rows, name, &InstructionCost::form)->results_per_clock;
      double together = cycles_a_round(device_, std::string("with_") + pipe, full_block) / (full_block * steps_a_round);
      // Every instruction also takes its turn at the scheduler, which issues 128 lanes a clock.
      double apart = std::max({own, other, 2.0 / 128});
      if (together - apart > 0.7 * (own + other - apart)) shared.emplace_back(pipe);
    }
    // A 64-bit instruction holds the scheduler for two cycles, and so delays any busy form.
    if (shared.size() > 1) std::erase(shared, "FP64");
    return shared.empty() ? "none of these" : join(shared, " ");
  }

  double seconds_of(const launch::Launch& launch, uint64_t bytes) {
    auto outcome = device_.time(
        {{{{"data", std::max<uint64_t>(bytes, 1), {'\0'}}}, {launch, launch}}, gpu::TimingMethod::graph, 6, 6, 1});
    if (outcome.failure) throw Error("a probe failed on the GPU: {}", outcome.failure->message);
    return stats::median(outcome.value.baseline);
  }

  double bandwidth(const std::string& symbol, uint64_t bytes, uint64_t rounds) {
    int64_t blocks = int64_t{8} * device_.info().multiprocessors;
    launch::Launch launch{0, symbol, {blocks, 1, 1}, {256, 1, 1}, 0, std::string(16, '\0'), {{}}};
    store(launch.parameters, 8, Scalar::u32, rounds);
    store(launch.parameters, 12, Scalar::u32, bytes / 16 - 1);
    return std::round(static_cast<double>(blocks * 256 * 16 * rounds) / seconds_of(launch, bytes) / 1e9) * 1e9;
  }

  // Of a load, with the addition that makes its address. Filling a large buffer leaves its start out of the cache.
  double latency(const std::string& symbol, uint32_t stride, uint64_t bytes) {
    constexpr int rounds = 64;
    launch::Workload workload = clocked_workload(symbol, 1, rounds, {});
    std::string walk;
    append_raw(walk, std::array{stride, static_cast<uint32_t>(bytes - 1)});
    workload.buffers[0] = {
        .name = "data", .size = bytes + (1 << 16), .pattern = {'\0'}, .patches = {{clocked_header_bytes, walk}}};
    auto outcome = device_.run({.workload = workload, .window = gpu::Window{0, 0, 16}});
    if (outcome.failure) throw Error("a probe failed on the GPU: {}", outcome.failure->message);
    const std::string& clocks = outcome.value.buffers[0].content;
    return std::round(static_cast<double>(launch::load(clocks, 8, Scalar::u64) - launch::load(clocks, 0, Scalar::u64)) /
                      (rounds * steps_a_round));
  }

  exec::Device& device_;
  binary::Arch arch_;
  std::vector<ProbeForm> forms_;
  std::vector<std::shared_ptr<load::Module>> modules_;  // by form, and then the memory's
};

}  // namespace

Profile probe(exec::Device& device, const toolchain::Toolchain& tools,
              const std::function<void(const std::string&)>& progress) {
  progress("assembling the probes");
  Prober prober(device, tools);
  Profile profile{.device = device.info(), .instructions = prober.instructions(progress)};
  progress("measuring memory");
  prober.measure_memory(profile);
  return profile;
}

}  // namespace ptxlab::cost
