#include "launch/workload.hpp"

#include <cmath>
#include <numeric>

#include "support/bytes.hpp"
#include "support/error.hpp"

namespace ptxlab::launch {
namespace {

using Kind = Argument::Kind;

// Longer buffers repeat this many random elements. It is prime, so that a wrong power-of-two stride still shows.
constexpr uint64_t test_period = 65537;
constexpr uint64_t timing_period = 16381;

uint64_t checked(const Argument& argument, Scalar type, long double value) {
  if (!fits(type, value))
    throw Error("--arg {}: {} does not fit the type {}", argument.name, static_cast<double>(value),
                Layout::of(type).name);
  return encode(type, value);
}

class Filler {
 public:
  Filler(const Argument& argument, const Variables& variables, Pattern pattern, Random& random)
      : argument_(argument),
        pattern_(pattern),
        random_(random),
        bytes_(bytes_of(argument, variables)),
        n_(static_cast<uint64_t>(variables.at("n"))) {
    for (const auto& text : argument.values) values_.push_back(evaluate(text, variables));
  }

  std::string fill() {
    uint64_t period = pattern_ == Pattern::timing ? timing_period : test_period;
    switch (argument_.fill) {
      case Fill::initial: return {};
      case Fill::file: return argument_.content;
      case Fill::zeros: return {'\0'};
      // As a float of any width these bytes are a small negative number: a NaN could pass for a computed NaN.
      case Fill::poison: return {static_cast<char>(0xa1 + random_.below(16))};
      case Fill::data:
      case Fill::nonzero: return random_values(period);
      case Fill::range: return generate(period, [&](const Field& field, uint64_t) { return in_range(field.type); });
      case Fill::iota:
        return generate(bytes_, [](const Field& field, uint64_t index) { return encode(field.type, index); });
      case Fill::permutation: return permutation();
      case Fill::list: break;
    }
    return generate(values_.size(), [&](const Field& field, uint64_t index) {
      return checked(argument_, field.type, values_[index % values_.size()]);
    });
  }

 private:
  template <class Next>
  std::string generate(uint64_t most_elements, Next next) const {
    const Layout& element = argument_.element;
    std::string content(std::min(bytes_ / element.size, most_elements) * element.size, '\0');
    uint64_t index = 0;
    element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
      store(content, offset, field.type, next(field, index++));
    });
    return content;
  }

  std::string random_values(uint64_t period) {
    const auto& fields = argument_.element.fields;
    std::vector<ValueSource> sources;
    sources.reserve(fields.size());
    for (const Field& field : fields) sources.emplace_back(field, pattern_);
    return generate(period, [&](const Field& field, uint64_t) {
      uint64_t bits = sources[&field - fields.data()].next(random_);
      return bits == 0 && argument_.fill == Fill::nonzero ? encode(field.type, 1) : bits;
    });
  }

  uint64_t in_range(Scalar type) {
    long double low = values_[0];
    long double high = values_[1];
    if (!(low <= high))
      throw Error("--arg {}: the range {}..{} is empty", argument_.name, argument_.values[0], argument_.values[1]);
    if (is_float(type)) return encode(type, low + (high - low) * random_.unit());
    checked(argument_, type, high);
    return (checked(argument_, type, low) + random_.below(static_cast<uint64_t>(high - low) + 1)) &
           low_bits(8 * size_of(type));
  }

  std::string permutation() {
    std::vector<uint32_t> order(std::min(bytes_ / argument_.element.size, n_));
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random_.below(i)]);
    return generate(order.size(), [&](const Field& field, uint64_t index) {
      return encode(field.type, order[index % order.size()]);
    });
  }

  const Argument& argument_;
  Pattern pattern_;
  Random& random_;
  uint64_t bytes_;
  uint64_t n_;
  std::vector<long double> values_;
};

std::string scalar_content(const Argument& argument, const Variables& variables, Pattern pattern, Random& random) {
  const Field& field = argument.element.fields[0];
  uint64_t bits = checked(argument, field.type, evaluate(argument.value, variables));
  // A flag or a mode is likely to be a small number, so that is what half of the draws are.
  if (argument.is_free && pattern != Pattern::timing)
    bits = field.choices.empty() && random.below(2) == 0 ? encode(field.type, random.below(5))
                                                         : ValueSource(field, pattern).next(random);
  std::string content(argument.element.size, '\0');
  store(content, 0, field.type, bits);
  return content;
}

Launch make_launch(const Plan& plan, size_t kernel, const Inputs& inputs, const Variables& variables) {
  const KernelPlan& shape = plan.kernels[kernel];
  Launch launch{kernel,
                shape.symbol,
                evaluate_shape(shape.grid, variables),
                evaluate_shape(shape.block, variables),
                static_cast<int64_t>(std::clamp(evaluate(shape.shared, variables), 0.0L, 1e9L)),
                std::string(shape.parameter_bytes, '\0')};
  for (size_t axis = 0; axis < 3; ++axis)
    launch.grid.at(axis) =
        static_cast<int64_t>(round_up(launch.grid.at(axis), std::max<int64_t>(shape.cluster.at(axis), 1)));
  for (const Binding& binding : shape.bindings) {
    const Argument& argument = plan.arguments[binding.argument];
    const std::string& content = inputs.contents[binding.argument];
    if (argument.kind == Kind::scalar) {
      // The kernels may declare one argument with different types, such as int and size_t.
      Scalar type = argument.element.fields[0].type;
      uint64_t bits = load(content, 0, type);
      store(launch.parameters, binding.offset, binding.type,
            binding.type == type && binding.divisor == 1 ? bits
                                                         : encode(binding.type, decode(type, bits) / binding.divisor));
    } else if (argument.kind == Kind::array) {
      uint64_t size = std::min<uint64_t>(bytes_of(argument, variables), launch.parameters.size() - binding.offset);
      launch.parameters.replace(binding.offset, size, repeat_to(content, size));
    } else {
      launch.uses.push_back({binding.argument, binding.offset, binding.variable});
    }
  }
  return launch;
}

}  // namespace

std::string repeat_to(const std::string& pattern, uint64_t size) {
  std::string content = pattern.substr(0, size);
  content.reserve(size);
  while (!content.empty() && content.size() < size) content.append(content, 0, size - content.size());
  return content;
}

Inputs make_inputs(const Plan& plan, int64_t n, Pattern pattern, uint64_t seed) {
  Variables variables = variables_at(plan, n);
  Random random(Random(seed).next());
  Inputs inputs{n};
  for (const auto& argument : plan.arguments)
    inputs.contents.push_back(argument.kind == Kind::scalar ? scalar_content(argument, variables, pattern, random)
                                                            : Filler(argument, variables, pattern, random).fill());
  return inputs;
}

Workload make_workload(const Plan& plan, const Inputs& inputs) {
  Variables variables = variables_at(plan, inputs.n);
  Workload workload;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const Argument& argument = plan.arguments[index];
    Buffer& buffer = workload.buffers.emplace_back();
    if (argument.kind != Kind::buffer && argument.kind != Kind::variable) continue;
    buffer = {argument.name, bytes_of(argument, variables), inputs.contents[index], argument.kind == Kind::variable,
              argument.is_read && argument.is_written};
    buffer.element_size = argument.element.size;
    buffer.is_only_read = argument.is_read && !argument.is_written;
  }
  for (size_t kernel = 0; kernel < plan.kernels.size(); ++kernel)
    workload.launches.push_back(make_launch(plan, kernel, inputs, variables));
  return workload;
}

}  // namespace ptxlab::launch
