#include "report/report.hpp"

namespace ptxlab::report {

std::string Report::source_text(const SourceLine& place) const {
  auto found = std::ranges::lower_bound(sources, place, {}, &SourceText::place);
  return found != sources.end() && found->place == place ? found->text : "";
}

}  // namespace ptxlab::report
