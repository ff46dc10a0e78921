#pragma once

#include "report/document.hpp"

namespace ptxlab::report {

// GitHub's dialect. Blocks that would take it past `most_bytes` are left out, and it says so.
std::string to_markdown(const Document& document, size_t most_bytes = SIZE_MAX);

}  // namespace ptxlab::report
