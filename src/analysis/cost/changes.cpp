#include "analysis/cost/changes.hpp"

#include <span>

#include "base/error.hpp"

namespace ptxlab::cost {
namespace {

double total_of(const Tallies::ByLine& lines) {
  double total = 0;
  for (const auto& [line, count] : lines) total += count;
  return total;
}

// ", 97% of them at line 12", unless no line stands out.
std::string heaviest_line(const Tallies::ByLine& lines) {
  const auto& [line, count] = *std::ranges::max_element(lines, {}, &Tallies::ByLine::value_type::second);
  double share = count / total_of(lines);
  return line.line == 0 || share < 0.25 ? "" : sformat(", {:.0f}% of them at {}", 100 * share, line_text(line));
}

struct KindOfWork {
  Tallies::ByLine Tallies::* lines;
  const char* verb;
  const char* noun;
  double least_ratio;  // that is worth a mention
};

constexpr std::array<KindOfWork, 4> kinds_of_work = {{
    {&Tallies::sectors, "asks global memory for", "sectors", 1.25},
    {&Tallies::passes, "makes", "passes through shared memory", 1.25},
    {&Tallies::stack_accesses, "makes", "accesses to spills and the stack", 1.25},
    {&Tallies::instructions, "runs", "instructions", 1.1},
}};

}  // namespace

Tallies tallies_of(const std::string& name, const load::Kernel& kernel, const semantics::Program& program,
                   const cpu::Counts& counts, int64_t blocks) {
  Tallies tallies{name};
  auto scale = static_cast<double>(blocks);
  for (size_t index = 0; index < counts.size(); ++index) {
    const cpu::StepCounts& own = counts[index];
    if (own.space == semantics::Space::global)
      tallies.sectors[program.source_of(program.steps[index])] += scale * static_cast<double>(own.sectors);
    if (own.space == semantics::Space::shared)
      tallies.passes[program.source_of(program.steps[index])] += scale * static_cast<double>(own.passes);
  }
  const sass::Listing& own_code = *kernel.listing();
  for (const Executed& each : executed_sass(kernel, program, counts)) {
    // A callee in a section of its own is put down to no line.
    bool is_own =
        std::less_equal()(own_code.data(), each.instruction) && std::less_equal()(each.instruction, &own_code.back());
    SourceLine line =
        is_own ? kernel.module->source_of(kernel.function->section, each.instruction->offset) : SourceLine{};
    tallies.instructions[line] += scale * each.times;
    if (one_of(each.instruction->opcode, {"LDL", "STL"})) tallies.stack_accesses[line] += scale * each.times;
  }
  return tallies;
}

Strings changes_between(const std::array<Tallies, 2>& sides, std::optional<size_t> slower) {
  Strings changes;
  // With no line table, the machine code of that side was not counted.
  bool has_machine_code = !sides[0].instructions.empty() && !sides[1].instructions.empty();
  for (const auto& [lines, verb, noun, least_ratio] : std::span(kinds_of_work).first(has_machine_code ? 4 : 2)) {
    size_t heavier = total_of(sides[1].*lines) > total_of(sides[0].*lines) ? 1 : 0;
    const Tallies& more = sides.at(heavier);
    const Tallies& less = sides.at(1 - heavier);
    double most = total_of(more.*lines);
    double fewest = total_of(less.*lines);
    if (most <= least_ratio * fewest || slower.value_or(heavier) != heavier) continue;
    changes.push_back(
        (fewest == 0 ? sformat("only {} {} {}", more.name, verb, noun)
                     : sformat("{} {} {:.3g}x as many {} as {}", more.name, verb, most / fewest, noun, less.name)) +
        heaviest_line(more.*lines));
  }
  return changes;
}

}  // namespace ptxlab::cost
