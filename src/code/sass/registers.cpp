#include "code/sass/registers.hpp"

#include <array>
#include <set>

namespace ptxlab::sass {
namespace {

constexpr std::array<std::string_view, 4> prefixes = {"R", "UR", "P", "UP"};

// Calls visit(register, start, end) for each register named in the text.
template <class Visit>
void each_register(std::string_view text, Visit visit) {
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && is_word_character(text[end]);) ++end;
    std::string_view word = text.substr(start, end - start);
    size_t digits = word.find_first_of("0123456789");
    if (digits == std::string_view::npos || (start > 0 && text[start - 1] == '.')) continue;
    const auto* prefix = std::ranges::find(prefixes, word.substr(0, digits));
    auto number =
        prefix != prefixes.end() && word.size() - digits <= 3 ? parse_integer(word.substr(digits)) : std::nullopt;
    if (number)
      visit(Register{static_cast<RegisterFile>(prefix - prefixes.begin()), static_cast<int>(*number)}, start, end);
  }
}

bool is_predicate(std::string_view operand) {
  if (operand.starts_with('U')) operand.remove_prefix(1);
  return operand.size() == 2 && operand[0] == 'P' && (is_digit(operand[1]) || operand[1] == 'T');
}

// Operations whose register operands are all 32 bits wide, unless a modifier names a 64-bit type.
bool is_scalar_operation(std::string_view opcode) {
  static const std::set<std::string_view> scalar = {
      "BMSK",   "BREV",  "F2F",  "F2FP",     "F2I",   "FADD",  "FCHK",  "FFMA",      "FLO",    "FMNMX",
      "FMUL",   "FRND",  "FSEL", "FSET",     "FSETP", "HADD2", "HFMA2", "HMNMX2",    "HMUL2",  "HSET2",
      "HSETP2", "I2F",   "I2FP", "I2I",      "IABS",  "IADD",  "IADD3", "IDP",       "IMAD",   "IMNMX",
      "ISETP",  "LEA",   "LOP3", "MOV",      "MUFU",  "PLOP3", "POPC",  "PRMT",      "R2UR",   "REDUX",
      "S2R",    "S2UR",  "SEL",  "SGXT",     "SHF",   "SHFL",  "VIADD", "VIADDMNMX", "VIMNMX", "VIMNMX3",
      "VOTE",   "VOTEU", "BAR",  "WARPSYNC", "P2R",   "R2P",   "BRA",   "NANOSLEEP", "MATCH",  "BMOV"};
  return scalar.contains(opcode) || (opcode.starts_with('U') && scalar.contains(opcode.substr(1)));
}

// `position` counts the operands that are not predicates.
int value_width(const Instruction& instruction, size_t position) {
  const std::string& opcode = instruction.opcode;
  int by_modifier = std::max(instruction.access_bytes() / 4, 1);
  if (opcode.ends_with("IMAD") && (instruction.has_modifier("WIDE") || instruction.has_modifier("HI")))
    return position == 3 || (position == 0 && instruction.has_modifier("WIDE")) ? 2 : 1;
  if (opcode.ends_with("SHF")) return 1;
  if (is_scalar_operation(opcode) ||
      one_of(opcode, {"LD", "ST", "LDG", "STG", "LDS", "STS", "LDL", "STL", "LDC", "ULDC", "LDCU"}))
    return by_modifier;
  if (one_of(opcode, {"DADD", "DMUL", "DFMA", "DSETP", "DMNMX", "CS2R", "RET", "CALL", "BRX", "BRXU", "LEPC"}))
    return 2;
  if (one_of(opcode, {"ATOM", "ATOMG", "ATOMS", "RED", "REDG"})) {
    bool may_be_vector =
        instruction.has_modifier("CAS") || instruction.has_modifier("CAST") || contains(instruction.mnemonic(), "x");
    return may_be_vector ? 4 : by_modifier;
  }
  return one_of(opcode, {"HMMA", "IMMA", "LDSM", "STSM"}) ? 4 : 0;
}

int address_width(const Instruction& instruction, std::string_view after) {
  if (one_of(instruction.opcode, {"LDS", "STS", "LDL", "STL", "ATOMS", "LDSM", "STSM"})) return 1;
  // Before sm_80 the listing does not mark a 64-bit address.
  return value_width(instruction, 0) == 0 && instruction.opcode != "LDGSTS" ? 0 : after.starts_with(".U32") ? 1 : 2;
}

// F2F names the result's type and then the source's. F2I and I2F name each only if it is not 32 bits wide.
int conversion_width(const Instruction& instruction, size_t position) {
  bool wants_float = (instruction.opcode == "I2F") == (position == 0);
  Strings types;
  for (const std::string& modifier : instruction.modifiers)
    if (glob_match("F??", modifier) && is_digit(modifier[1]) ? wants_float || instruction.opcode == "F2F"
        : modifier == "BF16"                                 ? instruction.opcode == "F2F"
                                                             : !wants_float && one_of(modifier, {"S64", "U64"}))
      types.push_back(modifier);
  size_t index = instruction.opcode == "F2F" && types.size() > 1 ? position : 0;
  return index < types.size() && types[index].ends_with("64") ? 2 : 1;
}

int matrix_width(const Instruction& instruction, size_t position) {
  bool is_wide =
      instruction.has_modifier("16816") || (instruction.has_modifier("1688") && instruction.has_modifier("TF32"));
  if ((!is_wide && !instruction.has_modifier("1688")) || instruction.has_modifier("SP")) return 0;
  if (position == 0 || position == 3) return instruction.has_modifier("F32") ? 4 : 2;
  return (is_wide ? 2 : 1) * (position == 1 ? 2 : 1);
}

int exact_value_width(const Instruction& instruction, size_t position) {
  const std::string& opcode = instruction.opcode;
  if (one_of(opcode, {"F2F", "F2I", "I2F"})) return conversion_width(instruction, position);
  if (opcode == "HMMA") return matrix_width(instruction, position);
  if (opcode == "LDSM") return instruction.has_modifier("4") ? 4 : instruction.has_modifier("2") ? 2 : 1;
  if (opcode == "CS2R" && instruction.has_modifier("32")) return 1;
  int most = value_width(instruction, position);
  bool is_only_a_bound = one_of(opcode, {"IMMA", "STSM", "MATCH"}) ||
                         ((opcode.starts_with("ATOM") || opcode.starts_with("RED")) && most > 2);
  return is_only_a_bound ? 0 : most;
}

int exact_address_width(const Instruction& instruction, std::string_view operand, std::string_view after) {
  bool is_shared_half = instruction.opcode == "LDGSTS" && operand == instruction.operands[0];
  if (contains(operand, "c[0x") || is_shared_half) return 1;
  return after.starts_with(".64") ? 2 : address_width(instruction, after);
}

}  // namespace

std::string Register::name() const {
  return std::string(prefixes.at(static_cast<size_t>(file))) + std::to_string(number);
}

size_t destination_count(const Instruction& instruction) {
  const Strings& operands = instruction.operands;
  const std::string& opcode = instruction.opcode;
  if (operands.empty() || contains(operands[0], "[") ||
      one_of(opcode, {"BRA", "BRX", "BRXU", "RET", "CALL", "EXIT", "BAR", "WARPSYNC", "NANOSLEEP", "BREAK", "BSYNC"}))
    return 0;
  if (opcode.starts_with("VOTE")) return operands.size() - 1;
  if (is_predicate(operands[0])) return opcode == "FCHK" ? 1 : std::min<size_t>(2, operands.size());
  size_t count = 1;
  while (count < 3 && count + 1 < operands.size() && is_predicate(operands[count])) ++count;
  return count;
}

std::vector<RegisterUse> registers_of(const Instruction& instruction) {
  std::vector<RegisterUse> uses;
  each_register(instruction.guard, [&](Register found, size_t, size_t) { uses.push_back({found}); });
  size_t destinations = destination_count(instruction);
  size_t position = 0;
  for (size_t index = 0; index < instruction.operands.size(); ++index) {
    std::string_view text = instruction.operands[index];
    each_register(text, [&](Register found, size_t start, size_t end) {
      RegisterUse use{found, 1, index < destinations};
      if (found.file == RegisterFile::general || found.file == RegisterFile::uniform) {
        bool in_address = text.find('[') < start;
        use.width = in_address ? address_width(instruction, text.substr(end)) : value_width(instruction, position);
        use.exact_width = in_address ? exact_address_width(instruction, text, text.substr(end))
                                     : exact_value_width(instruction, position);
        if (in_address && contains(text, "c[0x")) use.width = 1;
        if (text.substr(end).starts_with(".64")) use.width = std::max(use.width, 2);
        // A group of registers starts at a multiple of its size, so an odd register stands alone.
        while (use.width > 1 && found.number % use.width != 0) use.width /= 2;
      }
      uses.push_back(use);
    });
    if (!is_predicate(text)) ++position;
  }
  return uses;
}

std::string mask_registers(std::string_view text) {
  std::string masked;
  size_t copied = 0;
  each_register(text, [&](Register found, size_t start, size_t end) {
    masked += text.substr(copied, start - copied);
    masked += prefixes.at(static_cast<size_t>(found.file));
    copied = end;
  });
  return masked += text.substr(copied);
}

namespace {

constexpr size_t longest_look = 64;

bool may_touch(const Instruction& instruction, const std::string& name, bool only_writes) {
  return std::ranges::any_of(registers_of(instruction), [&](const RegisterUse& use) {
    if (use.width == 0) return true;
    for (int step = 0; step < use.width && (use.is_written || !only_writes); ++step)
      if (Register{use.first.file, use.first.number + step}.name() == name) return true;
    return false;
  });
}

bool transfers_control(const Instruction& instruction) {
  return instruction.target || one_of(instruction.opcode, {"CALL", "RET", "BRX", "BRXU", "JMP", "JMX", "BSYNC"});
}

// With a computed jump anywhere, any instruction may be a target.
bool may_be_entered_between(const Listing& listing, size_t after, size_t upto) {
  return std::ranges::any_of(listing, [&](const Instruction& instruction) {
    return instruction.opcode.starts_with("BRX") || instruction.opcode.starts_with("JMX") ||
           (instruction.target && *instruction.target > listing[after].offset &&
            *instruction.target <= listing[upto].offset);
  });
}

// The register is overwritten, or lost to a call, before anything else reads it.
bool dies_after(const Listing& listing, size_t position, const std::string& name) {
  if (listing[position].guard.empty() && may_touch(listing[position], name, true)) return true;
  for (size_t next = position + 1; next < std::min(listing.size(), position + longest_look); ++next) {
    const Instruction& instruction = listing[next];
    if (may_touch(instruction, name, false)) return false;
    // Arguments start at R4, and the callee need not preserve the registers below them.
    if (instruction.mnemonic().starts_with("CALL.ABS"))
      return instruction.guard.empty() && one_of(name, {"R0", "R2", "R3"});
    if (transfers_control(instruction) && instruction.opcode != "LEPC") return false;
  }
  return false;
}

}  // namespace

std::optional<IndexRange> index_range(const Listing& listing, size_t position, const std::string& index) {
  bool is_shared = false;
  size_t maker = position;
  for (bool found = false; !found;) {
    if (maker == 0 || position - maker > longest_look) return std::nullopt;
    const Instruction& earlier = listing[--maker];
    if (transfers_control(earlier) && earlier.opcode != "LEPC") return std::nullopt;
    found = may_touch(earlier, index, true);
    is_shared |= !found && may_touch(earlier, index, false);
  }
  const Instruction& setter = listing[maker];
  const Strings& operands = setter.operands;
  if (!setter.guard.empty() || operands.size() < 2 || operands[0] != index ||
      may_be_entered_between(listing, maker, position))
    return std::nullopt;
  std::string mnemonic = setter.mnemonic();
  if (mnemonic.starts_with('U')) mnemonic.erase(0, 1);
  auto immediate = [&](size_t operand) {
    auto value = operand < operands.size() ? parse_integer(operands[operand]) : std::nullopt;
    return value >= 0 && value < 1 << 16 ? value : std::nullopt;
  };
  if (auto value = immediate(1); value && mnemonic == "MOV" && operands.size() == 2)
    return IndexRange{*value, *value,
                      !is_shared && dies_after(listing, position, index) ? std::optional(maker) : std::nullopt};
  auto value = immediate(2);
  if (!value || operands.size() < 4 || !operands[3].ends_with("RZ")) return std::nullopt;
  if (mnemonic == "LOP3.LUT" && operands.size() > 4 && operands[4] == "0xc0") return IndexRange{0, *value};
  bool shifts = mnemonic == "SHF.L.U32" && *value < 16;
  auto source = shifts || mnemonic == "IMAD.SHL.U32" ? index_range(listing, maker, operands[1]) : std::nullopt;
  int64_t factor = shifts ? int64_t{1} << *value : *value;
  if (!source || source->highest * factor >= 1 << 16) return std::nullopt;
  return IndexRange{source->lowest * factor, source->highest * factor};
}

}  // namespace ptxlab::sass
