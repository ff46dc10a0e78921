#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::report {
namespace {

using diff::Change;

constexpr size_t short_diff = 30;

Span results_phrase(const prove::Results& results) {
  if (results.is_reordered && results.verdict != ResultsVerdict::tested)
    return {"The same sums, rounded differently", Style::caution};
  switch (results.verdict) {
    case ResultsVerdict::identical:
    case ResultsVerdict::proved: return {"Same results, proved", Style::good};
    case ResultsVerdict::bounded: return {"Same results, proved within bounds", Style::good};
    case ResultsVerdict::tested: return {"Same results in every test", Style::good};
    case ResultsVerdict::differ: return {"Not the same function", Style::bad};
    case ResultsVerdict::unsafe:
      return {results.hazard && results.hazard->kind == Fault::Kind::race ? "Unsafe: a race" : "Unsafe", Style::bad};
    case ResultsVerdict::unknown: break;
  }
  return {};
}

Span speed_phrase(const bench::Speed& speed, const std::string& candidate) {
  if (speed.verdict == SpeedVerdict::no_difference) return {"no faster or slower"};
  bool is_estimate = speed.source == SpeedSource::estimated;

  if (!is_estimate && speed.at_some_size(SpeedVerdict::faster) && speed.at_some_size(SpeedVerdict::slower))
    return {"which is faster depends on the size", Style::caution};
  if (speed.verdict == SpeedVerdict::inconclusive)
    return {is_estimate ? "too close to call without a GPU" : "no clear winner", Style::caution};
  if (speed.verdict != SpeedVerdict::faster && speed.verdict != SpeedVerdict::slower) return {};
  double factor = 1;
  for (const auto& point : speed.points)
    if (point.verdict == speed.verdict) factor = std::max({factor, point.ratio.estimate, 1 / point.ratio.estimate});
  bool is_faster = speed.verdict == SpeedVerdict::faster;
  std::string amount =
      factor >= 1.5 ? sformat("{:.2f}x", factor) : sformat("{:.1f}%", 100 * (is_faster ? 1 - 1 / factor : factor - 1));
  return {sformat("{} is {}{}{} {}", candidate, is_estimate ? "estimated to be " : "",
                  speed.points.size() > 1 ? "up to " : "", amount, name_of(speed.verdict)),
          is_faster ? Style::good : Style::bad};
}

const char* code_phrase(CodeVerdict verdict) {
  switch (verdict) {
    case CodeVerdict::identical: return "Identical machine code";
    case CodeVerdict::rescheduled: return "The same instructions, scheduled differently";
    case CodeVerdict::renamed: return "The same code in other registers";
    case CodeVerdict::added: return "A new kernel";
    case CodeVerdict::removed: return "No longer there";
    case CodeVerdict::different: break;
  }
  return "Different machine code";
}

std::string values_text(const std::vector<prove::NamedValue>& values, size_t most) {
  Strings texts;
  for (const auto& value : values)
    if (texts.size() < most) texts.push_back(value.name + " = " + value.value);
  return join(texts, ", ");
}

std::vector<Text> ptx_lines(const diff::PtxComparison& ptx) {
  auto count = [&](Change change) { return std::ranges::count(ptx.rows, change, &diff::Row::change); };
  if (ptx.verdict == diff::PtxVerdict::unknown) return {"unknown: " + ptx.reason};
  if (ptx.verdict == diff::PtxVerdict::same) return {"same"};
  if (count(Change::removed) + count(Change::added) == 0) return {"different: the same instructions in another order"};
  return {sformat("different: {} removed, {} added", counted(count(Change::removed), "line"), count(Change::added))};
}

}  // namespace

void add_witness(std::vector<Text>& lines, const prove::Witness& witness) {
  constexpr size_t most_shown = 6;
  int64_t hidden =
      witness.more_inputs + std::max<int64_t>(std::ssize(witness.inputs) - static_cast<int64_t>(most_shown), 0);
  std::string input = witness.inputs.empty() ? "an input of zeros" : values_text(witness.inputs, most_shown);
  if (hidden > 0) input += sformat(" and {} more", hidden);
  bool look_alike = witness.baseline.value == witness.candidate.value;
  lines[0] += ": ";
  lines[0] += {input, Style::code};
  lines[0] += " gives ";
  lines[0] += {witness.output + " = " + (look_alike ? witness.baseline.bits : witness.baseline.value), Style::code};
  lines[0] += " and ";
  lines[0] += {look_alike ? witness.candidate.bits : witness.candidate.value, Style::code};
  Strings circumstances;
  if (!witness.scalars.empty()) circumstances.push_back("with " + values_text(witness.scalars, 12));
  if (hidden == 0 && !witness.inputs.empty() && witness.output != "result")
    circumstances.emplace_back("all other inputs are 0");
  if (!circumstances.empty()) lines.emplace_back(join(circumstances, "; "));
}

std::vector<Text> launch_lines(const std::vector<Choice>& choices) {
  std::vector<Text> lines;
  for (const auto& choice : choices) {
    Text& line = lines.emplace_back(Text{choice.subject + ": ", {choice.value, Style::code}});
    if (choice.is_guess)
      line +=
          {sformat("  (guess{}{}; {})", choice.reason.empty() ? "" : ": ", choice.reason, choice.option), Style::dim};
  }
  return lines;
}

Text headline(const Report& report, const Comparison& comparison) {
  bool was_run = !comparison.launch.empty();
  if (comparison.code.verdict == CodeVerdict::identical && !was_run)
    return {{"Identical machine code.", Style::good}, report.command != "diff" ? " Write whichever reads better." : ""};
  Span results = comparison.results && comparison.results->verdict != ResultsVerdict::identical
                     ? results_phrase(*comparison.results)
                     : Span{};
  Span speed = comparison.speed ? speed_phrase(*comparison.speed, side_names(report, comparison)[1]) : Span{};
  Text text{results.text.empty() ? Span{code_phrase(comparison.code.verdict), Style::strong} : results};
  if (results.text.empty() && report.command == "compare" && !comparison.baseline_index)
    text = {{report.inputs.empty() ? "Two functions" : "Host functions", Style::strong}};
  Text floats = comparison.results ? float_phrase(*comparison.results) : Text{};
  if (!floats.spans.empty()) text = floats;
  if (!speed.text.empty()) (text += ", and ") += speed;
  Strings open;
  if (report.asks(Question::results) && comparison.results && comparison.results->verdict == ResultsVerdict::unknown &&
      floats.spans.empty())
    open.emplace_back("results");
  if (report.asks(Question::speed) && comparison.speed && comparison.speed->verdict == SpeedVerdict::not_measured)
    open.emplace_back("speed");
  if (!open.empty()) (text += "; ") += {listed(open) + " unknown", Style::caution};
  return text += ".";
}

std::vector<Text> code_lines(const Report& report, const Comparison& comparison) {
  const auto& code = comparison.code;
  std::vector<Text> lines = {name_of(code.verdict)};
  if (!comparison.baseline_index && !comparison.candidate_index)
    lines.insert(lines.end(), code.changes.begin(), code.changes.end());
  if (!comparison.baseline_index || !comparison.candidate_index) return lines;
  const auto& before = report.kernels[*comparison.baseline_index].resources;
  const auto& after = report.kernels[*comparison.candidate_index].resources;
  lines[0] += ": " + (before.instructions == after.instructions
                          ? counted(before.instructions, "instruction")
                          : sformat("{} -> {} instructions", before.instructions, after.instructions));
  Strings opcodes;
  for (const auto& [opcode, count] : code.opcodes) opcodes.push_back(sformat("{:+} {}", count, opcode));
  if (!opcodes.empty())
    lines[0] += {" (" + (opcodes.size() > 8 ? listed(opcodes) : join(opcodes, ", ")) + ")", Style::dim};
  if (before.registers == after.registers && before.registers > 0)
    lines[0] += ", " + counted(before.registers, "register");
  for (const auto& change : code.changes) lines.emplace_back(change);
  if (before.spill_bytes() != after.spill_bytes())
    lines.push_back({{sformat("spills {} -> {} bytes", before.spill_bytes(), after.spill_bytes()),
                      after.spill_bytes() > before.spill_bytes() ? Style::bad : Style::good}});
  return lines;
}

std::vector<Text> results_lines(const prove::Results& results) {
  std::vector<Text> lines = {name_of(results.verdict)};
  if (results.verdict == ResultsVerdict::tested && results.has_only_recorded_data) {
    lines[0] += ": no difference on the recorded data; not a proof";
  } else if (results.verdict == ResultsVerdict::tested && !results.sizes.empty()) {
    std::string sizes = short_count(results.sizes.front()) +
                        (results.sizes.size() > 1 ? " to " + short_count(results.sizes.back()) : "");
    lines[0] += sformat(": no difference in {}{} at n = {}, edge values included; not a proof",
                        counted(results.runs, "run"), results.device == DeviceKind::cpu ? " on the CPU" : "", sizes);
  }
  if (results.witness) add_witness(lines, *results.witness);
  if (lines[0].spans.size() == 1 && !results.reason.empty())
    lines[0] += ": " + results.reason;
  else if (!results.reason.empty())
    lines.emplace_back(results.reason);
  if (results.is_reordered && !has_float_verdicts(results))
    lines.emplace_back(sformat(
        "{}both add up the same terms, in another order or with other products fused: they differ only by rounding",
        results.reordered_at == 0 ? "" : sformat("at n = {}, ", short_count(results.reordered_at))));
  if (const auto& found = results.mismatches; found && results.is_exhaustive) {
    lines.emplace_back(sformat("{} of all {} inputs give different results{}", found->count, found->compared,
                               found->max_ulp ? sformat("; largest error {} ULP", *found->max_ulp) : ""));
  } else if (found) {
    Text& line = lines.emplace_back(
        sformat("{} of {} values differ in a run at n = {}", found->count, found->compared, short_count(found->n)));
    if (found->max_absolute > 0)
      line += sformat("; largest error {} (relative: {:.2g})",
                      found->max_ulp ? sformat("{} ULP", *found->max_ulp) : sformat("{:g}", found->max_absolute),
                      found->max_relative);
    if (found->max_ulp && found->max_relative < 1e-3 && !has_float_verdicts(results))
      line += {"  (--ulp, --rtol and --atol allow for rounding)", Style::dim};
  }
  bool is_proof = results.verdict == ResultsVerdict::proved || results.verdict == ResultsVerdict::bounded;
  for (const auto& assumption : results.assumptions)
    if (assumption.kind == "user" || assumption.kind == "limit" || is_proof)
      lines.push_back({{"assuming: " + assumption.text, assumption.kind == "user" ? Style::plain : Style::dim}});
  return lines;
}

Listing diff_listing(const Report& report, const std::string& title, const std::vector<diff::Row>& rows,
                     size_t most_rows) {
  Listing listing{title, {}, true};
  bool has_edits = std::ranges::any_of(
      rows, [](const diff::Row& row) { return row.change == Change::added || row.change == Change::removed; });
  size_t width = 0;
  for (size_t index = 0; index < std::min(rows.size(), most_rows); ++index)
    width = std::max(width, std::min<size_t>(rows[index].text.size(), 56));
  std::array<SourceLine, 2> last_shown;
  for (size_t index = 0; index < std::min(rows.size(), most_rows); ++index) {
    const diff::Row& row = rows[index];
    bool is_old = row.change == Change::removed || row.change == Change::moved_away;
    bool is_move = row.change == Change::moved_away || row.change == Change::moved_here;
    if (row.change == Change::moved_away && has_edits) continue;
    if (row.change == Change::same || row.change == Change::gap || (is_move && has_edits)) {
      listing.lines.push_back({{row.change == Change::gap ? "  ..." : "  " + row.text, Style::dim}});
      continue;
    }
    Text& line = listing.lines.emplace_back(
        Text{{sformat("{} {:{}}", is_old ? '-' : '+', row.text, width), is_old ? Style::bad : Style::good}});
    if (row.source.line == 0) continue;
    bool is_new_line = std::exchange(last_shown.at(is_old ? 0 : 1), row.source) != row.source;
    std::string source(is_new_line ? cut_to(trim(report.source_text(row.source)), 60) : "");
    line += {"  " + place_text(report, row.source) + (source.empty() ? "" : ": " + source), Style::dim};
  }
  if (rows.size() > most_rows)
    listing.lines.push_back({{sformat("  ... and {} (--full shows them)",
                                      counted(std::ssize(rows) - static_cast<int64_t>(most_rows), "more line")),
                              Style::dim}});
  return listing;
}

namespace {

void add_results(Facts& facts, const Report& report, const prove::Results& results) {
  std::vector<Text> lines = results_lines(results);
  if (report.devices.size() > 1 && !results.card.empty()) lines.push_back({{"run by " + results.card, Style::dim}});
  facts.items.emplace_back("results", lines);
  if (!has_float_verdicts(results)) return;
  facts.items.emplace_back("math", math_lines(*results.math));
  if ((results.math->verdict != MathVerdict::differ && results.math->verdict != MathVerdict::unknown) ||
      results.accuracy->verdict == AccuracyVerdict::worse)
    facts.items.emplace_back("accuracy", accuracy_lines(*results.accuracy, report.command == "expr"));
}

}  // namespace

void add_comparison(Document& document, const Report& report, const Comparison& comparison,
                    const ViewOptions& options) {
  Text title{{title_of(report, comparison), Style::strong}, "  "};
  for (const auto& span : headline(report, comparison).spans) title += span;
  document.emplace_back(Heading{title});
  Facts facts;
  if (!report.cannot_launch.empty())
    facts.items.emplace_back("refused", std::vector<Text>{{{report.cannot_launch, Style::bad}}});
  for (const auto& caveat : comparison.results ? comparison.results->caveats : std::vector<prove::Caveat>{})
    facts.items.emplace_back("caveat", std::vector<Text>{{{caveat.message, Style::caution}}});
  if (comparison.ptx.verdict != diff::PtxVerdict::unknown || (report.command == "compare" && comparison.baseline_index))
    facts.items.emplace_back("ptx", ptx_lines(comparison.ptx));
  facts.items.emplace_back("code", code_lines(report, comparison));
  if (!comparison.why.empty())
    facts.items.emplace_back("why", std::vector<Text>(comparison.why.begin(), comparison.why.end()));
  if (comparison.results && report.asks(Question::results)) add_results(facts, report, *comparison.results);
  if (comparison.speed && report.asks(Question::speed))
    facts.items.emplace_back("speed", speed_lines(*comparison.speed));
  if (!comparison.launch.empty() && report.command != "expr")
    facts.items.emplace_back("launch", launch_lines(comparison.launch));
  document.emplace_back(facts);
  if (comparison.results && comparison.results->accuracy && (options.is_full || options.is_page))
    add_errors(document, *comparison.results->accuracy, side_names(report, comparison));
  size_t most_rows = options.is_full || options.shows_whole_diffs ? SIZE_MAX
                     : options.is_page                            ? 20 * short_diff
                                                                  : short_diff;
  if (!comparison.ptx.rows.empty() && (options.is_full || options.is_page || comparison.code.rows.empty()))
    document.emplace_back(diff_listing(report, "PTX", comparison.ptx.rows, most_rows));
  if (!comparison.code.rows.empty())
    document.emplace_back(diff_listing(report, "SASS", comparison.code.rows, most_rows));
  if (comparison.speed && !comparison.speed->points.empty() &&
      (report.command != "expr" || options.is_full || report.devices.size() > 1))
    add_speed_details(document, report, comparison);
  for (auto index : {comparison.baseline_index, comparison.candidate_index})
    if (index && options.is_page) add_side_by_side(document, report, report.kernels[*index]);
}

}  // namespace ptxlab::report
