#pragma once

#include "api/command/context.hpp"

// Each command turns its settings into a report.
namespace ptxlab::command {

report::Report compare(Context& context, const CompareSettings& settings);
report::Report compare_expressions(Context& context, const ExprSettings& settings);
report::Report tune_kernel(Context& context, const TuneSettings& settings);
report::Report run_kernel(Context& context, const RunSettings& settings);
// Nothing unless the file is a recording or a whole program, and no option asks for one launch.
std::optional<report::Report> run_whole(Context& context, const RunSettings& settings);
report::Report record(Context& context, const RecordSettings& settings);
report::Report explain_kernels(Context& context, const ExplainSettings& settings);
report::Report show(Context& context, const ShowSettings& settings);
report::Report diff_builds(Context& context, const DiffSettings& settings);
report::Report probe(Context& context, const ProbeSettings& settings);
report::Report doctor(Context& context);

}  // namespace ptxlab::command
