// Calls of the math library, as what they mean.
#include "model/semantics/emitter.hpp"
#include "model/term/library.hpp"

namespace ptxlab::semantics {
namespace {

// "exp" for exp, expf, __expf, __nv_expf and __nv_fast_expf.
std::string_view family_of(std::string_view name, Format format) {
  for (std::string_view prefix : {"__nv_fast_", "__nv_", "__"})
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  if (format == Format::f32 && name.ends_with('f')) name.remove_suffix(1);
  return name;
}

// 0 if the library has no such function.
size_t parameter_count(std::string_view family) {
  if (one_of(family, {"sincos", "sincospi"})) return 3;
  uint64_t function = term::library_approximation(family == "powi" ? "pow" : family);
  return function == 0 ? 0 : term::meaning_of({.op = term::Op::approximate, .value = function})->unary ? 1 : 2;
}

}  // namespace

bool has_lost_a_parameter(const ptx::Function& function) {
  return function.parameters.size() < std::max(parameter_count(family_of(function.name, Format::f32)),
                                               parameter_count(family_of(function.name, Format::f64)));
}

bool lower_library_call(Emitter& emitter, const ptx::Function& callee, const std::vector<ptx::Operand>& results,
                        const std::vector<ptx::Operand>& arguments) {
  if (callee.parameters.empty() || has_lost_a_parameter(callee) || callee.parameters[0].space != "param") return false;
  int64_t bytes = callee.parameters[0].size();
  if (bytes != 4 && bytes != 8) return false;
  Format format = bytes == 4 ? Format::f32 : Format::f64;
  auto place = [&](const ptx::Operand& name) {
    return emitter.address({.kind = ptx::Operand::Kind::address, .parts = {name}});
  };
  auto argument = [&](size_t index, int bits) {
    return emitter.effect({.kind = Step::Kind::load, .bytes = static_cast<uint8_t>(bits / 8)},
                          {place(required(arguments, index))}, bits);
  };
  auto give = [&](Term address, Term value) {
    emitter.effect({.kind = Step::Kind::store, .bytes = static_cast<uint8_t>(bytes)}, {address, value});
  };
  std::string_view family = family_of(callee.name, format);
  if (one_of(family, {"sincos", "sincospi"})) {
    std::string suffix(family.substr(std::string_view("sincos").size()));
    Term angle = argument(0, bits_of(format));
    for (auto [index, name] : {std::pair{1, "sin"}, {2, "cos"}})
      give(argument(index, 64), approximate(term::library_approximation(name + suffix), format, angle));
    return true;
  }
  // This one's second parameter is an integer.
  bool is_whole_power = family == "powi";
  uint64_t function = term::library_approximation(is_whole_power ? "pow" : family);
  if (function == 0 || results.size() != 1) return false;
  Term first = argument(0, bits_of(format));
  Term second = is_whole_power         ? term::FloatOps{format}.rounded(term::Op::float_from_signed, argument(1, 32))
                : arguments.size() > 1 ? argument(1, bits_of(format))
                                       : first;
  // __powf, which --use_fast_math also makes of powf, takes a logarithm, and so is a NaN for every negative base.
  bool is_fast_power = family == "pow" && std::ranges::count(callee.body, "lg2", &ptx::Instruction::opcode) > 0;
  auto of = [&](const char* name, Term operand) {
    return approximate(term::library_approximation(name), format, operand);
  };
  give(place(results[0]), is_fast_power ? of("exp2", term::FloatOps{format}.multiply(second, of("log2", first)))
                                        : approximate(function, format, first, second));
  return true;
}

}  // namespace ptxlab::semantics
