#include "model/plan.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab {
namespace {

// Large enough to exceed any GPU's memory, small enough that sums of such sizes do not overflow.
constexpr long double largest_count = 0x1p50L;

int64_t evaluate_count(const std::string& expression, const Variables& variables) {
  long double count = evaluate(expression, variables);
  if (std::isnan(count)) throw Error("'{}' is not a number", expression);
  return static_cast<int64_t>(std::clamp(count, 1.0L, largest_count));
}

}  // namespace

Variables variables_at(const Plan& plan, int64_t n) {
  Variables variables{{"n", n}};
  std::vector<const Argument*> waiting;
  for (const auto& argument : plan.arguments)
    if (argument.kind == Argument::Kind::scalar && argument.name != "n") waiting.push_back(&argument);
  // A scalar may be given in terms of others, in any order. In a cycle, evaluation fails on a name that is not known.
  while (!waiting.empty()) {
    auto ready = std::ranges::find_if(waiting, [&](const Argument* argument) {
      return std::ranges::none_of(waiting,
                                  [&](const Argument* other) { return mentions(argument->value, other->name); });
    });
    if (ready == waiting.end()) ready = waiting.begin();
    long double value = evaluate((*ready)->value, variables);
    variables[(*ready)->name] = value;
    waiting.erase(ready);
  }
  return variables;
}

Shape evaluate_shape(const Strings& expressions, const Variables& variables) {
  Shape shape{1, 1, 1};
  for (size_t axis = 0; axis < expressions.size(); ++axis)
    shape.at(axis) = std::min<int64_t>(evaluate_count(expressions[axis], variables), axis == 0 ? UINT32_MAX : 1 << 20);
  return shape;
}

uint64_t bytes_of(const Argument& argument, const Variables& variables) {
  if (argument.kind == Argument::Kind::scalar) return argument.element.size;
  auto count = static_cast<uint64_t>(evaluate_count(argument.count, variables));
  uint64_t bytes =
      std::min(count, static_cast<uint64_t>(largest_count) / argument.element.size) * argument.element.size;
  auto least = argument.least_bytes.find(static_cast<int64_t>(variables.at("n")));
  return least == argument.least_bytes.end() ? bytes : std::max(bytes, round_up(least->second, argument.element.size));
}

uint64_t total_bytes(const Plan& plan, int64_t n) {
  Variables variables = variables_at(plan, n);
  uint64_t total = 0;
  for (const auto& argument : plan.arguments)
    if (argument.kind == Argument::Kind::buffer) total += bytes_of(argument, variables);
  return total;
}

std::vector<int64_t> sweep_sizes(const Plan& plan, uint64_t l2_bytes) {
  if (!plan.sizes.empty()) return plan.sizes;
  using Sizes = std::vector<int64_t>;
  Sizes sizes = plan.degree == 1   ? Sizes{256, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20}
                : plan.degree == 2 ? Sizes{256, 512, 1024, 2048}
                                   : Sizes{16, 32, 64, 128};
  uint64_t well_past = 4 * l2_bytes;
  while (sizes.size() > 1 && total_bytes(plan, sizes[sizes.size() - 2]) >= well_past) sizes.pop_back();
  // Indices past 2^30 overflow an int in many a correct kernel.
  for (int64_t n = sizes.back(); std::pow(n, plan.degree) <= 0x1p30; n *= 2) {
    if (total_bytes(plan, n) < well_past) continue;
    if (n > sizes.back()) sizes.push_back(n);
    break;
  }
  return sizes;
}

bool holds_poison(const Argument& argument, const Buffer& buffer, std::string_view value) {
  return argument.fill == FillKind::poison && value.size() > 1 &&
         value.find_first_not_of(buffer.pattern[0]) == std::string_view::npos;
}

}  // namespace ptxlab
