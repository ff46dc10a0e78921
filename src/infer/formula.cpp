#include "infer/formula.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "support/format.hpp"
#include "support/text.hpp"

namespace ptxlab::infer {
namespace {

std::string term(int64_t numerator, int64_t denominator, int degree) {
  Strings factors(degree, "n");
  if (numerator != 1 || degree == 0) factors.insert(factors.begin(), std::to_string(numerator));
  return join(factors, "*") + (denominator == 1 ? "" : sformat("/{}", denominator));
}

std::string rounded_up(const std::string& text) { return contains(text, "/") ? "ceil(" + text + ")" : text; }

Formula upper_bound(int64_t step, const std::vector<int64_t>& values) {
  double growth = static_cast<double>(values.back()) / static_cast<double>(std::max<int64_t>(values[0], 1));
  int degree =
      std::clamp(static_cast<int>(std::lround(std::log(std::max(growth, 1.0)) / std::log(formula_samples))), 0, 4);
  double ratio = 1e-12;
  for (size_t k = 0; k < values.size(); ++k)
    ratio = std::max(ratio, static_cast<double>(values[k]) / std::pow(step * static_cast<int64_t>(k + 1), degree));
  return {rounded_up(ratio > 0.5 ? term(std::llround(std::ceil(ratio)), 1, degree)
                                 : term(1, std::llround(std::floor(1 / ratio)), degree)),
          degree, false};
}

}  // namespace

Formula fit_formula(int64_t step, const std::vector<int64_t>& values) {
  // Newton's forward differences, then the coefficients in k = n / step, times 6 to keep them whole.
  std::vector<int64_t> d = values;
  for (size_t order = 1; order < d.size(); ++order)
    for (size_t k = d.size() - 1; k >= order; --k) d[k] -= d[k - 1];
  if (d[4] != 0) return upper_bound(step, values);
  std::array<int64_t, 4> sixths = {6 * (d[0] - d[1] + d[2] - d[3]), 6 * d[1] - 9 * d[2] + 11 * d[3],
                                   3 * d[2] - 6 * d[3], d[3]};
  Formula formula;
  for (int degree = 3; degree >= 0; --degree) {
    int64_t numerator = sixths.at(degree);
    if (numerator == 0) continue;
    if (formula.text.empty() && numerator < 0) return upper_bound(step, values);
    int64_t denominator = 6;
    for (int power = 0; power < degree; ++power) denominator *= step;
    int64_t common = std::gcd(numerator, denominator);
    if (!formula.text.empty()) formula.text += numerator < 0 ? "-" : "+";
    formula.text += term(std::abs(numerator) / common, denominator / common, degree);
    formula.degree = std::max(formula.degree, degree);
  }
  formula.text = formula.text.empty() ? "0" : rounded_up(formula.text);
  return formula;
}

}  // namespace ptxlab::infer
