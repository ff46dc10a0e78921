// A rough reading of the user's source, before preprocessing, for what only its text shows.
#pragma once

#include "code/toolchain/compile.hpp"

namespace ptxlab::toolchain {

struct SourceToken {
  std::string text;  // a word, a number, an operator, or `"` for any literal in quotes
  int line = 0;
  bool is_in_directive = false;
  bool follows_space = false;
};
using SourceTokens = std::vector<SourceToken>;

// Without the comments.
SourceTokens source_tokens(std::string_view text);

// Whether it takes nvcc, and not just the host's compiler.
bool is_cuda(const CompileJob& job);
// Whether the file itself defines main().
bool defines_main(const CompileJob& job);
// Whether it or one of its headers has this word.
bool mentions_name(const CompileJob& job, const std::string& name);

}  // namespace ptxlab::toolchain
