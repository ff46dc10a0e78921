#pragma once

#include <functional>
#include <map>
#include <optional>

#include <set>
#include "base/location.hpp"
#include "base/text.hpp"

namespace ptxlab::ptx {

struct Operand {
  enum class Kind {
    name,        // a register, variable, label or function
    integer,     // in `value`
    real,        // `text` holds the literal as written
    address,     // [parts...+value]
    vector,      // {parts...}
    list,        // (parts...)
    expression,  // the operator in `text`, over one to three parts; `p|q` is one too
    call,        // text(parts...), in an initialiser
  };

  Kind kind = Kind::name;
  std::string text;
  int64_t value = 0;
  std::vector<Operand> parts;

  template <class Visit>
  void each_name(const Visit& visit) const {
    if (kind == Kind::name) visit(text);
    for (const auto& part : parts) part.each_name(visit);
  }
};

// An instruction, or a directive among instructions, whose opcode then starts with a dot.
struct Instruction {
  Strings labels;  // that stand before it
  std::string guard;
  bool guard_negated = false;
  std::string opcode;
  Strings modifiers;  // without dots
  std::vector<Operand> operands;
  int ptx_line = 0;
  int source_file = 0;
  int source_line = 0;

  bool has_modifier(std::string_view modifier) const { return has(modifiers, modifier); }
  bool is_directive() const { return opcode.starts_with('.'); }
  // Whether operand 0 is a destination register.
  bool writes_first_operand() const;
};

struct Variable {
  std::string space;  // reg, param, local, shared, const, global, ...
  std::string type;
  std::string name;    // a name declared in a nested block ends in #N, which makes it unique in its function
  Strings qualifiers;  // all else that the declaration says: "align 4", "v2", "ptr", "extern"
  std::vector<int64_t> dimensions;  // 0 for []
  int64_t count = 0;                // %r<10> declares ten registers
  std::optional<Operand> initialiser;
  size_t position = 0;  // among the module's variables

  int64_t size() const;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  bool has_body = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  Strings directives;  // ".maxntid 256, 1, 1"
  std::vector<Variable> variables;
  std::vector<Instruction> body;

  // The declaration of a parameter, variable or register; null for any other name.
  const Variable* find(std::string_view wanted) const;
  std::map<std::string, size_t, std::less<>> variable_index;
};

struct Module {
  std::string version;
  Strings target;
  std::map<std::string, Variable, std::less<>> variables;
  std::vector<Function> functions;
  std::map<std::string, size_t, std::less<>> function_index;
  std::set<std::string> visible_symbols;  // that the linker may bind other modules to
  std::map<int, std::string> files;
  std::map<std::string, std::string> sections;  // debug data, with the addresses of code left at 0

  const Function* find_function(std::string_view name) const;
  const Variable* find_variable(std::string_view name) const;
  SourceLine source_of(const Instruction& instruction) const;
};

// 32 for "s32" and "f16x2"; 1 for "pred"; 0 for a word that is not a type.
int type_bits(std::string_view type);
// The number of bytes that a load, store or atomic moves.
int access_bytes(const Instruction& instruction);

// Checks the syntax only: an unknown opcode or modifier parses like any other. `name` locates errors.
Module parse(std::string_view text, const std::string& name);

// Gives the text to print for a name.
using Renamer = std::function<std::string(const std::string&)>;

// The name as the source spells it.
std::string original_name(const std::string& name);

std::string print(const Operand& operand, const Renamer& rename = original_name);
// Without its labels.
std::string print(const Instruction& instruction, const Renamer& rename = original_name);
// Without its initialiser.
std::string print_declaration(const Variable& variable, const std::string& name);

}  // namespace ptxlab::ptx
