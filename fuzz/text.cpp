// Any bytes as a saved text file, in each syntax.
#include "base/encoding.hpp"
#include "base/location.hpp"
#include "base/pasted_text.hpp"
#include "code/toolchain/sources.hpp"
#include "target.hpp"

void parse_input(const std::string& input) {
  using namespace ptxlab;
  recorded_path(input);
  std::string text = decode_text(input, "input").text;
  for (Syntax syntax : {Syntax::cuda, Syntax::ptx, Syntax::toml, Syntax::json}) tidy(text, syntax);
  for (std::string_view line : lines_of(text)) toolchain::included_by(line);
}
