#include "model/inputs.hpp"

#include <cmath>
#include <numeric>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab {

std::vector<uint64_t> edge_values(Scalar type) {
  int bits = 8 * size_of(type);
  uint64_t sign = uint64_t{1} << (bits - 1);
  std::vector<uint64_t> values;
  if (!is_float(type)) {
    for (uint64_t value : std::initializer_list<uint64_t>{0, 1, 2, 3, 7, sign - 1, sign})
      values.insert(values.end(), {value, (0 - value) & low_bits(bits)});
    return values;
  }
  uint64_t smallest_normal = uint64_t{1} << fraction_bits(type);
  uint64_t infinity = sign - smallest_normal;
  uint64_t one = encode(type, 1);
  for (uint64_t value : std::initializer_list<uint64_t>{
           0, 1, smallest_normal - 1, smallest_normal, one - 1, one, one + 1, encode(type, 0.5), encode(type, 1.5),
           encode(type, 2.5), infinity - 1, infinity, infinity | smallest_normal / 2})
    values.insert(values.end(), {value, value | sign});
  return values;
}

ValueSource::ValueSource(const Field& field, ValueMix pattern)
    : field_(&field), pattern_(pattern), edges_(edge_values(field.type)) {}

uint64_t ValueSource::plain(Random& random) const {
  Scalar type = field_->type;
  if (is_float(type)) return encode(type, pattern_ == ValueMix::timing ? 0.5 + random.unit() : 8 * random.unit() - 4);
  // Short ranges make ties and repeats likely.
  uint64_t reach = pattern_ != ValueMix::timing && random.below(4) == 0 ? 4 : size_of(type) == 1 ? 127 : 1000;
  return (random.below(2 * reach + 1) - (is_signed(type) ? reach : 0)) & low_bits(8 * size_of(type));
}

uint64_t ValueSource::next(Random& random) {
  Scalar type = field_->type;
  int bits = 8 * size_of(type);
  if (type == Scalar::boolean) return random.below(2);
  if (!field_->choices.empty())
    return static_cast<uint64_t>(field_->choices[random.below(field_->choices.size())]) & low_bits(bits);
  if (pattern_ == ValueMix::bits) return random.next() & low_bits(bits);
  uint64_t draw = pattern_ == ValueMix::edges ? random.below(8) : 7;
  if (draw < 3) return edges_[random.below(edges_.size())];
  if (draw > 3) return plain(random);
  // A power of two or one of its neighbours, of either sign.
  uint64_t power = is_float(type) ? random.next() << fraction_bits(type)
                                  : (random.below(2) == 0 ? 1 : ~uint64_t{0}) << random.below(bits);
  return (power + random.below(3) - 1) & low_bits(bits);
}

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
  Filler(const Argument& argument, const Variables& variables, ValueMix pattern, Random& random)
      : argument_(argument),
        pattern_(pattern),
        random_(random),
        bytes_(bytes_of(argument, variables)),
        n_(static_cast<uint64_t>(variables.at("n"))) {
    for (const auto& text : argument.values) values_.push_back(evaluate(text, variables));
  }

  std::string fill() {
    uint64_t period = pattern_ == ValueMix::timing ? timing_period : test_period;
    switch (argument_.fill) {
      case FillKind::initial: return {};
      case FillKind::file: return argument_.content;
      case FillKind::zeros: return {'\0'};
      // As a float of any width these bytes are a small negative number: a NaN could pass for a computed NaN.
      case FillKind::poison: return {static_cast<char>(0xa1 + random_.below(16))};
      case FillKind::data:
      case FillKind::nonzero: return random_values(period);
      case FillKind::range: return generate(period, [&](const Field& field, uint64_t) { return in_range(field.type); });
      case FillKind::iota:
        return generate(bytes_, [](const Field& field, uint64_t index) { return encode(field.type, index); });
      case FillKind::permutation: return permutation();
      case FillKind::list: break;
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
      write_scalar(content, offset, field.type, next(field, index++));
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
      return bits == 0 && argument_.fill == FillKind::nonzero ? encode(field.type, 1) : bits;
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
  ValueMix pattern_;
  Random& random_;
  uint64_t bytes_;
  uint64_t n_;
  std::vector<long double> values_;
};

std::string scalar_content(const Argument& argument, const Variables& variables, ValueMix pattern, Random& random) {
  const Field& field = argument.element.fields[0];
  uint64_t bits = checked(argument, field.type, evaluate(argument.value, variables));
  // A flag or a mode is likely to be a small number, so that is what half of the draws are.
  if (argument.is_free && pattern != ValueMix::timing)
    bits = field.choices.empty() && random.below(2) == 0 ? encode(field.type, random.below(5))
                                                         : ValueSource(field, pattern).next(random);
  std::string content(argument.element.size, '\0');
  write_scalar(content, 0, field.type, bits);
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
      uint64_t bits = read_scalar(content, 0, type);
      write_scalar(launch.parameters, binding.offset, binding.type,
                   binding.type == type && binding.divisor == 1
                       ? bits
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

Inputs make_inputs(const Plan& plan, int64_t n, ValueMix pattern, uint64_t seed) {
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

}  // namespace ptxlab
