// nvdisasm says which registers are live where, and the line table says which line made each value. A value is given a
// variable's name only if its line assigns exactly one variable, the value outlives that line, and the instruction that
// made it suits the variable's type. The debug build supplies names, lines and types, and nothing about registers.
//
// ptxas gives the zeroing of an accumulator any line nearby. So that is named by what next reads it: the addend of a
// multiply-add in `sum += a * b` can only be `sum`.
#include <set>

#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "code/sass/registers.hpp"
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
    for (int open = 0; end < line.size() && (open > 0 || line[end] == ']'); --end)
      open += line[end] == ']' ? 1 : line[end] == '[' ? -1 : 0;
    if (end >= line.size()) continue;
    size_t start = end + 1;
    while (start > 0 && is_word_character(line[start - 1])) --start;
    // `*p = x` assigns no variable.
    bool is_store = start > 0 && line[start - 1] == '*' && trim(line.substr(0, start - 1)).empty();
    names.push_back(is_store ? "" : line.substr(start, end + 1 - start) + (line[end + 1] == '[' ? "[]" : ""));
  }
  return names.size() == 1 ? names[0] : "";
}

// What stands after the last `=`, less all that is in brackets.
std::string outline_of_value(const std::string& statement) {
  std::string outline;
  int depth = 0;
  for (char c : statement.substr(statement.rfind('=') + 1)) {
    depth += c == '(' || c == '[' ? 1 : 0;
    if (depth == 0) outline += c;
    depth -= c == ')' || c == ']' ? 1 : 0;
  }
  return outline;
}

bool adds_a_product(const std::string& statement) {
  std::string value = outline_of_value(statement);
  return contains(statement, "=") && statement.rfind("+=") + 1 == statement.rfind('=') && contains(value, "*") &&
         replace_all(value, "->", "").find_first_of("+-?") == std::string::npos;
}

bool assigns_a_literal(const std::string& statement) {
  std::string_view value = std::string_view(statement).substr(statement.rfind('=') + 1);
  size_t start = value.find_first_not_of(" \t{-.");
  return start != std::string::npos &&
         (is_digit(value[start]) || value[start] == '}' || value.substr(start).starts_with("INFINITY")) &&
         value.find_first_of("*/+%(<>", start) == std::string::npos;
}

bool makes_a_constant(const sass::Instruction& maker) {
  return (one_of(maker.opcode, {"MOV", "CS2R"}) || maker.has_modifier("MOV") || maker.opcode == "HFMA2") &&
         !maker.constant() &&
         std::ranges::all_of(registers_of(maker),
                             [](const sass::RegisterUse& use) {
                               return use.is_written || use.first.file == sass::RegisterFile::predicate;
                             }) &&
         !contains(maker.text(), "SR_");
}

bool is_addend(const sass::Instruction& reader, int number) {
  if (!one_of(reader.opcode, {"FFMA", "DFMA", "HFMA2"}) || reader.operands.size() != 4) return false;
  const sass::RegisterUse last = registers_of(reader).back();
  return reader.operands[3].starts_with(last.first.name()) && number >= last.first.number &&
         number < last.first.number + last.width && !one_of(reader.operands[1], {"RZ", "-RZ"});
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
    if (auto reader = next_reader(position + (maker == position ? 1 : 0), number);
        reader && is_addend(listing_[*reader], number))
      if (std::string statement = statement_at(lines_[*reader]); adds_a_product(statement))
        return {assigned_name(statement), lines_[*reader]};
    if (makes_a_constant(instruction) && !assigns_a_literal(sources_.line(lines_[maker]))) return {};
    return {variable_made_by(maker, number), lines_[maker]};
  }

 private:
  // On to the end of the loop, and then from its start.
  std::optional<size_t> next_reader(size_t position, int number) const {
    bool has_gone_round = false;
    for (size_t next = position; next < listing_.size() && liveness_[next].mark(number) != ' '; ++next) {
      if (liveness_[next].is_read(number)) return next;
      const sass::Instruction& instruction = listing_[next];
      if (liveness_[next].is_written(number) && instruction.guard.empty()) break;
      size_t target = instruction.target.value_or(UINT32_MAX) / sass::instruction_bytes;
      if (instruction.opcode == "BRA" && target > 0 && target <= position && !std::exchange(has_gone_round, true))
        next = target - 1;
    }
    return std::nullopt;
  }

  // With the lines that continue it, before and after.
  std::string statement_at(const SourceLine& place) {
    auto text = [&](int line) {
      std::string whole = sources_.line({place.file, line});
      return std::string(trim(whole.substr(0, whole.find("//"))));
    };
    constexpr int most_lines = 4;
    std::string statement = text(place.line);
    for (int line = place.line - 1; line > place.line - most_lines; --line) {
      if (text(line).empty() || text(line).starts_with('#') ||
          contains(";{}", text(line).substr(text(line).size() - 1)))
        break;
      statement.insert(0, text(line) + " ");
    }
    for (int line = place.line + 1;
         line < place.line + most_lines && !statement.ends_with(';') && !statement.ends_with('}'); ++line)
      statement += " " + text(line);
    return statement;
  }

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
