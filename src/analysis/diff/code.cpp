#include "analysis/diff/code.hpp"

#include <array>
#include <map>

#include "base/error.hpp"
#include "code/sass/instruction.hpp"
#include "code/sass/registers.hpp"

namespace ptxlab::diff {
namespace {

using sass::Register;
using sass::RegisterFile;
using sass::RegisterUse;

class Renaming {
 public:
  bool add(Register from, Register to) {
    return from.file == to.file && forward_.try_emplace(from, to).first->second == to &&
           backward_.try_emplace(to, from).first->second == from;
  }

  // Registers from this one up are used in ways that the listing does not show, so they must keep their names.
  void pin(Register first) {
    int& lowest = pinned_.try_emplace(first.file, first.number).first->second;
    lowest = std::min(lowest, first.number);
  }

  bool respects_pins() const {
    return std::ranges::all_of(forward_, [&](const auto& pair) {
      auto pinned = pinned_.find(pair.first.file);
      return pair.first == pair.second || pinned == pinned_.end() ||
             std::max(pair.first.number, pair.second.number) < pinned->second;
    });
  }

 private:
  std::map<Register, Register> forward_;
  std::map<Register, Register> backward_;
  std::map<RegisterFile, int> pinned_;
};

bool is_predicate(Register value) {
  return value.file == RegisterFile::predicate || value.file == RegisterFile::uniform_predicate;
}

// Every bit that differs must lie in a register field, and that field must hold a register that the text shows renamed.
bool only_register_bits_differ(sass::Word before, sass::Word after, const std::vector<RegisterUse>& from,
                               const std::vector<RegisterUse>& to) {
  constexpr std::array value_fields = {16, 24, 32, 64};
  constexpr std::array predicate_fields = {12, 24, 68, 77, 81, 84, 87};
  for (size_t index = 0; index < from.size(); ++index) {
    auto old_number = static_cast<uint32_t>(from[index].first.number);
    auto new_number = static_cast<uint32_t>(to[index].first.number);
    auto clear_if_it_holds = [&](int start, int bits) {
      if (before.field(start, bits) != old_number || after.field(start, bits) != new_number) return false;
      before.clear(start, bits);
      after.clear(start, bits);
      return true;
    };
    if (old_number == new_number) continue;
    int value_bits = from[index].first.file == RegisterFile::uniform && std::max(old_number, new_number) < 64 ? 6 : 8;
    bool found =
        is_predicate(from[index].first)
            ? std::ranges::any_of(predicate_fields, [&](int start) { return clear_if_it_holds(start, 3); })
            : std::ranges::any_of(value_fields, [&](int start) { return clear_if_it_holds(start, value_bits); });
    if (!found) return false;
  }
  return before == after;
}

void pin_hidden_registers(const sass::Instruction& instruction, int arch_number, Renaming& renaming) {
  // A call to another section passes values in fixed registers.
  if (instruction.opcode == "CALL" && !instruction.has_modifier("REL"))
    for (auto file :
         {RegisterFile::general, RegisterFile::uniform, RegisterFile::predicate, RegisterFile::uniform_predicate})
      renaming.pin({file, 0});
  if (has(instruction.operands, "PR")) renaming.pin({RegisterFile::predicate, 0});
  if (has(instruction.operands, "UPR")) renaming.pin({RegisterFile::uniform_predicate, 0});
  // On sm_8x the listing hides the uniform register that describes each global access.

  if (arch_number / 10 == 8 && instruction.has_modifier("E")) renaming.pin({RegisterFile::uniform, 0});
}

std::string shape_of(sass::Instruction instruction) {
  // The bits, and the references beside them, settle whether two bank operands agree.
  if (auto constant = instruction.constant()) instruction.operands[constant->operand] = constant->index;
  return sass::mask_registers(instruction.text());
}

// Whether `after` is `before` with its registers renamed, one to one and the same way throughout. The words are the
// instructions' bits with bank offsets cleared. A true answer is sound; some renamings go unrecognised.
bool is_renaming(const sass::Listing& before, const std::vector<sass::Word>& before_words, const sass::Listing& after,
                 const std::vector<sass::Word>& after_words, int arch_number) {
  if (before.size() != after.size()) return false;
  Renaming renaming;
  for (size_t position = 0; position < before.size(); ++position) {
    auto from = registers_of(before[position]);
    auto to = registers_of(after[position]);
    if (from.size() != to.size() || shape_of(before[position]) != shape_of(after[position])) return false;
    if (!only_register_bits_differ(before_words[position], after_words[position], from, to)) return false;
    pin_hidden_registers(before[position], arch_number, renaming);
    for (size_t index = 0; index < from.size(); ++index) {
      Register old_first = from[index].first;
      Register new_first = to[index].first;
      if (from[index].width == 0) renaming.pin(std::min(old_first, new_first));
      for (int step = 0; step < std::max({from[index].width, to[index].width, 1}); ++step)
        if (!renaming.add({old_first.file, old_first.number + step}, {new_first.file, new_first.number + step}))
          return false;
    }
  }
  return renaming.respects_pins();
}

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
    return {PtxVerdict::unknown, "a built file has no PTX that its machine code is known to be made from"};
  return compare_ptx(ptx_form(*before.module->ptx, *before.ptx()), ptx_form(*after.module->ptx, *after.ptx()));
}

void add_linked_change(CodeComparison& code, const Strings& externs) {
  code.verdict = CodeVerdict::different;
  Strings names;
  for (const auto& symbol : externs)
    if (!symbol.starts_with(".nv.")) names.push_back(binary::KernelName(symbol).name);
  add_once(code.changes, "what it uses from other objects changed (" + listed(names, 4) + ")");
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
