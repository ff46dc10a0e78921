// Latency is one warp's time for a step of a chain. Throughput is that of 32 warps with four chains each, on one SM.
// Two forms share a pipe if, run together, they take as long as one after the other.
#include "analysis/cost/probe.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/scalar.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "code/binary/arch.hpp"
#include "code/toolchain/compile.hpp"

namespace ptxlab::cost {
namespace {

// The PTX that `ptxlab probe` runs.

// The text sets `$a` from `$a` and `$b`, which swap after each step so that ptxas can fold no two steps into one.
struct ProbeForm {
  std::string name;
  int bits = 32;
  std::string text;
  int stride = 4;  // between the lanes' addresses in shared memory, where `$a` is one
};

constexpr int steps_a_round = 64;

constexpr std::string_view clocked_start = R"((.param .u64 data, .param .u32 rounds) .maxntid 1024 {
.reg .pred %p, %q; .reg .b32 %t, %u, %left, %zero, %cell; .reg .b64 %data, %w, %start, %stop;
.shared .align 16 .b8 cells[4096];
ld.param.u64 %data, [data]; ld.param.u32 %left, [rounds]; mov.u32 %t, %tid.x; shr.u32 %zero, %left, 30;
)";

constexpr std::string_view clocked_end = R"(
sub.u32 %left, %left, 1; setp.ne.u32 %p, %left, 0; @%p bra again;
mov.u64 %stop, %clock64; shr.u32 %u, %t, 5; mad.wide.u32 %w, %u, 16, %data; st.global.v2.u64 [%w], {%start, %stop};
)";

constexpr std::string_view loop_start = "bar.sync 0; mov.u64 %start, %clock64;\nagain: .pragma \"nounroll\";\n";

std::vector<ProbeForm> probe_forms(binary::Arch arch) {
  std::vector<ProbeForm> forms;
  auto add = [&](std::string_view operands, std::string_view names, int bits = 32) {
    for (const auto& name : split(names, ' ')) forms.push_back({name, bits, sformat("{} $a, {};", name, operands)});
  };
  add("$a, $b, %zero, 0xe8", "lop3.b32");
  add("$a, $b, $a",
      "mad.lo.s32 fma.rn.f32 fma.rz.f32 fma.rn.ftz.f32 fma.rn.f16x2 shf.l.wrap.b32 prmt.b32 sad.u32 dp4a.s32.s32 "
      "dp2a.lo.s32.s32");
  add("$a, $b",
      "add.s32 mul.lo.s32 mul.hi.u32 mul.hi.s32 mul24.lo.s32 shl.b32 shr.u32 shr.s32 div.u32 div.s32 rem.u32");
  add("$a, $b", "add.rn.f32 mul.rn.f32 add.rn.sat.f32 add.rn.f16x2 mul.rn.f16x2 div.approx.ftz.f32");
  add("$a, $b", "add.s64 mul.lo.s64 add.rn.f64 mul.rn.f64", 64);
  add("$a, $b, $a", "fma.rn.f64", 64);
  add("$b",
      "popc.b32 clz.b32 bfind.u32 ex2.approx.ftz.f32 lg2.approx.ftz.f32 sqrt.approx.ftz.f32 rsqrt.approx.ftz.f32 "
      "sin.approx.f32 cos.approx.f32");
  add("$b", "tanh.approx.f32 cvt.rn.f32.s32 cvt.rn.f32.u32 cvt.rm.f32.s32 cvt.rzi.s32.f32 cvt.rni.u32.f32");
  add("$b", "cvt.rn.f64.s64 cvt.rzi.s64.f64 rsqrt.approx.ftz.f64", 64);
  if (arch.number >= 80) {
    add("$a, $b, $a", "fma.rn.bf16x2");
    add("$a, $b", "cvt.rn.f16x2.f32 cvt.rn.bf16x2.f32");
    add("$b, -1", "redux.sync.add.s32");
  }
  add("$b, 1, 31, -1", "shfl.sync.bfly.b32 shfl.sync.down.b32");
  add("$b, $a, 31, -1", "shfl.sync.idx.b32");
  // A second operand that changes keeps these from folding.
  forms.insert(forms.end(),
               {{"min.s32 and max.u32", 32, "min.s32 $a, $a, $b; max.u32 $a, $a, %zero;"},
                {"min.f32 and max.f32", 32, "min.f32 $a, $a, $b; max.f32 $a, $a, %zero;"},
                {"setp.lt.s32 and selp", 32, "setp.lt.s32 %q, $a, $b; selp.b32 $a, %zero, $b, %q;"},
                {"setp.lt.f32 and selp", 32, "setp.lt.f32 %q, $a, $b; selp.b32 $a, %zero, $b, %q;"},
                {"mad.wide.u32", 64, "cvt.u32.u64 %u, $b; mad.wide.u32 $a, %u, %u, $a;"},
                {"cvt.f64.f32 and back", 32,
                 "cvt.f64.f32 %w, $b; mov.b64 {%u, $a}, %w; mov.b64 %w, {$a, %u}; cvt.rn.f32.f64 $a, %w;"},
                {"setp and vote.ballot", 32, "setp.lt.u32 %q, $b, %t; vote.sync.ballot.b32 $a, %q, -1;"},
                {"ld.shared.b32", 32, "ld.volatile.shared.b32 $a, [$b];"},
                {"ld.shared.b32, 2-way conflict", 32, "ld.volatile.shared.b32 $a, [$b];", 8},
                {"ld.shared.b32, 8-way conflict", 32, "ld.volatile.shared.b32 $a, [$b];", 32},
                {"ld.shared.b32, 32-way conflict", 32, "ld.volatile.shared.b32 $a, [$b];", 128},
                {"atom.shared.add.u32", 32, "atom.shared.add.u32 $a, [$b], %zero;"},
                {"atom.shared.or.b32, one address", 32, "atom.shared.or.b32 $a, [$b], $b;", 0},
                {"atom.global.add.u32", 32, "mad.wide.u32 %w, %t, 4, %data; atom.global.add.u32 $a, [%w+16384], $b;"}});
  return forms;
}

std::string module_header(binary::Arch arch) {
  return sformat(".version {}\n.target sm_{}\n.address_size 64\n", arch.number <= 90 ? "8.0" : "9.0", arch.number);
}

// A clocked kernel of this many independent chains of each form, with `steps_a_round` steps of each form in all.
std::string chain_kernel(const std::string& symbol, const std::vector<const ProbeForm*>& forms, int chains) {
  // Each cell of shared memory holds its own address.
  std::string text =
      ".entry " + symbol + std::string(clocked_start) +
      sformat(
          "mov.u32 %cell, cells; and.b32 %u, %t, 31; mad.lo.u32 %cell, %u, {}, %cell; st.shared.b32 [%cell], %cell;\n",
          forms[0]->stride);
  std::string results;
  auto name = [](size_t form, int chain, int side) { return sformat("%r{}_{}_{}", form, chain, side); };
  for (size_t form = 0; form < forms.size(); ++form) {
    int bits = forms[form]->bits;
    for (int value = 0; value < 2 * chains; ++value) {
      std::string own = name(form, value / 2, value % 2);
      text += sformat(".reg .b{0} {1}; mad.wide.u32 %w, %t, 8, %data; ld.volatile.global.b{0} {1}, [%w+{2}];\n", bits,
                      own, 512 + 8 * value);
      if (contains(forms[form]->text, "[$b]")) text += sformat("add.u32 {0}, {0}, %cell;\n", own);
      results += sformat("st.volatile.global.b{} [%data+24576], {};\n", bits, own);
    }
  }
  text += loop_start;
  for (int step = 0; step < steps_a_round; ++step)
    for (size_t form = 0; form < forms.size(); ++form)
      text += replace_all(replace_all(forms[form]->text, "$a", name(form, step % chains, step / chains % 2)), "$b",
                          name(form, step % chains, 1 - step / chains % 2)) +
              "\n";
  return text + std::string(clocked_end) + results + "ret;\n}\n";
}

// Each link of `chase` is a stride after the last, and wraps at a mask; the data hold both. What it loads is 0.
// `chase` is clocked, and follows links through memory. `stream` reads. `idle` does nothing.
std::string memory_kernels() {
  std::string text = ".entry idle() { ret; }\n";
  for (const char* cache : {"ca", "cg"}) {
    text += sformat(".entry chase_{}{}", cache, clocked_start) +
            ".reg .b32 %stride, %mask, %at; ld.global.v2.u32 {%stride, %mask}, [%data+512]; mov.u32 %at, 0;\n" +
            std::string(loop_start);
    for (int step = 0; step < steps_a_round; ++step)
      text += sformat(
          "add.u32 %at, %at, %stride; and.b32 %at, %at, %mask; cvt.u64.u32 %w, %at; add.u64 %w, %w, %data; cvt.u64.u32 "
          "%stop, %zero; add.u64 %w, %w, %stop; ld.global.{}.u32 %zero, [%w+1024];\n",
          cache);
    text += std::string(clocked_end) + "st.global.u32 [%data+520], %zero; ret;\n}\n";
    text += sformat(R"(.entry stream_{0}(.param .u64 data, .param .u32 rounds, .param .u32 mask) {{
.reg .pred %p; .reg .b32 %at, %left, %mask, %step, %v<4>, %sum; .reg .b64 %data, %w;
ld.param.u64 %data, [data]; ld.param.u32 %left, [rounds]; ld.param.u32 %mask, [mask]; mov.u32 %sum, 0;
mov.u32 %at, %ctaid.x; mov.u32 %step, %tid.x; mad.lo.u32 %at, %at, 256, %step; mov.u32 %step, %nctaid.x; shl.b32 %step, %step, 8;
again: and.b32 %at, %at, %mask; mad.wide.u32 %w, %at, 16, %data; ld.global.{0}.v4.u32 {{%v0, %v1, %v2, %v3}}, [%w];
lop3.b32 %sum, %sum, %v0, %v1, 0xfe; lop3.b32 %sum, %sum, %v2, %v3, 0xfe;
add.u32 %at, %at, %step; sub.u32 %left, %left, 1; setp.ne.u32 %p, %left, 0; @%p bra again;
setp.eq.u32 %p, %sum, 1; @%p st.global.u32 [%data], %sum; ret;
}}
)",
                    cache);
  }
  return text;
}

// A form of each pipe.
constexpr std::array<std::pair<const char*, const char*>, 5> pipes = {{{"ALU", "lop3.b32"},
                                                                       {"FMA", "mad.lo.s32"},
                                                                       {"FP64", "fma.rn.f64"},
                                                                       {"XU", "ex2.approx.ftz.f32"},
                                                                       {"LSU", "shfl.sync.bfly.b32"}}};

double rounded(double value) { return std::round(value * 100) / 100; }

class Prober {
 public:
  Prober(Device& device, const toolchain::Toolchain& tools)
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

      load::Kernel kernel = throughput_kernel(index);
      rows.push_back(
          {forms_[index].name, kernel.listing() ? mnemonics_text(loop_mnemonics(kernel), steps_a_round) : "unknown",
           rounded(cycles_a_round(device_, kernel_of(index, "latency"), 32) / steps_a_round),
           rounded(full_block * steps_a_round / cycles_a_round(device_, kernel_of(index, "throughput"), full_block))});
    }
    for (size_t index = 0; index < forms_.size(); ++index) rows[index].pipe = pipes_of(index, rows);
    return rows;
  }

  void measure_memory(Profile& profile) {
    uint64_t in_l2 = std::bit_floor(device_.info().l2_bytes / 4);
    uint64_t past_l2 = std::bit_ceil(8 * device_.info().l2_bytes);
    profile.memory = {{"L1", latency("chase_ca", 128, 1 << 12), bandwidth("stream_ca", 1 << 14, 256)},
                      {"L2", latency("chase_cg", 128, 1 << 14), bandwidth("stream_cg", in_l2, 256)},
                      {"DRAM", latency("chase_cg", (1 << 13) + 128, past_l2), bandwidth("stream_cg", past_l2, 256)}};
    constexpr int64_t many_blocks = 1 << 14;
    profile.launch_seconds = seconds_of({.kernel = memory_kernel("idle")}, 0);
    profile.block_seconds =
        (seconds_of({.kernel = memory_kernel("idle"), .grid = {many_blocks, 1, 1}, .block = {256, 1, 1}}, 0) -
         profile.launch_seconds) /
        many_blocks;

    auto seconds_for = [&](int rounds) {
      return seconds_of(*clocked_workload(kernel_of(0, "throughput"), full_block, rounds, {}).sides[0].launches()[0],
                        1 << 16);
    };
    profile.clock_hz = std::round(1000 * cycles_a_round(device_, kernel_of(0, "throughput"), full_block) /
                                  (seconds_for(1100) - seconds_for(100)) / 1e6) *
                       1e6;
  }

 private:
  const ProbeForm& form_named(const char* name) const { return *std::ranges::find(forms_, name, &ProbeForm::name); }
  KernelRef kernel_of(size_t module, const std::string& name) const {
    return device_kernel(select(kernels_of(modules_[module]), {name})[0]);
  }
  KernelRef memory_kernel(const std::string& name) const { return kernel_of(forms_.size(), name); }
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

    Strings shared;
    for (auto [pipe, name] : pipes) {
      double own = 1 / rows[index].results_per_clock;
      double other = 1 / std::ranges::find(rows, name, &InstructionCost::form)->results_per_clock;
      double together = cycles_a_round(device_, kernel_of(index, std::string("with_") + pipe), full_block) /
                        (full_block * steps_a_round);
      // Every instruction also takes its turn at the scheduler, which issues 128 lanes a clock.
      double apart = std::max({own, other, 2.0 / 128});
      if (together - apart > 0.7 * (own + other - apart)) shared.emplace_back(pipe);
    }
    // A 64-bit instruction holds the scheduler for two cycles, and so delays any busy form.
    if (shared.size() > 1) std::erase(shared, "FP64");
    return shared.empty() ? "none of these" : join(shared, " ");
  }

  double seconds_of(const Launch& launch, uint64_t bytes) {
    Side side{"the probe", {launch}};
    auto outcome =
        device_.time({{{"data", std::max<uint64_t>(bytes, 1), {'\0'}, {}, {}, Buffer::Role::output}}, {side, side}},
                     {TimingMethod::graph, 6, 6, 1});
    if (outcome.fault) throw Error("a probe failed on the GPU: {}", outcome.fault->message);
    return stats::median(outcome.value.baseline);
  }

  double bandwidth(const std::string& symbol, uint64_t bytes, uint64_t rounds) {
    int64_t blocks = int64_t{8} * device_.info().multiprocessors;
    Launch launch{memory_kernel(symbol), {blocks, 1, 1}, {256, 1, 1}, 0, std::string(16, '\0'), {{}}};
    write_scalar(launch.parameters, 8, Scalar::u32, rounds);
    write_scalar(launch.parameters, 12, Scalar::u32, bytes / 16 - 1);
    return std::round(static_cast<double>(blocks * 256 * 16 * rounds) / seconds_of(launch, bytes) / 1e9) * 1e9;
  }

  // Of a load, with the addition that makes its address. Filling a large buffer leaves its start out of the cache.
  double latency(const std::string& symbol, uint32_t stride, uint64_t bytes) {
    constexpr int rounds = 64;
    Workload workload = clocked_workload(memory_kernel(symbol), 1, rounds, {});
    std::string walk;
    append_raw(walk, std::array{stride, static_cast<uint32_t>(bytes - 1)});
    workload.buffers[0] = {
        .name = "data", .size = bytes + (1 << 16), .pattern = {'\0'}, .patches = {{clocked_header_bytes, walk}}};
    auto outcome = device_.run(workload, 0, {.window = Window{0, 0, 16}});
    if (outcome.fault) throw Error("a probe failed on the GPU: {}", outcome.fault->message);
    const std::string& clocks = outcome.value.buffers[0].content;
    return std::round(static_cast<double>(read_scalar(clocks, 8, Scalar::u64) - read_scalar(clocks, 0, Scalar::u64)) /
                      (rounds * steps_a_round));
  }

  Device& device_;
  binary::Arch arch_;
  std::vector<ProbeForm> forms_;
  std::vector<std::shared_ptr<load::Module>> modules_;  // by form, and then the memory's
};

}  // namespace

Profile probe(Device& device, const toolchain::Toolchain& tools,
              const std::function<void(const std::string&)>& progress) {
  progress("assembling the probes");
  Prober prober(device, tools);
  Profile profile{.device = device.info(), .instructions = prober.instructions(progress)};
  progress("measuring memory");
  prober.measure_memory(profile);
  return profile;
}

}  // namespace ptxlab::cost
