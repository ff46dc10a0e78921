#pragma once

#include "api/command/settings.hpp"
#include "api/report/report.hpp"

namespace ptxlab::command {

class DeviceAccess;

report::Report compare(const Settings& settings);
report::Report compare(const Settings& settings, DeviceAccess& access);
report::Report compare_expressions(const Settings& settings);
report::Report probe(const Settings& settings);
report::Report explain_kernels(const Settings& settings);
report::Report show(const Settings& settings);
report::Report diff_builds(const Settings& settings);
report::Report run_kernel(const Settings& settings);
report::Report doctor(const Settings& settings);

// Whether the report holds any of these --fail-on findings.
bool has_finding(const report::Report& report, const Strings& findings);

}  // namespace ptxlab::command
