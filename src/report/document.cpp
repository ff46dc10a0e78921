#include "report/document.hpp"

namespace ptxlab::report {

std::string Text::plain() const {
  std::string text;
  for (const auto& span : spans) text += span.text;
  return text;
}

}  // namespace ptxlab::report
