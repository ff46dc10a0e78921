#pragma once

#include "report/report.hpp"

namespace ptxlab::report {

std::string to_json(const Report& report);
// `name` locates errors.
Report from_json(std::string_view text, const std::string& name);

}  // namespace ptxlab::report
