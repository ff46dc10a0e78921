#include "code/toolchain/source_tokens.hpp"

#include "code/toolchain/sources.hpp"

namespace ptxlab::toolchain {
namespace {

size_t token_length(std::string_view rest) {
  auto up_to = [&](std::string_view end) { return std::min(rest.find(end, 2), rest.size()); };
  if (rest.starts_with("//")) return up_to("\n");
  if (rest.starts_with("/*")) return up_to("*/") + 2;
  size_t length = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n')
      length += rest[length] == '\\' ? 2 : 1;
    return length + 1;
  }
  while (is_word_character(rest[0]) && length < rest.size() &&
         (is_word_character(rest[length]) || (is_digit(rest[0]) && (rest[length] == '.' || rest[length] == '\''))))
    ++length;
  for (std::string_view known : {"\\\n", "<<<", ">>>", "<<=", ">>=", "<<", ">>", "++", "--", "+=", "-=", "*=", "/=",
                                 "%=",   "&=",  "|=",  "^=",  "==",  "!=", "<=", ">=", "&&", "||", "::", "->"})
    if (rest.starts_with(known)) return known.size();
  return length;
}

}  // namespace

SourceTokens source_tokens(std::string_view text) {
  SourceTokens tokens;
  SourceToken next{.line = 1};
  while (!text.empty()) {
    std::string_view piece = text.substr(0, token_length(text));
    text.remove_prefix(piece.size());
    next.is_in_directive = piece == "#" || (next.is_in_directive && piece != "\n");
    next.text = piece[0] == '"' || piece[0] == '\'' ? "\"" : piece;
    bool is_blank = is_space(piece[0]) || piece == "\\\n" || piece.starts_with("//") || piece.starts_with("/*");
    if (!is_blank) tokens.push_back(next);
    next.follows_space = is_blank;
    next.line += static_cast<int>(std::ranges::count(piece, '\n'));
  }
  return tokens;
}

bool is_cuda(const CompileJob& job) {
  if (one_of(extension_of(job.path), {".cu", ".cuh"})) return true;
  return std::ranges::any_of(source_tokens(read_sources(job).at(0).tidied.text),
                             [](const SourceToken& token) { return one_of(token.text, {"<<<", "__global__"}); });
}

bool defines_main(const CompileJob& job) {
  SourceTokens tokens = source_tokens(read_sources(job).at(0).tidied.text);
  return !std::ranges::search(tokens, Strings{"int", "main", "("}, {}, &SourceToken::text).empty();
}

bool mentions_name(const CompileJob& job, const std::string& name) {
  return std::ranges::any_of(read_sources(job), [&](const Source& source) {
    return std::ranges::count(source_tokens(source.tidied.text), name, &SourceToken::text) > 0;
  });
}

}  // namespace ptxlab::toolchain
