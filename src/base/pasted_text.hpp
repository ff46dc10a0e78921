// What web pages and input methods leave in code: spaces that are not spaces, and punctuation that only looks right.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptxlab {

// Tells where comments and strings are, in which any character may stand.
enum class Syntax { cuda, ptx, toml, json };

struct Lookalike {
  int line = 0;
  int column = 0;  // in characters
  std::string complaint;

  std::string message(const std::string& file) const;
};

struct TidyText {
  std::string text;                   // line for line
  std::vector<Lookalike> lookalikes;  // the first of each line
  bool has_foreign_strings = false;   // with more than ASCII in them
};

// In code, odd spaces become plain ones and characters of no width go. PTX becomes ASCII throughout, as ptxas demands.
TidyText tidy(std::string_view text, Syntax syntax);

// The same, but a lookalike is an error in `name`.
std::string tidy_or_refuse(std::string_view text, Syntax syntax, const std::string& name);

}  // namespace ptxlab
