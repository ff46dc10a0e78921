#pragma once

#include "report/document.hpp"

namespace ptxlab::report {

// One page that needs nothing but itself.
std::string to_html(const Document& document, const std::string& title);

// A picture that also stands alone as a file.
std::string to_svg(const Chart& chart);

// Safe in an element's content and in a quoted attribute.
std::string html_escaped(std::string_view text);

}  // namespace ptxlab::report
