#pragma once

#include "report/report.hpp"

namespace ptxlab::report {

// A row for each comparison and size; for a report without comparisons, a row for each kernel or tool.
std::string to_csv(const Report& report);

}  // namespace ptxlab::report
