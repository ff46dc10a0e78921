#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "engine/symbolic/inputs.hpp"
#include "model/term/build.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::symbolic {
namespace {

using term::Op;
using term::Term;

struct Value {
  Term bits;
  Scalar type = Scalar::i32;
};

Term truth_of(const Value& value) {
  Term zero = value.bits.like(0);
  return ~(is_float(value.type) ? term::FloatOps{format_of(value.type)}.equal(value.bits, zero)
                                : equal(value.bits, zero));
}

Value from_truth(Term truth) { return {resize(truth, 32)}; }

Term converted(const Value& value, Scalar type) {
  if (!is_float(type)) return resize(value.bits, 8 * size_of(type), is_signed(value.type));
  if (is_float(value.type)) return term::FloatOps{format_of(value.type)}.convert(value.bits, format_of(type));
  return term::FloatOps{format_of(type)}.rounded(
      is_signed(value.type) ? Op::float_from_signed : Op::float_from_unsigned, value.bits);
}

// C's usual arithmetic conversions.
Scalar common_type(Scalar a, Scalar b) {
  if (is_float(a) || is_float(b)) return a == Scalar::f64 || b == Scalar::f64 ? Scalar::f64 : Scalar::f32;
  auto promoted = [](Scalar type) { return size_of(type) < 4 ? Scalar::i32 : type; };
  Scalar first = promoted(a);
  Scalar second = promoted(b);
  if (size_of(first) != size_of(second)) return size_of(first) > size_of(second) ? first : second;
  return is_signed(first) ? second : first;
}

Term comparison(std::string_view sign, Term a, Term b, Scalar type) {
  term::FloatOps floats{format_of(type)};
  Term is_equal = is_float(type) ? floats.equal(a, b) : equal(a, b);
  if (sign == "==" || sign == "!=") return sign == "==" ? is_equal : ~is_equal;
  if (sign[0] == '>') std::swap(a, b);
  Term is_less = is_float(type) ? floats.less(a, b) : less(a, b, is_signed(type));
  return sign.size() == 1 ? is_less : is_less | is_equal;
}

Value combined(std::string_view sign, const Value& left, const Value& right) {
  if (sign == "&&" || sign == "||")
    return from_truth(sign == "&&" ? truth_of(left) & truth_of(right) : truth_of(left) | truth_of(right));
  Scalar type = common_type(left.type, one_of(sign, {"<<", ">>"}) && !is_float(right.type) ? left.type : right.type);
  Term a = converted(left, type);
  Term b = converted(right, type);
  if (one_of(sign, {"==", "!=", "<", "<=", ">", ">="})) return from_truth(comparison(sign, a, b, type));
  if (is_float(type)) {
    term::FloatOps floats{format_of(type)};
    if (!one_of(sign, {"+", "-", "*", "/"})) throw Error("{} needs whole numbers", sign);
    return {floats.rounded(sign == "*"   ? Op::float_multiply
                           : sign == "/" ? Op::float_divide
                                         : Op::float_add,
                           a, sign == "-" ? floats.negate(b) : b),
            type};
  }
  bool has_sign = is_signed(type);
  std::map<std::string_view, Op> operations = {{"+", Op::add},
                                               {"-", Op::subtract},
                                               {"*", Op::multiply},
                                               {"/", has_sign ? Op::divide_signed : Op::divide},
                                               {"%", has_sign ? Op::remainder_signed : Op::remainder},
                                               {"<<", Op::shift_left},
                                               {">>", has_sign ? Op::shift_right_signed : Op::shift_right},
                                               {"&", Op::bit_and},
                                               {"|", Op::bit_or},
                                               {"^", Op::bit_xor}};
  return {make(operations.at(sign), a, b), type};
}

// Gives an expression C's meaning, as a term over the arguments that it names.
class Translator {
 public:
  Translator(Condition& condition, const InputSpace& space) : condition_(condition), space_(space) {}

  Value value_of(const Expression& expression) {
    switch (expression.kind) {
      case Expression::Kind::number: return number(lower(expression.text));
      case Expression::Kind::name:
      case Expression::Kind::element: return reference(expression);
      case Expression::Kind::call: return call(expression);
      case Expression::Kind::unary:
      case Expression::Kind::binary: break;
    }
    Value left = value_of(expression.operands[0]);
    if (expression.kind == Expression::Kind::binary)
      return combined(expression.text, left, value_of(expression.operands[1]));
    if (expression.text == "!") return from_truth(~truth_of(left));
    return combined(expression.text == "~" ? "^" : "*", left, {condition_.graph->constant(32, UINT32_MAX)});
  }

 private:
  Value number(std::string text) {
    bool is_hex = text.starts_with("0x");
    bool is_single = !is_hex && text.ends_with('f');
    bool is_unsigned = contains(text, "u");
    while (!text.empty() && (text.back() == 'u' || text.back() == 'l' || (is_single && text.back() == 'f')))
      text.pop_back();
    if (auto whole = is_single ? std::nullopt : parse_integer(text)) {
      bool is_octal = !is_hex && text.size() > 1 && text[0] == '0';
      if (const char* end = text.data() + text.size();
          is_octal && std::from_chars(text.data(), end, *whole, 8).ptr != end)
        throw Error("'{}' starts with 0, so it is octal, and its digits go up to 7", text);
      bool fits_unsigned = (is_unsigned || is_hex || is_octal) && std::in_range<uint32_t>(*whole);
      Scalar type = !is_unsigned && std::in_range<int32_t>(*whole) ? Scalar::i32
                    : fits_unsigned                                ? Scalar::u32
                    : is_unsigned                                  ? Scalar::u64
                                                                   : Scalar::i64;
      return {condition_.graph->constant(8 * size_of(type), static_cast<uint64_t>(*whole)), type};
    }
    auto real = parse_real(text);
    if (!real) throw Error("'{}' is not a number", text);
    Scalar type = is_single ? Scalar::f32 : Scalar::f64;
    return {condition_.graph->constant(8 * size_of(type), encode(type, *real)), type};
  }

  Value call(const Expression& expression) {
    const std::string& name = expression.text;
    if (!one_of(name, {"abs", "fabs", "fabsf", "isfinite", "isinf", "isnan"}))
      throw Error("there is no function {}; there are abs, isfinite, isinf and isnan", name);
    if (expression.operands.size() != 1) throw Error("{} takes one value", name);
    Value operand = value_of(expression.operands[0]);
    auto magnitude = [&](const Value& of) -> Value {
      if (is_float(of.type)) return {term::FloatOps{format_of(of.type)}.absolute(of.bits), of.type};
      Scalar type = common_type(of.type, of.type);
      Term bits = converted(of, type);
      return {is_signed(type) ? select(top_bit(bits), -bits, bits) : bits, type};
    };
    if (one_of(name, {"abs", "fabs", "fabsf"})) return magnitude(operand);
    if (name == "isnan") return combined("!=", operand, operand);

    return combined(name == "isinf" ? "==" : "<", magnitude(operand),
                    {condition_.graph->constant(32, infinity(Format::f32)), Scalar::f32});
  }

  Value reference(const Expression& expression) {
    const std::string& name = expression.text;
    auto argument = std::ranges::find(space_.arguments, name, &Argument::name);
    if (argument == space_.arguments.end()) {
      Strings names;
      for (const auto& known : space_.arguments) names.push_back(known.name);
      throw Error("there is no argument '{}'; there are {}", name, listed(names, 20));
    }
    Condition::Reference made{.argument = static_cast<size_t>(argument - space_.arguments.begin())};
    const std::string& path = expression.member;
    bool is_scalar = argument->kind == Argument::Kind::scalar;
    if (expression.kind == Expression::Kind::element) {
      if (is_scalar) throw Error("{} is a number, and has no elements", name);
      auto index = parse_integer(expression.index);
      made.is_each = expression.index == "i";
      if (!made.is_each && !(index >= 0 && index < 1 << 16))
        throw Error("the index of {} should be i, or a number below 65536", name);
      made.offset = static_cast<uint64_t>(index.value_or(0)) * argument->element.size;
    } else if (!is_scalar && argument->count != "1") {
      throw Error("{0} is a buffer; write {0}[i] for each of its elements", name);
    }
    const auto& fields = argument->element.fields;
    auto field = fields.size() == 1 && path.empty() ? fields.begin() : std::ranges::find(fields, path, &Field::path);
    if (field == fields.end() || field->count != 1)
      throw Error("{}[i]{} is not a number; name one of its fields", name, path);
    made.offset += field->offset;
    made.type = field->type;
    made.variable = condition_.graph->variable(sformat("{} {} {}", made.argument, made.is_each, made.offset),
                                               8 * size_of(made.type));
    if (std::ranges::count(condition_.references, made.variable, &Condition::Reference::variable) == 0)
      condition_.references.push_back(made);
    return {made.variable, made.type};
  }

  Condition& condition_;
  const InputSpace& space_;
};

}  // namespace

Condition parse_condition(const std::string& text, const InputSpace& space) {
  Condition condition{text, std::make_shared<term::Graph>(term::Graph::Form::literal)};
  try {
    condition.truth = truth_of(Translator(condition, space).value_of(parse_expression(text)));
  } catch (const Error& error) {
    throw Error("--assume {}: {}", text, error.what());
  }
  return condition;
}

}  // namespace ptxlab::symbolic
