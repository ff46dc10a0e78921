#include "calls/inputs.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab::calls {
namespace {

// Longer arrays repeat this many values. It is prime, so that a wrong power-of-two stride still shows.
constexpr int64_t period = 65537;

double value_of(const Expression& tree, double element, int64_t n) {
  using Kind = Expression::Kind;
  if (tree.kind == Kind::number) return static_cast<double>(evaluate(tree.text, {}));
  if (tree.kind == Kind::name || tree.kind == Kind::element) return tree.text == "n" ? static_cast<double>(n) : element;
  const std::string& operation = tree.text;
  double a = tree.operands.empty() ? 0 : value_of(tree.operands[0], element, n);
  if (tree.operands.size() == 1 && one_of(operation, {"-", "!", "abs"}))
    return operation == "-" ? -a : operation == "abs" ? std::fabs(a) : static_cast<double>(a == 0);
  if (tree.kind == Kind::binary) {
    double b = value_of(tree.operands[1], element, n);
    const std::initializer_list<std::pair<std::string_view, double>> results = {{"+", a + b},
                                                                                {"-", a - b},
                                                                                {"*", a * b},
                                                                                {"/", a / b},
                                                                                {"%", std::fmod(a, b)},
                                                                                {"<", a < b},
                                                                                {"<=", a <= b},
                                                                                {">", a > b},
                                                                                {">=", a >= b},
                                                                                {"==", a == b},
                                                                                {"!=", a != b},
                                                                                {"&&", a != 0 && b != 0},
                                                                                {"||", a != 0 || b != 0}};
    for (const auto& [spelling, result] : results)
      if (spelling == operation) return result;
  }
  throw Error("'{}' is not known here; use comparisons, + - * / %, abs, !, && and ||", operation);
}

void find_arrays(const Expression& tree, Strings& arrays) {
  if ((tree.kind == Expression::Kind::name || tree.kind == Expression::Kind::element) && tree.text != "n")
    add_once(arrays, tree.text);
  for (const Expression& operand : tree.operands) find_arrays(operand, arrays);
}

void repeat_start(const Values& values, int64_t count) {
  std::string_view all = values.view();
  for (auto done = static_cast<size_t>(count * size_of(values.type)); done < all.size(); done *= 2)
    all.copy(values.bytes.get() + done, std::min(done, all.size() - done));
}

// False if too few of the family's values are allowed.
bool fill_from(ValueMix mix, const Values& values, const Conditions& conditions, int64_t n, Random& random) {
  constexpr int most_tries = 400;
  Field field{.type = values.type};
  ValueSource source(field, mix);
  bool is_limited = conditions.is_about(values.name);
  // A condition is slow to check, so fewer values are drawn, and each is used several times.
  std::vector<uint64_t> allowed;
  for (int tries = 0; is_limited && allowed.size() < std::min<size_t>(values.count(), 1024);) {
    values.set(0, source.next(random));
    if (!conditions.allows(values.name, values.number(0), n)) {
      if (++tries > most_tries * (1 + std::ssize(allowed) / 8)) return false;
      continue;
    }
    allowed.push_back(values.bits(0));
  }
  int64_t count = std::min(values.count(), period);
  for (int64_t index = 0; index < count; ++index)
    values.set(index, is_limited ? allowed[random.below(allowed.size())] : source.next(random));
  repeat_start(values, count);
  return true;
}

}  // namespace

Conditions::Conditions(const Strings& texts) {
  for (const std::string& text : texts) {
    try {
      Expression tree = parse_expression(text);
      Strings arrays;
      find_arrays(tree, arrays);
      if (arrays.size() > 1) throw Error("a condition is about one array, and this names {}", listed(arrays));
      value_of(tree, 0, 1);
      conditions_.push_back({text, std::move(tree), arrays.empty() ? "" : arrays[0]});
    } catch (const Error& error) {
      throw Error("assume '{}': {}", text, error.what());
    }
  }
}

void Conditions::check(const ValueSet& given, int64_t n) const {
  constexpr int64_t most_checked = 4096;
  for (const Condition& condition : conditions_) {
    if (condition.array.empty() && value_of(condition.tree, 0, n) == 0)
      throw Error("assume '{}' does not hold of the size {}", condition.text, n);
    if (condition.array.empty()) continue;
    auto values = std::ranges::find(given, condition.array, &Values::name);
    Strings names;
    for (const Values& each : given) names.push_back(each.name);
    if (values == given.end())
      throw Error("assume '{}': there is no array {} among {}", condition.text, condition.array, listed(names));
    for (int64_t index = 0; index < std::min(values->count(), most_checked); ++index)
      if (value_of(condition.tree, values->number(index), n) == 0)
        throw Error("assume '{}' does not hold of the given {}, which is {:g}", condition.text, values->name_at(index),
                    values->number(index));
  }
}

bool Conditions::allows_size(int64_t n) const { return allows("", 0, n); }

bool Conditions::is_about(const std::string& array) const {
  return std::ranges::count(conditions_, array, &Condition::array) > 0;
}

bool Conditions::allows(const std::string& array, double value, int64_t n) const {
  return std::ranges::all_of(conditions_, [&](const Condition& condition) {
    return condition.array != array || value_of(condition.tree, value, n) != 0;
  });
}

ValueSet draw(const ValueSet& given, ValueMix mix, const Conditions& conditions, int64_t n, uint64_t seed) {
  Random random(Random(seed).next());
  ValueSet drawn = given;
  for (Values& values : drawn) {
    if (values.count() == 0 || (!is_float(values.type) && !conditions.is_about(values.name))) continue;
    Values own = std::exchange(values, values.copy());
    if (fill_from(mix, values, conditions, n, random)) continue;
    int64_t count = std::min(values.count(), period);
    for (int64_t index = 0; index < count; ++index)
      values.set(index, own.bits(static_cast<int64_t>(random.below(own.count()))));
    repeat_start(values, count);
  }
  return drawn;
}

bool has_floats(const ValueSet& values) { return std::ranges::any_of(values, is_float, &Values::type); }

std::optional<int64_t> place_to_swap(const Values& values, Random& random) {
  constexpr int tries = 64;
  std::array<std::optional<int64_t>, 2> steps;  // one down and one up
  for (int attempt = 0; attempt < tries && values.count() > 1; ++attempt) {
    auto place = static_cast<int64_t>(random.below(values.count() - 1));
    if (values.bits(place) == values.bits(place + 1)) continue;
    steps.at(values.number(place) < values.number(place + 1) ? 1 : 0) = place;
    if (is_float(values.type) || (steps[0] && steps[1])) return place;
  }
  return std::nullopt;
}

ValueSet nearly(const ValueSet& values, uint64_t seed) {
  Random random(Random(seed).next());
  ValueSet changed = values;
  for (Values& each : changed) {
    if (is_float(each.type) != has_floats(values)) continue;
    each = each.copy();
    for (int swap = 0; swap < 3; ++swap) {
      auto place = place_to_swap(each, random);
      uint64_t first = place ? each.bits(*place) : 0;
      if (place) each.set(*place, each.bits(*place + 1));
      if (place) each.set(*place + 1, first);
    }
  }
  return changed;
}

ValueSet nudged(const ValueSet& values, uint64_t seed, bool is_mirrored) {
  Random random(Random(seed).next());
  ValueSet moved = values;
  for (Values& each : moved) {
    if (!is_float(each.type)) continue;
    each = each.copy();
    // A narrow format has few steps to spare.
    auto step = static_cast<uint64_t>(size_of(each.type) > 2 ? 4 : each.rounding() * (2 << fraction_bits(each.type)));
    uint64_t sign = sign_bit(format_of(each.type));
    uint64_t end = infinity(format_of(each.type));
    uint64_t own_seed = random.next();
    parallel_for(round_up(each.count(), period) / period, [&](size_t part) {
      Random coin(Random(own_seed + part).next());
      for (int64_t index = static_cast<int64_t>(part) * period, end_of_part = std::min(each.count(), index + period);
           index < end_of_part; ++index) {
        uint64_t bits = each.bits(index);
        bool goes_up = (coin.next() >> 40 & 1) != (is_mirrored ? 1 : 0);
        if ((bits & ~sign) >= step && (bits & ~sign) + step < end) each.set(index, goes_up ? bits + step : bits - step);
      }
    });
  }
  return moved;
}

}  // namespace ptxlab::calls
