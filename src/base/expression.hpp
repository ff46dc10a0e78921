#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ptxlab {

// An expression in C's syntax, as options take them. What it means is up to whoever reads the tree: evaluate() below
// for sizes and values, and symbolic::parse_condition() for --assume.
struct Expression {
  enum class Kind { number, name, element, call, unary, binary };

  Kind kind = Kind::number;
  std::string text;  // the number as written, the name, or the operator
  std::vector<Expression> operands;
  // Of an element, as in `points[i].x`.
  std::string index;
  std::string member;
};

// An error names the column, but not the text.
Expression parse_expression(std::string_view text);

using Variables = std::map<std::string, long double, std::less<>>;

// + - * / % << >>, brackets, ceil, floor, sqrt, min and max, over variables and numbers such as 0x10, 1.5f and 4K.
// As in C, dividing whole numbers drops the remainder, except inside ceil().
long double evaluate(std::string_view expression, const Variables& variables);

// The same, with comparisons, &&, || and ! outside the arithmetic.
bool evaluate_condition(std::string_view condition, const Variables& variables);

bool mentions(std::string_view expression, std::string_view variable);

}  // namespace ptxlab
