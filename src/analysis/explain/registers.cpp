// nvdisasm says which registers are live where, and the line table says which line made each value. A value is given a
// variable's name only if its line assigns exactly one variable, the value outlives that line, and the instruction that
// made it suits the variable's type. The debug build supplies names, lines and types, and nothing about registers.
#include <set>

#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::explain {
namespace {

using load::DebugVariable;

constexpr int stack_pointer = 1;

// The name before a line's only assignment: `sum` in `sum += x`, `s` in `for (...) s[j] = 0`.
std::string assigned_name(std::string line) {
  line = line.substr(0, line.find("//"));
  Strings names;
  int depth = 0;
  for (size_t at = 1; at + 1 < line.size(); ++at) {
    depth += line[at] == '(' ? 1 : line[at] == ')' ? -1 : 0;
    if (line[at] != '=' || depth > 0 || line[at + 1] == '=' || contains("=!<>", line.substr(at - 1, 1))) continue;
    size_t end = line.find_last_not_of(" \t+-*/|&^%", at - 1);
    while (end != std::string::npos && line[end] == ']') end = line.rfind('[', end) - 1;
    if (end >= line.size()) continue;
    size_t start = end + 1;
    while (start > 0 && is_word_character(line[start - 1])) --start;
    // `*p = x` assigns no variable.
    bool is_store = start > 0 && line[start - 1] == '*' && trim(line.substr(0, start - 1)).empty();
    names.push_back(is_store ? "" : line.substr(start, end + 1 - start) + (line[end + 1] == '[' ? "[]" : ""));
  }
  return names.size() == 1 ? names[0] : "";
}

bool suits(const DebugVariable& variable, const sass::Instruction& maker) {
  const std::string& opcode = maker.opcode;
  if (variable.type.fields.size() != 1) return opcode.starts_with("LD") || opcode.starts_with('F');
  const Field& field = variable.type.fields[0];
  bool makes_address = maker.has_modifier("WIDE") || maker.has_modifier("X") ||
                       (opcode == "LEA" && maker.operands.size() > 4) ||
                       (opcode == "IADD3" && maker.operands.size() > 4);
  bool makes_float = (contains("FDH", opcode.substr(0, 1)) && !one_of(opcode, {"F2I", "FLO"})) || opcode == "MUFU" ||
                     opcode.starts_with("I2F");
  bool makes_anything = (opcode.starts_with("LD") && !maker.constant()) ||
                        one_of(opcode, {"MOV", "SEL", "SHFL", "CS2R"}) || maker.has_modifier("MOV") ||
                        maker.has_modifier("MMA");
  if (makes_anything) return true;
  return is_float(field.type)
             ? makes_float
             : !makes_float && !opcode.starts_with("LD") && (size_of(field.type) == 8 || !makes_address);
}

class Namer {
 public:
  Namer(const load::Kernel& kernel, const sass::Liveness& liveness, const std::vector<SourceLine>& lines,
        SourceFiles& sources)
      : kernel_(kernel),
        listing_(*kernel.listing()),
        liveness_(liveness),
        lines_(lines),
        sources_(sources),
        parameters_(infer::parameters_of(kernel)) {}

  LiveValue value_in(int number, size_t position) {
    if (number == stack_pointer) return {"the stack pointer"};
    // At its own instruction, a register that is both read and written still holds the old value.
    size_t maker = liveness_[position].mark(number) == '^' ? position + 1 : position;
    while (maker > 0 && !liveness_[maker - 1].is_written(number)) --maker;
    if (maker-- == 0) return {};
    const sass::Instruction& instruction = listing_[maker];
    if (instruction.opcode == "CALL") return {"room for a call", lines_[maker]};
    auto parameter = parameter_read_by(*kernel_.function, instruction,
                                       int64_t{4} * (number % std::max(instruction.access_bytes() / 4, 1)));
    if (parameter && (one_of(instruction.opcode, {"LDC", "MOV"}) || instruction.has_modifier("MOV")))
      return {parameters_[*parameter].name, lines_[maker]};
    if (instruction.opcode == "S2R" && instruction.operands.size() == 2)
      for (auto [special, name] : {std::pair{"SR_TID.", "threadIdx."}, {"SR_CTAID.", "blockIdx."}})
        if (instruction.operands[1].starts_with(special))
          return {name + lower(instruction.operands[1].substr(std::strlen(special))), lines_[maker]};
    return {variable_made_by(maker, number), lines_[maker]};
  }

 private:
  bool outlives_its_line(size_t maker, int number) const {
    for (size_t next = maker + 1;
         next < lines_.size() && liveness_[next].mark(number) != ' ' && liveness_[next].mark(number) != '^'; ++next) {
      bool loops_back =
          listing_[next].target && *listing_[next].target <= listing_[maker].offset && listing_[next].opcode == "BRA";
      if (loops_back || (liveness_[next].is_read(number) && lines_[next] != lines_[maker])) return true;
      if (liveness_[next].is_written(number) && listing_[next].guard.empty()) return false;
    }
    return false;
  }

  std::string variable_made_by(size_t maker, int number) {
    if (!kernel_.debug() || !outlives_its_line(maker, number)) return {};
    std::string name = assigned_name(sources_.line(lines_[maker]));
    bool is_element = name.ends_with("[]");
    const DebugVariable* best = nullptr;
    // Of namesakes, the last one declared at or before the line; in the kernel, or in a function inlined into it.
    for (const auto& [symbol, function] : kernel_.module->debug->functions)
      for (const auto& variable : function.locals)
        if (variable.name + (is_element ? "[]" : "") == name && variable.line <= lines_[maker].line &&
            (!best || variable.line > best->line))
          best = &variable;
    return best && best->is_array == is_element && suits(*best, listing_[maker]) ? name : "";
  }

  const load::Kernel& kernel_;
  const sass::Listing& listing_;
  const sass::Liveness& liveness_;
  const std::vector<SourceLine>& lines_;
  SourceFiles& sources_;
  std::vector<Parameter> parameters_;
};

std::vector<LiveValue> values_at(Namer& namer, const sass::LiveRegisters& live, size_t position) {
  std::vector<LiveValue> values;
  for (int number = 0; number < std::ssize(live.marks); ++number) {
    if (live.mark(number) == ' ') continue;
    LiveValue value = namer.value_in(number, position);
    auto same = std::ranges::find_if(values, [&](const LiveValue& other) {
      return other.name == value.name && (!value.name.empty() || other.made_at == value.made_at);
    });
    (same == values.end() ? values.emplace_back(value) : *same).registers.push_back(number);
  }
  std::ranges::stable_sort(values, {}, &LiveValue::made_at);
  return values;
}

}  // namespace

RegisterUsage register_usage(const load::Kernel& kernel, const sass::Liveness& liveness, SourceFiles& sources) {
  RegisterUsage register_usage;
  if (kernel.debug()) register_usage.source_variables = static_cast<int>(kernel.debug()->locals.size());
  if (const ptx::Function* ptx = kernel.ptx()) {
    register_usage.virtual_registers = 0;
    for (const auto& variable : ptx->variables)
      if (variable.space == "reg")
        *register_usage.virtual_registers += static_cast<int>(std::max<int64_t>(variable.count, 1));
  }
  if (!kernel.listing() || kernel.listing()->empty() || liveness.size() < kernel.listing()->size())
    return register_usage;
  std::vector<SourceLine> lines;
  std::map<SourceLine, int> pressure;
  size_t peak = 0;
  for (const auto& instruction : *kernel.listing()) {
    size_t position = lines.size();
    int& highest = pressure[lines.emplace_back(kernel.module->source_of(kernel.function->section, instruction.offset))];
    highest = std::max(highest, liveness[position].count);
    if (liveness[position].count > liveness[peak].count) peak = position;
  }
  register_usage.peak_live = liveness[peak].count;
  register_usage.peak_at = lines[peak];
  for (const auto& [source, live] : pressure)
    if (source.line != 0) register_usage.pressure.push_back({source, live});
  Namer namer(kernel, liveness, lines, sources);
  register_usage.live_at_peak = values_at(namer, liveness[peak], peak);
  return register_usage;
}

namespace {

std::string at_line(const SourceLine& source) { return source.line == 0 ? "" : " at " + line_text(source); }

}  // namespace

Strings register_causes(const RegisterUsage& before, const RegisterUsage& after) {
  if (!before.peak_live || !after.peak_live) return {};
  if (before.peak_live == after.peak_live)
    return {sformat("both hold at most {} live registers; ptxas only laid them out differently", *before.peak_live)};
  // Unnamed values cannot be matched across two kernels, so only the fuller side's lines are given.
  bool grew = after.peak_live > before.peak_live;
  std::map<std::string, int64_t> extra;
  std::map<SourceLine, int64_t> unnamed_by_line;
  for (const auto* register_usage : {&before, &after}) {
    bool is_fuller = (register_usage == &after) == grew;
    for (const auto& value : register_usage->live_at_peak) {
      extra[value.name] += (is_fuller ? 1 : -1) * std::ssize(value.registers);
      if (is_fuller && value.name.empty() && value.made_at.line != 0)
        unnamed_by_line[value.made_at] += std::ssize(value.registers);
    }
  }
  std::multimap<int64_t, std::string, std::greater<>> largest_first;
  for (const auto& [name, count] : extra) {
    if (count <= 0) continue;
    auto busiest = std::ranges::max_element(unnamed_by_line, {}, [](const auto& line) { return line.second; });
    std::string unnamed =
        busiest == unnamed_by_line.end() ? "temporaries" : "temporaries, most from " + line_text(busiest->first);
    largest_first.emplace(count, sformat("{} ({})", name.empty() ? unnamed : name, count));
  }
  Strings holders;
  for (const auto& [count, text] : largest_first) holders.push_back(text);
  return {sformat("live registers peak at {}{}, then at {}{}; the {} {}", *before.peak_live, at_line(before.peak_at),
                  *after.peak_live, at_line(after.peak_at), grew ? "new ones hold" : "ones saved held",
                  listed(holders, 5))};
}

Strings stack_causes(const std::vector<StackPart>& before, const std::vector<StackPart>& after) {
  struct Change {
    std::array<int64_t, 2> bytes{};
    SourceLine source;
  };
  std::map<std::string, Change> changes;
  for (const auto* parts : {&after, &before}) {
    for (const auto& part : *parts) {
      Change& change = changes.try_emplace(part_name(part), Change{{}, part.source}).first->second;
      change.bytes.at(parts == &after ? 1 : 0) += part.bytes;
    }
  }
  Strings causes;
  for (const auto& [name, change] : changes)
    if (change.bytes[0] != change.bytes[1])
      causes.push_back(
          sformat("stack for {}{}: {} -> {} bytes", name, at_line(change.source), change.bytes[0], change.bytes[1]));
  return causes;
}

}  // namespace ptxlab::explain
