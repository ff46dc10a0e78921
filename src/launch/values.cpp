#include "launch/values.hpp"

#include "support/bytes.hpp"

namespace ptxlab::launch {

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

ValueSource::ValueSource(const Field& field, Pattern pattern)
    : field_(&field), pattern_(pattern), edges_(edge_values(field.type)) {}

uint64_t ValueSource::plain(Random& random) const {
  Scalar type = field_->type;
  if (is_float(type)) return encode(type, pattern_ == Pattern::timing ? 0.5 + random.unit() : 8 * random.unit() - 4);
  // Short ranges make ties and repeats likely.
  uint64_t reach = pattern_ != Pattern::timing && random.below(4) == 0 ? 4 : size_of(type) == 1 ? 127 : 1000;
  return (random.below(2 * reach + 1) - (is_signed(type) ? reach : 0)) & low_bits(8 * size_of(type));
}

uint64_t ValueSource::next(Random& random) {
  Scalar type = field_->type;
  int bits = 8 * size_of(type);
  if (type == Scalar::boolean) return random.below(2);
  if (!field_->choices.empty())
    return static_cast<uint64_t>(field_->choices[random.below(field_->choices.size())]) & low_bits(bits);
  if (pattern_ == Pattern::bits) return random.next() & low_bits(bits);
  uint64_t draw = pattern_ == Pattern::edges ? random.below(8) : 7;
  if (draw < 3) return edges_[random.below(edges_.size())];
  if (draw > 3) return plain(random);
  // A power of two or one of its neighbours, of either sign.
  uint64_t power = is_float(type) ? random.next() << fraction_bits(type)
                                  : (random.below(2) == 0 ? 1 : ~uint64_t{0}) << random.below(bits);
  return (power + random.below(3) - 1) & low_bits(bits);
}

}  // namespace ptxlab::launch
