#include "base/encoding.hpp"

#include <iconv.h>

#include <cerrno>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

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

bool is_high(char byte) { return (byte & 0x80) != 0; }

// Western text often passes for GBK, an accent and the letter after it making one character. But in Chinese most pairs
// have two high bytes, and do not stand inside a Latin word.
bool looks_chinese(std::string_view text) {
  int lead = 0;
  for (std::string_view line : lines_of(text)) {
    auto byte = [&](size_t at) { return at < line.size() ? line[at] : ' '; };
    auto is_common = [&](size_t at) { return static_cast<unsigned char>(byte(at)) > 0xa0; };
    for (size_t at = is_utf8(line) ? line.size() : 0; at < line.size(); ++at) {
      if (!is_high(line[at])) continue;
      bool is_in_word = is_letter(byte(at - 1)) && is_letter(byte(at + 2));
      lead += is_common(at) && is_common(at + 1) && !is_in_word ? 1 : -1;
      ++at;
    }
  }
  return lead > 0;
}

// The line, if it is a comment that an editor for Chinese or Japanese would show without the backslash at its end.
std::optional<std::string> without_false_backslash(std::string_view line, const std::string& name) {
  std::string_view text = trim(line);
  if (!text.ends_with('\\') || !contains(text, "//") || !is_high(text[text.size() - 2])) return std::nullopt;
  for (const char* encoding : {"GB18030", "CP932", "BIG5"})
    if (auto read = converted(line, encoding, name); read && !trim(*read).ends_with('\\')) return read;
  return std::nullopt;
}

// A few bytes of GBK are often valid UTF-8 too, but seldom of these kinds.
bool is_surely_utf8(std::string_view line) {
  bool has_long_character = std::ranges::any_of(line, [](char byte) { return (byte & 0xe0) == 0xe0; });
  return is_ascii(line) || (is_utf8(line) && (has_long_character || contains(line, "\u00a0")));
}

std::string from_western(std::string_view line, const std::string& name) {
  auto read = converted(line, "CP1252", name);
  return read ? *read : *converted(line, "ISO-8859-1", name);
}

// Pasting makes files in which some lines are UTF-8 and others are not.
DecodedText decode_lines(std::string_view text, const std::string& name) {
  DecodedText decoded{.encoding = Encoding::single_byte};
  bool is_chinese = looks_chinese(text);
  int number = 0;
  for (std::string_view line : lines_of(text)) {
    ++number;
    auto read = without_false_backslash(line, name);
    if (!read && is_chinese && !is_surely_utf8(line)) read = converted(line, "GB18030", name);
    if (read) decoded.encoding = Encoding::double_byte;
    if (read && trim(line).ends_with('\\') && !trim(*read).ends_with('\\') && decoded.false_continuation == 0)
      decoded.false_continuation = number;
    if (!read) read = is_utf8(line) ? std::string(line) : from_western(line, name);
    decoded.text += *read + "\n";
  }
  return decoded;
}

// With line feeds alone, and without a UTF-8 byte order mark or the Ctrl-Z with which DOS ends a file.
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

}  // namespace

bool is_ascii(std::string_view bytes) { return std::ranges::none_of(bytes, is_high); }

bool is_utf8(std::string_view bytes) {
  for (Character next; !bytes.empty(); bytes.remove_prefix(next.bytes.size()))
    if (next = first_character(bytes); next.point < 0) return false;
  return true;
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
