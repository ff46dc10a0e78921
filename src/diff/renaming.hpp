#pragma once

#include "sass/instruction.hpp"

namespace ptxlab::diff {

// Whether `after` is `before` with its registers renamed, one to one and the same way throughout. The words are the
// instructions' bits with bank offsets cleared. A true answer is sound; some renamings go unrecognised.
bool is_renaming(const sass::Listing& before, const std::vector<sass::Word>& before_words, const sass::Listing& after,
                 const std::vector<sass::Word>& after_words, int arch_number);

}  // namespace ptxlab::diff
