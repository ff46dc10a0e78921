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

ValueSource::ValueSource(const Field& field, ValueMix mix)
    : field_(&field), mix_(mix), edges_(edge_values(field.type)) {}

uint64_t ValueSource::plain(Random& random) const {
  Scalar type = field_->type;
  if (is_float(type)) return encode(type, mix_ == ValueMix::timing ? 0.5 + random.unit() : 8 * random.unit() - 4);
  // Short ranges make ties and repeats likely.
  uint64_t reach = mix_ != ValueMix::timing && random.below(4) == 0 ? 4 : size_of(type) == 1 ? 127 : 1000;
  return (random.below(2 * reach + 1) - (is_signed(type) ? reach : 0)) & low_bits(8 * size_of(type));
}

bool is_moderate(ValueMix mix) {
  using enum ValueMix;
  return mix != edges && mix != bits && mix != huge && mix != large_mean;
}

uint64_t ValueSource::together(Random& random) const {
  Scalar type = field_->type;
  int bits = 8 * size_of(type);
  uint64_t sign = is_signed(type) ? uint64_t{1} << (bits - 1) : 0;
  uint64_t lowest = is_float(type) ? encode(type, -HUGE_VALL) : sign;
  auto scaled = [&](long double largest) {
    return is_float(type) ? encode(type, largest * (2 * random.unit() - 1)) : plain(random);
  };
  switch (mix_) {
    case ValueMix::zeros: return 0;
    case ValueMix::equal: return encode(type, 3);
    case ValueMix::sparse: return random.below(8) == 0 ? plain(random) : 0;
    case ValueMix::negative: return encode(type, -1 - 8 * random.unit());
    case ValueMix::large: return scaled(200);
    case ValueMix::large_mean: return encode(type, 1000 + (is_float(type) ? 1 : 3) * random.unit());
    case ValueMix::tiny: return scaled(1e-3L);
    case ValueMix::masked: return random.below(2) == 0 ? lowest : plain(random);
    case ValueMix::all_masked: return lowest;
    case ValueMix::wide: return scaled(std::ldexp(1, static_cast<int>(random.below(25)) - 12));
    case ValueMix::very_negative: return is_float(type) ? encode(type, -200 - 100 * random.unit()) : plain(random);
    case ValueMix::cancelling:
      return is_float(type) ? encode(type, (random.below(2) == 0 ? 1000 : -1000) + random.unit()) : plain(random);
    case ValueMix::near_overflow: return scaled(is_float(type) ? decode(type, infinity(format_of(type)) - 1) / 8 : 0);
    case ValueMix::near_underflow:
      return scaled(is_float(type) ? 4096 * decode(type, smallest_normal(format_of(type))) : 0);
    case ValueMix::halves:
      return is_float(type)         ? encode(type, static_cast<double>(random.below(17)) / 2 - 4)
             : random.below(2) == 0 ? edges_[random.below(edges_.size())]
                                    : plain(random);
    default:
      return is_float(type) ? scaled(std::ldexp(4, 1 << (exponent_bits(format_of(type)) - 2)))
                            : (sign - 1 - random.below(4)) & low_bits(bits);
  }
}

uint64_t ValueSource::next(Random& random) {
  Scalar type = field_->type;
  int bits = 8 * size_of(type);
  if (type == Scalar::boolean) return random.below(2);
  if (!field_->choices.empty())
    return static_cast<uint64_t>(field_->choices[random.below(field_->choices.size())]) & low_bits(bits);
  if (mix_ == ValueMix::bits) return random.next() & low_bits(bits);
  if (mix_ != ValueMix::plain && mix_ != ValueMix::edges && mix_ != ValueMix::timing) return together(random);
  uint64_t draw = mix_ == ValueMix::edges ? random.below(8) : 7;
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

// Large enough to exceed any GPU's memory, small enough that sums of such sizes do not overflow.
constexpr long double largest_count = 0x1p50L;

uint64_t checked(const Argument& argument, Scalar type, long double value) {
  if (!fits(type, value))
    throw Error("--arg {}: {} does not fit the type {}", argument.name, static_cast<double>(value),
                Layout::of(type).name);
  return encode(type, value);
}

class Filler {
 public:
  Filler(const Argument& argument, const Variables& variables, ValueMix mix, Random& random)
      : argument_(argument),
        mix_(mix),
        random_(random),
        bytes_(bytes_of(argument, variables)),
        n_(static_cast<uint64_t>(variables.at("n"))) {
    for (const auto& text : argument.values) values_.push_back(evaluate(text, variables));
  }

  std::string fill() {
    uint64_t period = mix_ == ValueMix::timing ? timing_period : test_period;
    if (mix_ == ValueMix::recorded && !argument_.content.empty()) return argument_.content;
    switch (argument_.fill) {
      case FillKind::initial: return {};
      case FillKind::file: return argument_.content;
      case FillKind::null:
      case FillKind::zeros: return {'\0'};
      // As a float of any width these bytes are a small negative number: a NaN could pass for a computed NaN.
      case FillKind::poison: return {static_cast<char>(0xa1 + random_.below(16))};
      case FillKind::data:
      case FillKind::nonzero: return random_values(period);
      case FillKind::range: return generate(period, [&](const Field& field, uint64_t) { return in_range(field.type); });
      case FillKind::iota:
        return generate(bytes_, [](const Field& field, uint64_t index) { return encode(field.type, index); });
      case FillKind::permutation: return permutation();
      case FillKind::offsets: return offsets();
      case FillKind::sorted: return sorted();
      case FillKind::list: break;
    }
    return generate(values_.size(), [&](const Field& field, uint64_t index) {
      return checked(argument_, field.type, values_[index % values_.size()]);
    });
  }

 private:
  template <class Next>
  std::string generate(uint64_t most_elements, Next next) const {
    return generate(argument_.element, most_elements, next);
  }

  template <class Next>
  std::string generate(const Layout& element, uint64_t most_elements, Next next) const {
    std::string content(std::min(bytes_ / element.size, most_elements) * element.size, '\0');
    uint64_t index = 0;
    element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
      write_scalar(content, offset, field.type, next(field, index++));
    });
    return content;
  }

  std::string random_values(uint64_t period) {
    // Padding too, since a kernel may copy it or take it for a member of its own.
    Layout whole = argument_.element.with_gaps();
    const auto& fields = whole.fields;
    std::vector<ValueSource> sources;
    sources.reserve(fields.size());
    for (const Field& field : fields) sources.emplace_back(field, mix_);
    return generate(whole, period, [&](const Field& field, uint64_t) {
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
    // A guess for a struct may be meant for its floats alone.
    if (!argument_.is_given) high = std::floor(high);
    checked(argument_, type, high);
    return (checked(argument_, type, low) + random_.below(static_cast<uint64_t>(high - low) + 1)) &
           low_bits(8 * size_of(type));
  }

  // Most rows are short, a quarter are empty, and a few are longer than a warp.
  std::string offsets() {
    uint64_t start = 0;
    return generate(bytes_, [&](const Field& field, uint64_t index) {
      uint64_t draw = random_.below(32);
      uint64_t length = draw < 8 ? 0 : draw == 8 ? 33 + random_.below(40) : 1 + random_.below(6);
      uint64_t most = std::min(most_per_row * (index + 1), low_bits(8 * size_of(field.type) - 1));
      return encode(field.type, std::exchange(start, std::min(start + length, most)));
    });
  }

  // Over the range of plain values, with repeats.
  std::string sorted() {
    auto count = static_cast<long double>(bytes_) / argument_.element.size;
    return generate(bytes_, [&](const Field& field, uint64_t index) {
      long double reach = is_float(field.type) ? 4 : size_of(field.type) == 1 ? 127 : 1000;
      long double share = std::min((index % 4 == 3 ? index - 1 : index) / count, 1.0L);
      return encode(field.type,
                    is_signed(field.type) || is_float(field.type) ? reach * (2 * share - 1) : 2 * reach * share);
    });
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
  ValueMix mix_;
  Random& random_;
  uint64_t bytes_;
  uint64_t n_;
  std::vector<long double> values_;
};

std::string scalar_content(const Argument& argument, const Variables& variables, ValueMix mix, Random& random) {
  const Field& field = argument.element.fields[0];
  uint64_t bits = checked(argument, field.type, evaluate(argument.value, variables));
  // A flag or a mode is likely to be a small number, so that is what half of the draws are.
  if (argument.is_free && mix != ValueMix::timing)
    bits =
        field.choices.empty() && random.below(2) == 0
            ? encode(field.type, random.below(5))
            : ValueSource(field, mix == ValueMix::edges || mix == ValueMix::bits ? mix : ValueMix::plain).next(random);
  std::string content(argument.element.size, '\0');
  write_scalar(content, 0, field.type, bits);
  return content;
}

}  // namespace

int64_t evaluate_count(const std::string& expression, const Variables& variables) {
  long double count = evaluate(expression, variables);
  if (std::isnan(count)) throw Error("'{}' is not a number", expression);
  return static_cast<int64_t>(std::clamp(count, 1.0L, largest_count));
}

Variables variables_at(const InputSpace& space, int64_t n) {
  Variables variables{{"n", n}};
  std::vector<const Argument*> waiting;
  for (const auto& argument : space.arguments)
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

uint64_t bytes_of(const Argument& argument, const Variables& variables) {
  if (argument.kind == Argument::Kind::scalar) return argument.element.size;
  auto count = static_cast<uint64_t>(evaluate_count(argument.count, variables));
  uint64_t bytes =
      std::min(count, static_cast<uint64_t>(largest_count) / argument.element.size) * argument.element.size;
  auto least = argument.least_bytes.find(static_cast<int64_t>(variables.at("n")));
  return least == argument.least_bytes.end() ? bytes : std::max(bytes, round_up(least->second, argument.element.size));
}

uint64_t total_bytes(const InputSpace& space, int64_t n) {
  Variables variables = variables_at(space, n);
  uint64_t total = 0;
  for (const auto& argument : space.arguments)
    if (argument.kind == Argument::Kind::buffer) total += bytes_of(argument, variables);
  return total;
}

int64_t in_whole_tiles(const InputSpace& space, int64_t n) {
  return static_cast<int64_t>(round_up(n, space.size_step));
}

std::vector<int64_t> sweep_sizes(const InputSpace& space, uint64_t l2_bytes) {
  if (!space.sizes.empty()) return space.sizes;
  using Sizes = std::vector<int64_t>;
  Sizes sizes = space.degree == 1   ? Sizes{256, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20}
                : space.degree == 2 ? Sizes{256, 512, 1024, 2048}
                                    : Sizes{16, 32, 64, 128};
  uint64_t well_past = 4 * l2_bytes;
  while (sizes.size() > 1 && total_bytes(space, sizes[sizes.size() - 2]) >= well_past) sizes.pop_back();
  // Indices past 2^30 overflow an int in many a correct kernel.
  for (int64_t n = sizes.back(); std::pow(n, space.degree) <= 0x1p30; n *= 2) {
    if (total_bytes(space, n) < well_past) continue;
    if (n > sizes.back()) sizes.push_back(n);
    break;
  }
  for (int64_t& n : sizes) n = in_whole_tiles(space, n);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return sizes;
}

Inputs make_inputs(const InputSpace& space, int64_t n, ValueMix mix, uint64_t seed) {
  Variables variables = variables_at(space, n);
  Random random(Random(seed).next());
  Inputs inputs{n};
  for (const auto& argument : space.arguments)
    inputs.contents.push_back(argument.kind == Kind::scalar ? scalar_content(argument, variables, mix, random)
                                                            : Filler(argument, variables, mix, random).fill());
  for (const auto& argument : space.arguments) inputs.bytes.push_back(bytes_of(argument, variables));
  return inputs;
}

std::vector<Buffer> buffers_for(const InputSpace& space, const Inputs& inputs) {
  PTXLAB_ASSERT(inputs.contents.size() == space.arguments.size() && inputs.bytes.size() == space.arguments.size());
  std::vector<Buffer> buffers(space.arguments.size());
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Argument& argument = space.arguments[index];
    if (argument.kind != Kind::buffer && argument.kind != Kind::variable) continue;
    buffers[index] = {.name = argument.name,
                      .size = inputs.bytes[index],
                      .pattern = inputs.contents[index],
                      .role = argument.is_private   ? Buffer::Role::scratch
                              : !argument.is_read   ? Buffer::Role::output
                              : argument.is_written ? Buffer::Role::both
                                                    : Buffer::Role::input,
                      .element = argument.element,
                      .is_variable = argument.kind == Kind::variable,
                      .is_poisoned = argument.fill == FillKind::poison && inputs.contents[index].size() == 1,
                      .size_is_guess = !argument.count_is_given,
                      .is_part = argument.is_part};
  }
  return buffers;
}

}  // namespace ptxlab
