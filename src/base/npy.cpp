#include "base/npy.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

// The header is a Python dictionary with three keys.
std::string header_value(const Bytes& header, std::string_view key) {
  std::string text = replace_all(std::string(header.view()), "\"", "'");
  size_t colon = text.find(':', text.find(sformat("'{}'", key)));
  if (colon == std::string::npos) header.fail(0, sformat("the header has no '{}'", key));
  Strings values = split_outside_brackets(text.substr(colon + 1, text.rfind('}') - colon - 1), ',');
  std::string value = values.empty() ? "" : values[0];
  // Python 2 wrote a length as 3L.
  std::erase_if(value, [](char c) { return contains("'() L", {&c, 1}); });
  return value;
}

}  // namespace

std::string npy_of(const Layout& element, std::string_view content) {
  Scalar type = element.fields.at(0).type;
  if (std::ranges::any_of(element.fields, [&](const Field& field) { return field.type != type; })) type = Scalar::u8;
  if (type == Scalar::bf16) type = Scalar::u16;
  uint64_t width = element.size / size_of(type);
  char kind = type == Scalar::boolean ? 'b' : is_float(type) ? 'f' : is_signed(type) ? 'i' : 'u';
  std::string header =
      sformat("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({},{}), }}", size_of(type) == 1 ? '|' : '<', kind,
              size_of(type), content.size() / element.size, width > 1 ? sformat(" {}", width) : "");
  std::string file("\x93NUMPY\1\0", 8);
  header.resize(round_up(file.size() + 2 + header.size() + 1, 64) - file.size() - 3, ' ');
  append_raw(file, static_cast<uint16_t>(header.size() + 1));
  return file.append(header).append("\n").append(content);
}

NpyArray read_npy(const Bytes& file) {
  if (file.view().starts_with("PK"))
    file.fail(0, "this is a .npz or a torch archive; save one array with numpy.save()");
  if (!file.view().starts_with("\x93NUMPY")) file.fail(0, "not a .npy file; save the array with numpy.save()");
  Cursor cursor(file);
  cursor.take(6, "the signature");
  bool is_first_version = (cursor.read<uint16_t>() & 0xff) == 1;
  Bytes header = cursor.take(is_first_version ? cursor.read<uint16_t>() : cursor.read<uint32_t>(), "the header");

  if (header.view().ends_with('\r')) header.fail(0, "its line ends were converted as a text file's; copy it as binary");

  std::string format = header_value(header, "descr");
  auto size = format.size() == 3 && is_digit(format[2]) ? format[2] - '0' : 0;
  auto type = size == 0          ? std::nullopt
              : format[1] == 'b' ? Scalar::boolean
                                 : scalar_named(sformat("{}{}", format[1], 8 * size));
  if (!type || size_of(*type) != size) header.fail(0, sformat("the element type '{}' is not supported", format));

  uint64_t count = 1;
  int long_axes = 0;
  for (const auto& text : split(header_value(header, "shape"), ',')) {
    if (text.empty()) continue;
    int64_t length = parse_integer(text).value_or(-1);
    if (length < 0 || __builtin_mul_overflow(count, length, &count) || count > file.size())
      header.fail(0, "the shape does not fit the file");
    long_axes += length > 1 ? 1 : 0;
  }
  if (long_axes > 1 && header_value(header, "fortran_order") == "True")
    header.fail(0, "the array is in Fortran order; save numpy.ascontiguousarray() of it, or of its transpose");

  NpyArray array{*type, std::string(cursor.take(count * size, "the array").view())};

  if (format[0] == '>')
    for (auto start = array.content.begin(); start != array.content.end(); start += size)
      std::reverse(start, start + size);
  return array;
}

}  // namespace ptxlab
