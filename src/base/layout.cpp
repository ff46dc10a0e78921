#include "base/layout.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {

Layout Layout::of(Scalar type) { return {name_of(type), static_cast<uint64_t>(size_of(type)), {{.type = type}}}; }

bool Layout::holds_pointers() const { return std::ranges::any_of(fields, &Field::is_pointer); }

Layout Layout::with_gaps() const {
  Layout whole{name, size};
  uint64_t end = 0;
  auto fill_to = [&](uint64_t next) {
    for (uint64_t bytes = 0; end < next; end += bytes) {
      bytes = std::min<uint64_t>(std::bit_floor(next - end), uint64_t{1} << std::countr_zero(end | size | 8));
      whole.fields.push_back(
          {.path = sformat("+{}", end), .offset = end, .type = integer_type(bytes, false), .is_gap = true});
    }
  };
  for (const Field& field : fields) {
    fill_to(field.offset);
    whole.fields.push_back(field);
    end = field.offset + field.count * size_of(field.type);
  }
  fill_to(size);
  return whole;
}

std::string Layout::shape() const {
  std::string text = std::to_string(size);
  for (const Field& field : fields) {
    std::string kind = !field.is_pointer ? name_of(field.type)
                       : field.target    ? "*(" + field.target->shape() + ")"
                                         : "*";
    text += sformat(" {}:{}x{}", field.offset, kind, field.count);
  }
  return text;
}

std::string Layout::path_at(uint64_t offset) const {
  std::string path = sformat("[{}]", offset / size);
  offset %= size;
  for (Layout whole = with_gaps(); const Field& field : whole.fields) {
    uint64_t index = (offset - field.offset) / size_of(field.type);
    if (offset >= field.offset && index < field.count)
      return path + field.path + (field.count > 1 ? sformat("[{}]", index) : "");
  }
  return path;
}

}  // namespace ptxlab
