// Any bytes as a saved text file, in each syntax.
#include "support/encoding.hpp"
#include "support/location.hpp"
#include "support/pasted_text.hpp"
#include "target.hpp"
#include "toolchain/sources.hpp"

void parse_input(const std::string& input) {
  using namespace ptxlab;
  recorded_path(input);
  std::string text = decode_text(input, "input").text;
  for (Syntax syntax : {Syntax::cuda, Syntax::ptx, Syntax::toml, Syntax::json}) tidy(text, syntax);
  for (std::string_view line : lines_of(text)) toolchain::included_by(line);
}
