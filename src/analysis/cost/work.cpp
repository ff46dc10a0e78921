// ptxas writes into each instruction how long to stall after it, and which of six scoreboards to wait for. That gives
// the time of a warp alone, once the profile says how long the slow instructions hold their scoreboard.
#include <cmath>
#include <set>
#include <utility>

#include "analysis/cost/estimate.hpp"
#include "base/statistics.hpp"

namespace ptxlab::cost {
namespace {

constexpr double issued_per_clock = 128;
constexpr double jump_cycles = 10;
constexpr double barrier_cycles = 40;

struct Unit {
  std::string pipe;
  double per_clock = issued_per_clock;
  double latency = 0;
};

class Units {
 public:
  Units(const Profile& profile, double load_cycles) : profile_(profile), load_cycles_(load_cycles) {}

  Unit of(const sass::Instruction& instruction) const {
    const std::string& opcode = instruction.opcode;
    if (one_of(opcode, {"LDG", "LD", "ATOMG", "ATOM", "LDGSTS"})) return {"", issued_per_clock, load_cycles_};
    if (one_of(opcode, {"LDL", "LDC", "S2R", "S2UR"}))
      return {"", issued_per_clock, profile_.memory[0].latency_cycles * 0.7};
    // The time of these in their pipe depends on their addresses.
    if (one_of(opcode, {"LDS", "LDSM", "ATOMS"})) return {"", issued_per_clock, like("ld.shared.b32", "").latency};
    if (opcode.starts_with('U') || (opcode.starts_with('B') && opcode != "BREV") || opcode.starts_with("ST") ||
        one_of(opcode, {"EXIT", "CALL", "RET", "NOP", "WARPSYNC", "RED", "REDG", "DEPBAR", "YIELD"}))
      return {};
    if (one_of(opcode, {"FADD", "FMUL", "FFMA"})) return like("fma.rn.f32", "FMA");
    if (opcode == "IMAD")
      return like(instruction.has_modifier("HI") || instruction.has_modifier("WIDE") ? "mul.hi.u32" : "mad.lo.s32",
                  "IMAD");
    if (one_of(opcode, {"IDP", "VIADD"})) return like("mad.lo.s32", "IMAD");
    if (one_of(opcode, {"HADD2", "HMUL2", "HFMA2"}))
      return like("mad.lo.s32", instruction.has_modifier("MMA") ? "FP64" : "IMAD");
    if (opcode.ends_with("MMA")) return {"tensor", 16, 33};
    if (one_of(opcode, {"DADD", "DMUL", "DFMA", "DSETP"})) return like("fma.rn.f64", "FP64");
    if (one_of(opcode, {"MUFU", "FCHK"}))
      return opcode == "MUFU" ? like("ex2.approx.ftz.f32", "XU")
                              : Unit{"", issued_per_clock, like("popc.b32", "").latency};
    if (one_of(opcode, {"POPC", "FLO", "BREV"})) return like("popc.b32", "XU");
    if (one_of(opcode, {"F2I", "I2F", "F2F", "FRND"}))
      return like(contains(instruction.mnemonic(), "64") ? "cvt.rn.f64.s64" : "cvt.rzi.s32.f32", "XU");
    if (one_of(opcode, {"SHFL", "MATCH", "REDUX"})) return like("shfl.sync.bfly.b32", "LSU");
    return like("lop3.b32", "ALU");
  }

 private:
  Unit like(std::string_view form, const char* pipe) const {
    auto row = std::ranges::find(profile_.instructions, form, &InstructionCost::form);
    return row == profile_.instructions.end() ? Unit{} : Unit{pipe, row->results_per_clock, row->latency_cycles};
  }

  const Profile& profile_;
  double load_cycles_;
};

}  // namespace

std::pair<std::string, double> Work::busiest() const {
  if (pipes.empty()) return {"issue", 0};
  return *std::ranges::max_element(pipes, {}, &std::pair<const std::string, double>::second);
}

double Work::crowding() const {
  constexpr double pipe_softness = 8;
  double sum = 0;
  for (const auto& [pipe, cycles] : pipes) sum += std::pow(cycles / busiest().second, pipe_softness);
  return std::pow(sum, 1 / pipe_softness);
}

Work work_of(const std::vector<Executed>& executed, const Profile& profile, double load_cycles) {
  Units units(profile, load_cycles);
  Work work;
  double now = 0;
  std::array<double, 6> ready{};
  std::map<std::string, double> free_at;
  for (const auto& [instruction, times, jumps] : executed) {
    Unit unit = units.of(*instruction);
    // Reading 64-bit operands, or a change of direction, holds the scheduler for a second cycle.
    bool is_wide = unit.pipe == "IMAD" && (instruction->has_modifier("HI") || instruction->has_modifier("WIDE"));
    bool takes_two =
        is_wide || unit.pipe == "FP64" || one_of(instruction->opcode, {"BRA", "BSSY", "BSYNC", "CALL", "RET"});
    work.pipes["issue"] += times * (takes_two ? 64 : 32) / issued_per_clock;
    if (!unit.pipe.empty()) work.pipes[unit.pipe] += times * 32 / unit.per_clock;
    sass::Schedule schedule = instruction->word.schedule();
    double before = now;
    for (size_t board = 0; board < ready.size(); ++board)
      if ((schedule.wait_mask >> board & 1) != 0) now = std::max(now, ready.at(board));
    // A quarter of the SM serves one warp.
    double start = unit.pipe == "XU" ? std::max(now, free_at[unit.pipe]) : now;
    free_at[unit.pipe] = start + 4 * 32 / unit.per_clock;
    if (auto board = static_cast<size_t>(schedule.write_barrier); board < ready.size())
      ready.at(board) = std::max(ready.at(board), start + unit.latency);
    // The stall that ptxas writes for this one leaves out its second pass through the pipe.
    if (instruction->has_modifier("HI") && is_wide) now += 4;
    now += std::max(schedule.stall, 1) + (jumps ? jump_cycles : instruction->opcode == "BAR" ? barrier_cycles : 0);
    work.chain += times * (now - before);
  }
  return work;
}

namespace {

// A run of SASS without branches is taken to run as often as the PTX lines that it came from. Two things need more:
// ptxas unrolls loops again, and it expands some instructions with branches and calls of its own.

struct Run {
  size_t begin = 0;
  size_t end = 0;
  double times = 0;
  std::map<int, int> anchors;  // by line, the instructions that stand for one line of PTX each
};

bool ends_run(const sass::Instruction& instruction) {
  return one_of(instruction.opcode, {"BRA", "BRX", "CALL", "RET", "EXIT"});
}

std::vector<Run> runs_of(const sass::Listing& listing) {
  std::set<uint32_t> targets;
  for (const auto& instruction : listing)
    if (instruction.target && ends_run(instruction)) targets.insert(*instruction.target);
  std::vector<Run> runs;
  for (size_t index = 0; index < listing.size(); ++index) {
    if (index == 0 || ends_run(listing[index - 1]) || targets.contains(listing[index].offset)) runs.push_back({index});
    runs.back().end = index + 1;
  }
  return runs;
}

// The unrolled loop takes all the rounds, and the copies that finish off the last few take none.
void share_out_unrolled(std::vector<Run>& runs, const sass::Listing& listing) {
  for (Run& loop : runs) {
    if (listing[loop.end - 1].target != listing[loop.begin].offset || loop.anchors.empty() || loop.times == 0) continue;
    int copies = std::ranges::min_element(loop.anchors, {}, &std::pair<const int, int>::second)->second;
    if (copies == 1) continue;
    loop.times /= copies;
    for (Run& other : runs) {
      auto is_copied = [&](const auto& anchor) {
        return loop.anchors.contains(anchor.first) && anchor.second < loop.anchors.at(anchor.first);
      };
      if (!other.anchors.empty() && std::ranges::all_of(other.anchors, is_copied)) other.times = 0;
    }
  }
}

// A call that a branch can skip within one line of PTX is a slow path for odd values. What is called runs when called.
void follow_calls(std::vector<Run>& runs, const sass::Listing& listing, const std::vector<int>& lines) {
  std::map<size_t, double> called;
  for (size_t index = 1; index < runs.size(); ++index) {
    const sass::Instruction& last = listing[runs[index].end - 1];
    if (last.opcode != "CALL" || !last.target) continue;
    size_t before = runs[index].begin - 1;
    if (listing[before].opcode == "BRA" && !listing[before].guard.empty() &&
        lines[before] == lines[runs[index].end - 1]) {
      for (size_t skipped = index;
           skipped < runs.size() && listing[runs[skipped].begin].offset < listing[before].target; ++skipped)
        runs[skipped].times = 0;
    }
    called[*last.target / sass::instruction_bytes] += runs[index].times;
  }
  std::optional<double> inside;
  for (Run& run : runs) {
    if (called.contains(run.begin)) inside = called[run.begin];
    if (inside) run.times = run.anchors.empty() ? *inside : std::min(run.times, *inside);
  }
}

}  // namespace

void discount_saved_accesses(const load::Kernel& kernel, const semantics::Program& program, cpu::Counts& counts) {
  if (!kernel.module->job || !kernel.listing()) return;
  binary::LineTable table(kernel.module->cubin, binary::LineTable::Of::ptx);
  std::map<int, int> bytes_by_line;
  std::set<int> voting_lines;
  bool uses_local_memory = false;
  for (const auto& instruction : *kernel.listing()) {
    int line = table.find(kernel.function->section, instruction.offset).line;
    if (one_of(instruction.opcode, {"LDS", "STS"})) bytes_by_line[line] = instruction.access_bytes();
    if (one_of(instruction.opcode, {"VOTE", "VOTEU", "REDUX"})) voting_lines.insert(line);
    uses_local_memory |= one_of(instruction.opcode, {"LDL", "STL", "LD", "ST"});
  }
  for (size_t index = 0; index < counts.size(); ++index) {
    const semantics::Step& step = program.steps[index];
    cpu::StepCounts& own = counts[index];
    if (step.kind == semantics::Step::Kind::atomic && voting_lines.contains(step.origin->ptx_line))
      own.repeats = own.executions;
    if (own.space == semantics::Space::local && !uses_local_memory) own.passes = own.fewest_passes = 0;
    if (step.space == semantics::Space::shared && one_of(step.origin->opcode, {"ld", "st"}) &&
        std::cmp_not_equal(bytes_by_line[step.origin->ptx_line], step.alignment))
      own.passes = own.fewest_passes;
  }
}

std::vector<Executed> executed_sass(const load::Kernel& kernel, const semantics::Program& program,
                                    const cpu::Counts& counts) {
  if (!kernel.module->job || !kernel.listing()) return {};
  std::map<int, double> times_by_line;
  std::set<int> anchor_lines;
  for (size_t index = 0; index < counts.size(); ++index) {
    const semantics::Step& step = program.steps[index];
    if (!step.origin || (step.kind == semantics::Step::Kind::branch && step.origin->opcode != "bra")) continue;
    double& times = times_by_line[step.origin->ptx_line];
    times = std::max(times, static_cast<double>(counts[index].executions));
    if (step.effects().accesses_memory() || one_of(step.origin->opcode, {"fma", "add", "mul", "mad", "xor", "lop3"}))
      anchor_lines.insert(step.origin->ptx_line);
  }
  const sass::Listing& listing = *kernel.listing();
  binary::LineTable table(kernel.module->cubin, binary::LineTable::Of::ptx);
  std::vector<int> lines;
  for (const auto& instruction : listing)
    lines.push_back(table.find(kernel.function->section, instruction.offset).line);
  std::vector<Run> runs = runs_of(listing);
  for (Run& run : runs) {
    std::vector<double> times;
    for (size_t index = run.begin; index < run.end; ++index) {
      if (times_by_line.contains(lines[index])) times.push_back(times_by_line[lines[index]]);
      bool is_whole = one_of(listing[index].opcode,
                             {"LDG", "STG", "LDS", "STS", "FFMA", "FADD", "FMUL", "DFMA", "DADD", "DMUL", "LOP3"});
      if (is_whole && anchor_lines.contains(lines[index])) ++run.anchors[lines[index]];
    }
    run.times = times.empty() ? 0 : stats::median(times);
  }
  share_out_unrolled(runs, listing);
  follow_calls(runs, listing, lines);
  std::vector<Executed> executed;
  for (size_t number = 0; number < runs.size(); ++number) {
    const Run& run = runs[number];
    for (size_t index = run.begin; index < run.end && run.times > 0; ++index)
      executed.push_back({&listing[index], run.times});
    const sass::Instruction& last = listing[run.end - 1];
    if (run.times > 0 && ends_run(last) && last.opcode != "EXIT")
      executed.back().jumps = last.guard.empty() || number + 1 == runs.size() || runs[number + 1].times < run.times / 2;
  }
  return executed;
}

}  // namespace ptxlab::cost
