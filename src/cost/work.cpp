// ptxas writes into each instruction how long to stall after it, and which of six scoreboards to wait for. That gives
// the time of a warp alone, once the profile says how long the slow instructions hold their scoreboard.
#include "cost/work.hpp"

#include <cmath>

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
  constexpr double softness = 8;
  double sum = 0;
  for (const auto& [pipe, cycles] : pipes) sum += std::pow(cycles / busiest().second, softness);
  return std::pow(sum, 1 / softness);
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

}  // namespace ptxlab::cost
