#pragma once

#include "report/document.hpp"

namespace ptxlab::report {

struct Terminal {
  bool has_colour = false;
  size_t width = 120;
};

std::string to_terminal(const Document& document, const Terminal& terminal);

// A chart drawn with characters.
std::vector<Text> plot(const Chart& chart);

}  // namespace ptxlab::report
