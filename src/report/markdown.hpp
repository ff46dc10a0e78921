#pragma once

#include "report/document.hpp"

namespace ptxlab::report {

// GitHub's dialect.
std::string to_markdown(const Document& document);

}  // namespace ptxlab::report
