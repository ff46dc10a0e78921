#pragma once

#include "api/report/document.hpp"
#include "api/report/report.hpp"

namespace ptxlab::report {

struct ViewOptions : RenderOptions {
  bool is_page = false;
};

Document view(const Report& report, const ViewOptions& options);

// The parts that views share.
void add_comparison(Document& document, const Report& report, const Comparison& comparison, const ViewOptions& options);
void add_speed_details(Document& document, const Report& report, const Comparison& comparison);
void add_build_changes(Document& document, const Report& report, const ViewOptions& options);
void add_tuning(Document& document, const Report& report, const ViewOptions& options);
void add_run(Document& document, const Report& report, const ViewOptions& options);
void add_program_run(Document& document, const Report& report, const ViewOptions& options);
// For a table. A framework's kernels have names of thousands of letters.
std::string short_label(const KernelEntry& kernel);
// Of a recording's kernels, by their part in the program.
void add_ranking(Document& document, const Report& report);
// What the changed kernels of a recording add up to.
void add_program_time(Document& document, const Report& report);
std::vector<Text> launch_lines(const std::vector<Choice>& choices);
void add_expression_costs(Document& document, const Report& report);
void add_profile(Document& document, const cost::Profile& profile);
void add_breaches(Document& document, const Report& report, const ViewOptions& options);
void add_explanations(Document& document, const Report& report, const ViewOptions& options);
void add_shown_kernels(Document& document, const Report& report, const ViewOptions& options);
void add_side_by_side(Document& document, const Report& report, const KernelEntry& kernel);
Listing diff_listing(const Report& report, const std::string& title, const std::vector<diff::Row>& rows,
                     size_t most_rows);
Text headline(const Report& report, const Comparison& comparison);
std::vector<Text> code_lines(const Report& report, const Comparison& comparison);
std::vector<Text> results_lines(const prove::Results& results);
// Ends the first line with the witness, and adds its circumstances.
void add_witness(std::vector<Text>& lines, const prove::Witness& witness);
// Whether mathematics and accuracy say more than the bits do.
bool has_float_verdicts(const prove::Results& results);
// Empty where the bits say it best.
Text float_phrase(const prove::Results& results);
std::vector<Text> math_lines(const prove::Math& math);
std::vector<Text> accuracy_lines(const prove::Accuracy& accuracy, bool counts_ulp);
void add_errors(Document& document, const prove::Accuracy& accuracy, const std::array<std::string, 2>& names);
std::vector<Text> speed_lines(const bench::Speed& speed);

// "a vs b", or "k: old.cu vs new.cu".
std::string title_of(const Report& report, const Comparison& comparison);
// The shortest names that tell the two sides apart.
std::array<std::string, 2> side_names(const Report& report, const Comparison& comparison);
// "line 12" in an input, "tile.cuh:12" elsewhere, and nothing for an unknown line.
std::string place_text(const Report& report, const SourceLine& place);
std::string resources_text(const KernelEntry& kernel);
std::string duration_text(double seconds);
// "+0.21% [+0.15, +0.27]", or "2.31x [2.30, 2.33]" for a large ratio.
std::string ratio_text(const stats::Ratio& ratio);

}  // namespace ptxlab::report
