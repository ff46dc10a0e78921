#include "model/term/library.hpp"

#include <algorithm>

namespace ptxlab::term {
namespace {

constexpr uint64_t first_library_approximation = 64;

using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

int inverse_of(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) { return mpfr_ui_div(result, 1, x, mode); }

template <Unary outer, Unary inner>
int composed(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  inner(result, x, mode);
  return outer(result, result, mode);
}

int times_pi(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_const_pi(result, mode);
  return mpfr_mul(result, result, x, mode);
}

int normal_distribution(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_sqrt_ui(result, 2, mode);
  mpfr_div(result, x, result, mode);
  mpfr_neg(result, result, mode);
  mpfr_erfc(result, result, mode);
  return mpfr_div_2ui(result, result, 1, mode);
}

int log_gamma(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  int sign = 0;
  return mpfr_lgamma(result, &sign, x, mode);
}

int inverse_hypotenuse(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t mode) {
  mpfr_hypot(result, x, y, mode);
  return inverse_of(result, result, mode);
}

constexpr auto all_functions = std::to_array<LibraryFunction>({
    {"exp", mpfr_exp},
    {"exp2", mpfr_exp2},
    {"exp10", mpfr_exp10},
    {"expm1", mpfr_expm1},
    {"log", mpfr_log},
    {"log2", mpfr_log2},
    {"log10", mpfr_log10},
    {"log1p", mpfr_log1p},
    {"sin", mpfr_sin, nullptr, true},
    {"cos", mpfr_cos, nullptr, true},
    {"tan", mpfr_tan, nullptr, true},
    {"sinpi", composed<mpfr_sin, times_pi>, nullptr, true},
    {"cospi", composed<mpfr_cos, times_pi>, nullptr, true},
    {"asin", mpfr_asin},
    {"acos", mpfr_acos},
    {"atan", mpfr_atan},
    {"sinh", mpfr_sinh},
    {"cosh", mpfr_cosh},
    {"tanh", mpfr_tanh},
    {"asinh", mpfr_asinh},
    {"acosh", mpfr_acosh},
    {"atanh", mpfr_atanh},
    {"erf", mpfr_erf},
    {"erfc", mpfr_erfc},
    {"normcdf", normal_distribution},
    {"tgamma", mpfr_gamma, nullptr, true},
    {"lgamma", log_gamma, nullptr, true},
    {"j0", mpfr_j0, nullptr, true},
    {"j1", mpfr_j1, nullptr, true},
    {"y0", mpfr_y0, nullptr, true},
    {"y1", mpfr_y1, nullptr, true},
    {"rcp", inverse_of},
    {"sqrt", mpfr_sqrt},
    {"rsqrt", mpfr_rec_sqrt},
    {"cbrt", mpfr_cbrt},
    {"rcbrt", composed<inverse_of, mpfr_cbrt>},
    {"fdivide", nullptr, mpfr_div},
    {"pow", nullptr, mpfr_pow},
    {"atan2", nullptr, mpfr_atan2},
    {"hypot", nullptr, mpfr_hypot},
    {"rhypot", nullptr, inverse_hypotenuse},
    {"fmod", nullptr, mpfr_fmod, true},
    {"remainder", nullptr, mpfr_remainder, true},
});

constexpr uint64_t approximation_named(std::string_view name) {
  const auto* found = std::ranges::find(all_functions, name, &LibraryFunction::name);
  return found == all_functions.end() ? 0 : first_library_approximation + (found - all_functions.begin());
}

uint64_t as_library_function(uint64_t function) {
  switch (function) {
    case exp2: return approximation_named("exp2");
    case log2: return approximation_named("log2");
    case sine: return approximation_named("sin");
    case cosine: return approximation_named("cos");
    case tanh: return approximation_named("tanh");
    case reciprocal: return approximation_named("rcp");
    case square_root: return approximation_named("sqrt");
    case reciprocal_root: return approximation_named("rsqrt");
    case quotient: return approximation_named("fdivide");
    default: return function;
  }
}

}  // namespace

uint64_t library_approximation(std::string_view name) { return approximation_named(name); }

const LibraryFunction* meaning_of(const Primitive& approximation) {
  uint64_t function = as_library_function(approximation.value % approximation_variant);
  return function < first_library_approximation ? nullptr : &all_functions.at(function - first_library_approximation);
}

}  // namespace ptxlab::term
