#include "analysis/explain/analysis.hpp"
#include "api/report/views.hpp"
#include "base/error.hpp"

namespace ptxlab::report {
namespace {

using explain::ReadKind;

std::string percent(double fraction) { return sformat("{:.0f}%", 100 * fraction); }

Text reads_text(const std::vector<explain::ParameterRead>& reads, const ViewOptions& options) {
  constexpr std::array phrases = {"as a direct operand",           "into a register",
                                  "into a uniform register",       "in place, at a run-time index",
                                  "in place, through its address", "copied to the stack"};
  if (reads.empty()) return {{"unused", Style::caution}};
  Text text;
  for (size_t kind = 0; kind < phrases.size(); ++kind) {
    Strings instructions;
    for (const auto& read : reads)
      if (read.kind == static_cast<ReadKind>(kind) && !read.instruction.empty())
        instructions.push_back(read.instruction);
    if (std::ranges::count(reads, static_cast<ReadKind>(kind), &explain::ParameterRead::kind) == 0) continue;
    text += std::string(text.spans.empty() ? "" : "; ") + phrases.at(kind);
    bool shows_text = options.is_full || instructions.size() == reads.size();
    if (!instructions.empty())
      text += {" (" +
                   (shows_text ? listed(instructions, options.is_full ? SIZE_MAX : 1)
                               : counted(std::ssize(instructions), "instruction")) +
                   ")",
               Style::dim};
  }
  return text;
}

void add_parameters(Document& document, const KernelEntry& kernel, const ViewOptions& options) {
  if (kernel.parameters.empty()) return;
  document.emplace_back(Heading{
      {{"Parameters", Style::strong}, " are in constant bank 0, not in registers, until an instruction loads them."},
      2});
  Table table{{"name", "type", "bytes", "at", "read"}, "llrll"};
  for (const auto& parameter : kernel.parameters)
    table.rows.push_back({parameter.name, parameter.type, std::to_string(parameter.size),
                          sformat("c[0x0][{:#x}]", parameter.offset),
                          parameter.reads ? reads_text(*parameter.reads, options) : Text{}});
  document.emplace_back(table);
}

std::string live_values_text(const Report& report, const std::vector<explain::LiveValue>& values,
                             const ViewOptions& options) {
  Strings named;
  Strings unnamed;
  size_t in_named = 0;
  for (const auto& value : values) {
    size_t count = value.registers.size();
    if (value.name.empty())
      unnamed.push_back(sformat(
          "{} {}", count, value.made_at.line == 0 ? "of unknown origin" : "from " + place_text(report, value.made_at)));
    else
      named.push_back(count > 1 ? sformat("{} ({})", value.name, count) : value.name);
    in_named += value.name.empty() ? 0 : count;
  }
  Strings parts;
  if (!named.empty()) parts.push_back(sformat("{} for {}", in_named, listed(named, options.is_full ? SIZE_MAX : 60)));
  if (!unnamed.empty()) parts.push_back("unnamed: " + listed(unnamed, options.is_full ? SIZE_MAX : 8));
  return join(parts, "; ");
}

void add_pressure(Document& document, const Report& report, const explain::RegisterUsage& register_usage,
                  const ViewOptions& options) {
  constexpr size_t most_lines = 6;
  constexpr int bar_width = 24;
  if (register_usage.pressure.size() < 2) return;
  auto lines = register_usage.pressure;
  std::ranges::stable_sort(lines, std::greater(), [&](const explain::LinePressure& line) {
    return std::pair(line.live, line.source == register_usage.peak_at);
  });
  if (!options.is_full) lines.resize(std::min(lines.size(), most_lines));
  std::ranges::sort(lines, {}, &explain::LinePressure::source);
  Listing listing{lines.size() < register_usage.pressure.size()
                      ? "Live registers on the fullest lines (--full shows all)"
                      : "Live registers by line"};
  for (const auto& line : lines) {
    std::string bar(std::clamp(line.live * bar_width / std::max(register_usage.peak_live.value_or(1), 1), 1, bar_width),
                    '#');
    listing.lines.push_back(
        {sformat("{:>9} {:3} ", place_text(report, line.source), line.live),
         {sformat("{:{}}", bar, bar_width), line.source == register_usage.peak_at ? Style::caution : Style::dim},
         " " + std::string(cut_to(trim(report.source_text(line.source)), 70))});
  }
  document.emplace_back(listing);
  Chart chart{"Register pressure by line", "source line", "live registers", Chart::Kind::bars, false, false, false,
              {{"live registers"}}};
  for (const auto& line : register_usage.pressure)
    if (line.source.file == register_usage.peak_at.file)
      chart.series[0].points.push_back({static_cast<double>(line.source.line), static_cast<double>(line.live)});
  document.emplace_back(chart);
}

void add_registers(Document& document, const Report& report, const KernelEntry& kernel, const ViewOptions& options) {
  const auto& register_usage = *kernel.register_usage;
  document.emplace_back(Heading{{{"Registers", Style::strong}}, 2});
  Table funnel{.align = "rll"};
  auto step = [&](std::optional<int64_t> count, const char* what, const std::string& reason) {
    if (count) funnel.rows.push_back({{{std::to_string(*count), Style::strong}}, what, {{reason, Style::dim}}});
  };
  step(register_usage.source_variables, "source variables",
       "an array counts once, and the variables of inlined functions not at all");
  step(register_usage.virtual_registers, "PTX registers",
       "virtual: nearly every result gets a new one, and they cost nothing");
  step(register_usage.peak_live, "live at the peak", "a register is free again after its value's last use");
  int64_t spare = kernel.resources.registers - register_usage.peak_live.value_or(0) - 2;
  step(kernel.resources.registers, "allocated",
       !register_usage.peak_live || spare < 0 ? "what ptxas gave each thread"
       : spare == 0
           ? "the peak, and 2 that ptxas always adds"
           : sformat("the peak, 2 that ptxas always adds, and {} for alignment, calls or freer scheduling", spare));
  document.emplace_back(funnel);
  if (register_usage.peak_live)
    document.emplace_back(
        Facts{{{register_usage.peak_at.line == 0 ? "At the peak"
                                                 : "At the peak, " + place_text(report, register_usage.peak_at),
                {live_values_text(report, register_usage.live_at_peak, options)}}}});
  add_pressure(document, report, register_usage, options);
}

void add_stack(Document& document, const Report& report, const KernelEntry& kernel) {
  document.emplace_back(Heading{{{"Stack", Style::strong},
                                 kernel.stack->empty() ? ": none of a fixed size."
                                                       : sformat(": {} bytes a thread.", kernel.resources.stack_bytes)},
                                2});
  Table table{.align = "rll"};
  for (const auto& part : *kernel.stack)
    table.rows.push_back(
        {counted(part.bytes, "byte"), part_name(part), {{place_text(report, part.source), Style::dim}}});
  if (!table.rows.empty()) document.emplace_back(table);
}

void add_occupancy(Document& document, const explain::Occupancy& occupancy) {
  document.emplace_back(Heading{{{"Occupancy", Style::strong},
                                 sformat(": {}, which is {} of {} warps an SM.", percent(occupancy.fraction()),
                                         occupancy.warps, occupancy.most_warps)},
                                2});
  Facts facts{{{"blocks",
                {{sformat("{} at once, of {} threads each", occupancy.blocks, occupancy.block),
                  {sformat("  ({}; --block, --shared)", occupancy.block_reason), Style::dim}}}}}};
  if (!occupancy.limits.empty()) facts.items.push_back({"limit", {listed(occupancy.limits)}});
  Strings savings;
  if (occupancy.registers_to_save) savings.push_back(counted(*occupancy.registers_to_save, "register") + " fewer");
  if (occupancy.shared_bytes_to_save)
    savings.push_back(counted(*occupancy.shared_bytes_to_save, "byte") + " less of shared memory");
  if (occupancy.next_warps)
    facts.items.push_back({"next step",
                           {sformat("{} would give {}", listed(savings),
                                    percent(static_cast<double>(*occupancy.next_warps) / occupancy.most_warps))}});
  document.emplace_back(facts);
  Chart chart{"Occupancy by block size",
              "threads a block",
              "percent",
              Chart::Kind::steps,
              false,
              false,
              false,
              {{"occupancy"}}};
  for (const auto& point : occupancy.curve)
    chart.series[0].points.push_back({static_cast<double>(point.block), 100.0 * point.warps / occupancy.most_warps});
  document.emplace_back(chart);
}

void add_sweep(Document& document, const KernelEntry& kernel) {
  document.emplace_back(Heading{{{"Under a register limit", Style::strong}, ", compiled anew each time:"}, 2});
  Table table{{"limit", "registers", "spill stores", "spill loads", "instructions", "occupancy"}, "rrrrrr"};
  for (const auto& row : kernel.sweep)
    table.rows.push_back({std::to_string(row.limit), std::to_string(row.registers),
                          std::to_string(row.spill_store_bytes), std::to_string(row.spill_load_bytes),
                          std::to_string(row.instructions), percent(row.occupancy)});
  document.emplace_back(table);
}

Span findings_span(const KernelEntry& kernel) {
  if (!kernel.findings) return {};
  return kernel.findings->empty() ? Span{"No findings.", Style::good}
                                  : Span{counted(std::ssize(*kernel.findings), "finding") + ".", Style::caution};
}

void add_kernel(Document& document, const Report& report, const KernelEntry& kernel, const ViewOptions& options) {
  document.emplace_back(
      Heading{{{kernel.label(), Style::strong}, "  " + resources_text(kernel) + ". ", findings_span(kernel)}});
  Facts findings;
  for (const auto& finding : kernel.findings.value_or(std::vector<explain::Finding>{}))
    findings.items.push_back({finding.source.line == 0 ? finding.kind : place_text(report, finding.source),
                              {{{finding.message, Style::caution}}, "Try: " + finding.remedy}});
  if (!findings.items.empty()) document.emplace_back(findings);
  add_parameters(document, kernel, options);
  if (kernel.register_usage) add_registers(document, report, kernel, options);
  if (kernel.stack) add_stack(document, report, kernel);
  if (kernel.occupancy) add_occupancy(document, *kernel.occupancy);
  if (!kernel.sweep.empty()) add_sweep(document, kernel);
  add_side_by_side(document, report, kernel);
}

}  // namespace

std::string short_label(const KernelEntry& kernel) {
  constexpr size_t most_letters = 72;
  std::string label = kernel.label();
  if (!kernel.in_program || label.size() <= most_letters) return label;
  label = replace_all(label, "at::native::", "");
  return label.size() <= most_letters ? label : std::string(cut_to(label, most_letters - 3)) + "...";
}

std::string resources_text(const KernelEntry& kernel) {
  const auto& resources = kernel.resources;
  std::string text = sformat("{}: {}, {}", kernel.arch, counted(resources.instructions, "instruction"),
                             counted(resources.registers, "register"));
  if (resources.shared_bytes > 0) text += sformat(", {} bytes of shared memory", resources.shared_bytes);
  return resources.stack_bytes > 0 ? sformat("{}, {} bytes of stack", text, resources.stack_bytes) : text;
}

void add_explanations(Document& document, const Report& report, const ViewOptions& options) {
  constexpr size_t most_in_detail = 8;
  if (!report.kernels.empty() &&
      std::ranges::all_of(report.kernels, [](const KernelEntry& kernel) { return kernel.in_program.has_value(); }))
    add_ranking(document, report);
  if (report.kernels.size() > 1) {
    Table table{{"kernel", "arch", "instructions", "registers", "shared", "stack", "spills", "occupancy", ""},
                "llrrrrrrl"};
    for (const auto& kernel : report.kernels) {
      const auto& used = kernel.resources;
      table.rows.push_back({short_label(kernel),
                            kernel.arch,
                            std::to_string(used.instructions),
                            std::to_string(used.registers),
                            std::to_string(used.shared_bytes),
                            std::to_string(used.stack_bytes),
                            used.spill_store_bytes ? std::to_string(used.spill_bytes()) : "?",
                            kernel.occupancy ? percent(kernel.occupancy->fraction()) : "?",
                            {findings_span(kernel)}});
    }
    document.emplace_back(table);
  }
  if (report.kernels.size() > most_in_detail && !options.is_full) {
    document.emplace_back(
        Paragraph{{{"For the details, choose a kernel with -k, or all of them with --full.", Style::dim}}});
    return;
  }
  for (const auto& kernel : report.kernels) add_kernel(document, report, kernel, options);
}

}  // namespace ptxlab::report
