#include "diff/code.hpp"

#include "diff/renaming.hpp"
#include "sass/registers.hpp"
#include "support/format.hpp"

namespace ptxlab::diff {
namespace {

constexpr size_t context_lines = 2;

Line line_of(const sass::Instruction& original, const std::string* reference, size_t first_line) {
  sass::Instruction instruction = original;
  std::string note = reference ? "  // " + *reference : "";
  Line line{instruction.text() + note};
  if (auto constant = instruction.constant(); constant && reference)
    instruction.operands[constant->operand] = "c " + constant->index;
  if (instruction.target) {
    line.target = first_line + *instruction.target / sass::instruction_bytes;
    instruction.operands.pop_back();
  }
  line.shape = sass::mask_registers(instruction.text()) + note;
  for (const auto& use : registers_of(original))
    for (int step = 0; step < std::max(use.width, 1); ++step)
      (use.is_written ? line.writes : line.reads)
          .push_back(sass::Register{use.first.file, use.first.number + step}.name());
  return line;
}

template <class Value, class Describe>
void note_differences(const std::map<std::string, Value>& before, const std::map<std::string, Value>& after,
                      Describe describe) {
  for (const auto& [name, value] : before)
    if (auto other = after.find(name); other == after.end() || other->second != value)
      describe(name, &value, other == after.end() ? nullptr : &other->second);
  for (const auto& [name, value] : after)
    if (!before.contains(name)) describe(name, nullptr, &value);
}

Strings changes_between(const Identity& before, const Identity& after) {
  Strings changes;
  note_differences(before.attributes, after.attributes,
                   [&](const std::string& name, const std::string* from, const std::string* to) {
                     if (!contains(name, " of callee") || (from && to))
                       changes.push_back(sformat("{} {} -> {}", name, from ? *from : "none", to ? *to : "none"));
                   });
  if (before.is_precise && after.is_precise) {
    note_differences(before.data, after.data, [&](const std::string& label, const Digest* from, const Digest* to) {
      std::string name = binary::KernelName(label).demangled;
      changes.push_back(from && to ? "other contents in " + name
                        : from     ? "no longer uses " + name
                                   : "now uses " + name);
    });
  }
  if (before.bodies.size() != after.bodies.size())
    changes.push_back(sformat("separate callees {} -> {}", before.bodies.size() - 1, after.bodies.size() - 1));
  else if (!std::equal(before.bodies.begin() + 1, before.bodies.end(), after.bodies.begin() + 1,
                       [](const auto& a, const auto& b) { return a.words == b.words; }))
    changes.emplace_back("a callee's code changed");
  return changes;
}

std::map<std::string, int64_t> opcode_changes(const sass::Listing& before, const sass::Listing& after) {
  std::map<std::string, int64_t> counts;
  for (const auto& instruction : before) --counts[instruction.opcode];
  for (const auto& instruction : after) ++counts[instruction.opcode];
  std::erase_if(counts, [](const auto& count) { return count.second == 0; });
  return counts;
}

CodeVerdict verdict_of(const IdentifiedKernel& before, const IdentifiedKernel& after) {
  if (before.identity.digest() == after.identity.digest()) return CodeVerdict::identical;
  if (before.identity.digest_without_schedule() == after.identity.digest_without_schedule())
    return CodeVerdict::rescheduled;
  bool is_renamed = before.kernel.listing() && after.kernel.listing() && before.identity.bodies.size() == 1 &&
                    before.identity.surroundings() == after.identity.surroundings() &&
                    is_renaming(*before.kernel.listing(), before.identity.bodies[0].words, *after.kernel.listing(),
                                after.identity.bodies[0].words, before.kernel.arch().number);
  return is_renamed ? CodeVerdict::renamed : CodeVerdict::different;
}

}  // namespace

PtxComparison compare_ptx(const PtxForm& before, const PtxForm& after) {
  if (before.digest == after.digest) return {PtxVerdict::same};
  return {PtxVerdict::different, "", with_context(align(before.lines, after.lines), context_lines)};
}

PtxComparison compare_ptx(const load::Kernel& before, const load::Kernel& after) {
  if (!before.ptx() || !after.ptx())
    return {PtxVerdict::unknown, "a built file comes without the PTX that it was made from"};
  return compare_ptx(ptx_form(*before.module->ptx, *before.ptx()), ptx_form(*after.module->ptx, *after.ptx()));
}

std::vector<Line> sass_lines(const IdentifiedKernel& code, bool with_schedule) {
  load::Module& module = *code.kernel.module;
  std::vector<Line> lines;
  for (const auto& body : code.identity.bodies) {
    if (!lines.empty())
      lines.push_back({binary::KernelName(module.cubin.functions().at(body.section).name).demangled + ":", "callee"});
    const sass::Listing* listing = module.listing(body.section);
    size_t first_line = lines.size();
    for (size_t position = 0; listing && position < listing->size(); ++position) {
      const sass::Instruction& instruction = (*listing)[position];
      auto reference = body.references.find(position);
      Line& line = lines.emplace_back(
          line_of(instruction, reference == body.references.end() ? nullptr : &reference->second, first_line));
      line.source = module.source_of(body.section, instruction.offset);
      if (with_schedule) line.text += "  {" + instruction.word.schedule().text() + "}";
    }
  }
  return lines;
}

CodeComparison compare_code(const IdentifiedKernel& before, const IdentifiedKernel& after, bool wants_rows) {
  CodeComparison result{verdict_of(before, after)};
  if (result.verdict == CodeVerdict::identical) return result;
  result.changes = changes_between(before.identity, after.identity);
  for (const auto* side : {&before.kernel, &after.kernel})
    if (auto decoded = side->module->decoded.find(side->function->section);
        decoded != side->module->decoded.end() && !side->listing())
      add_once(result.changes, "not decoded: " + decoded->second.problem);
  if (!before.kernel.listing() || !after.kernel.listing()) return result;
  result.opcodes = opcode_changes(*before.kernel.listing(), *after.kernel.listing());
  for (bool with_schedule : {false, true})
    if (wants_rows && result.rows.empty())
      result.rows =
          with_context(align(sass_lines(before, with_schedule), sass_lines(after, with_schedule)), context_lines);
  if (wants_rows && result.rows.empty() && result.changes.empty())
    result.changes.emplace_back("bits that the listing does not show");
  return result;
}

}  // namespace ptxlab::diff
