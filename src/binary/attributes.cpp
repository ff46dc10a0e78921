#include "binary/attributes.hpp"

#include <array>

#include "support/format.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace ptxlab::binary {

std::vector<Attribute> read_attributes(const Bytes& section) {
  std::vector<Attribute> attributes;
  for (Cursor cursor(section); !cursor.at_end();) {
    auto format = cursor.read<uint8_t>();
    Attribute attribute{cursor.read<AttributeId>()};
    auto value = cursor.read<uint16_t>();
    switch (format) {
      case 1: attribute.value = 1; break;
      case 2: attribute.value = value & 0xff; break;
      case 3: attribute.value = value; break;
      case 4: attribute.payload = cursor.take(value, "an attribute"); break;
      default: section.fail(cursor.offset() - 4, "an attribute has an unknown format");
    }
    attributes.push_back(std::move(attribute));
  }
  return attributes;
}

bool affects_launch(AttributeId id) {
  constexpr auto ignored = std::to_array<uint8_t>({
      0x0a, 0x17, 0x19, 0x45, 0x4c,  // parameters and barriers: read into fields
      0x0f,                          // external symbols: the relocations name them
      0x1b,                          // the register limit, as opposed to the usage
      0x35, 0x36, 0x37, 0x5a, 0x5f,  // toolchain versions and work-arounds
      0x1c, 0x1d, 0x25, 0x27, 0x28, 0x29, 0x2d, 0x2e, 0x31, 0x34, 0x39, 0x40, 0x44, 0x46, 0x47, 0x55,  // code indexes
  });
  return std::ranges::find(ignored, static_cast<uint8_t>(id)) == ignored.end();
}

std::string attribute_name(AttributeId id) {
  switch (static_cast<uint8_t>(id)) {
    case 0x04: return "reads blockIdx.z";
    case 0x05: return "launch bounds";
    case 0x10: return "required block";
    case 0x1e: return "call stack";
    case 0x38: return "mbarriers";
    case 0x3d: return "cluster shape";
    case 0x3e: return "explicit cluster";
    case 0x3f: return "largest cluster";
    default: return sformat("attribute {:#04x}", static_cast<uint8_t>(id));
  }
}

std::string attribute_text(const Attribute& attribute) {
  const Bytes& payload = attribute.payload;
  if (payload.view().find_first_not_of('\0') == std::string_view::npos)
    return attribute.value == 0 ? "" : std::to_string(attribute.value);
  if (payload.size() % 4 != 0 || payload.size() > 16) return digest_of(payload.view()).hex();
  Strings words;
  for (Cursor cursor(payload); !cursor.at_end();) words.push_back(std::to_string(cursor.read<uint32_t>()));
  return join(words, ",");
}

}  // namespace ptxlab::binary
