#include "base/layout.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {

Layout Layout::of(Scalar type) { return {name_of(type), static_cast<uint64_t>(size_of(type)), {{.type = type}}}; }

bool Layout::holds_pointers() const { return std::ranges::any_of(fields, &Field::is_pointer); }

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
  for (const Field& field : fields) {
    uint64_t index = (offset - field.offset) / size_of(field.type);
    if (offset >= field.offset && index < field.count)
      return path + field.path + (field.count > 1 ? sformat("[{}]", index) : "");
  }
  return path;
}

}  // namespace ptxlab
