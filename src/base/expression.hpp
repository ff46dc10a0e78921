#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ptxlab {

using Variables = std::map<std::string, long double, std::less<>>;

// + - * / % << >>, brackets, ceil, floor, sqrt, min and max, over variables and numbers such as 0x10, 1.5f and 4K.
// As in C, dividing whole numbers drops the remainder, except inside ceil().
long double evaluate(std::string_view expression, const Variables& variables);

bool mentions(std::string_view expression, std::string_view variable);

}  // namespace ptxlab
