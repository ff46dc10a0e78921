#include "support/encoding.hpp"

#include <iconv.h>

#include <cerrno>
#include <memory>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace ptxlab {
namespace {

using namespace std::string_view_literals;

std::optional<std::string> converted(std::string_view bytes, const char* encoding, const std::string& name) {
  iconv_t opened = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw Error("{}: it is not UTF-8, and this system's iconv cannot read {}; save it as UTF-8", name, encoding);
  std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);
  std::string input(bytes);
  std::string output(3 * input.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  size_t unread = input.size();
  size_t room = output.size();
  if (::iconv(opened, &from, &unread, &to, &room) == static_cast<size_t>(-1)) return std::nullopt;
  output.resize(output.size() - room);
  return output;
}

// By its byte order mark, or else by the zeros of a first character that is ASCII.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.size() < 4) return bytes == "\xff\xfe" ? "UTF-16LE" : nullptr;
  if (bytes.starts_with("\xff\xfe\0\0"sv) || (bytes[0] != 0 && bytes.substr(1, 3) == "\0\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  return bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0) ? "UTF-16BE" : nullptr;
}

// Pasting makes files in which some lines are UTF-8 and others are not.
DecodedText decode_lines(std::string_view text, const std::string& name) {
  DecodedText decoded{.encoding = Encoding::single_byte};
  bool is_all_gbk = converted(text, "GB18030", name).has_value();
  int number = 0;
  for (std::string_view line : lines_of(text)) {
    ++number;
    bool is_plain = is_all_gbk ? is_ascii(line) : is_utf8(line);
    auto read = is_plain ? std::string(line) : converted(line, "GB18030", name);
    // In these, too, a second byte can be a backslash's.
    for (const char* encoding : {"CP932", "BIG5"})
      if (!read && contains(line, "\\")) read = converted(line, encoding, name);
    if (read && !is_plain) decoded.encoding = Encoding::double_byte;
    if (read && trim(line).ends_with('\\') && !trim(*read).ends_with('\\') && decoded.false_continuation == 0)
      decoded.false_continuation = number;
    if (!read) read = converted(line, "CP1252", name);
    decoded.text += (read ? *read : *converted(line, "ISO-8859-1", name)) + "\n";
  }
  return decoded;
}

}  // namespace

bool is_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char c) { return (c & 0x80) == 0; });
}

bool is_utf8(std::string_view bytes) {
  for (Character next; !bytes.empty(); bytes.remove_prefix(next.bytes.size()))
    if (next = first_character(bytes); next.point < 0) return false;
  return true;
}

std::string with_plain_lines(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.ends_with('\x1a')) text.remove_suffix(1);
  std::string plain;
  plain.reserve(text.size());
  for (size_t end = text.find('\r'); end != std::string_view::npos; end = text.find('\r')) {
    plain.append(text.substr(0, end)).append("\n");
    text.remove_prefix(end + (text.substr(end + 1).starts_with('\n') ? 2 : 1));
  }
  return plain.append(text);
}

DecodedText decode_text(std::string_view bytes, const std::string& name) {
  if (const char* encoding = wide_encoding_of(bytes)) {
    auto text = converted(bytes, encoding, name);
    if (!text) throw Error("{}: it starts as {} text, but is damaged or is not text", name, encoding);
    return {with_plain_lines(*text), Encoding::wide};
  }
  std::string text = with_plain_lines(bytes);
  return is_ascii(text) || is_utf8(text) ? DecodedText{std::move(text)} : decode_lines(text, name);
}

std::string read_text(const std::string& path, size_t most_bytes) {
  return decode_text(read_file(path, most_bytes), path).text;
}

}  // namespace ptxlab
