#pragma once

#include <string>
#include <string_view>

namespace ptxlab {

enum class Encoding { utf8, wide, double_byte, single_byte };

struct DecodedText {
  std::string text;  // UTF-8 with no byte order mark, and a line feed alone at the end of each line
  Encoding encoding = Encoding::utf8;
  // The first line that ends in a two-byte character whose second byte is a backslash's; 0 if there is none. A compiler
  // joins the next line to it.
  int false_continuation = 0;
};

// Reads UTF-8, UTF-16, UTF-32, GBK or Windows-1252. Of Shift JIS and Big5 it knows only where a comment ends. `name` is
// for errors.
DecodedText decode_text(std::string_view bytes, const std::string& name);

bool is_ascii(std::string_view bytes);
bool is_utf8(std::string_view bytes);

// A text file, decoded. Past `most_bytes` it is refused.
std::string read_text(const std::string& path, size_t most_bytes);

}  // namespace ptxlab
