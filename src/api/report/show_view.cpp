#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace ptxlab::report {
namespace {

using explain::ListedInstruction;
using ByLine = std::map<SourceLine, std::array<std::vector<const ListedInstruction*>, 2>>;

ByLine by_line(const explain::Listings& listings) {
  ByLine lines;
  for (const auto& instruction : listings.ptx) lines[instruction.source][0].push_back(&instruction);
  for (const auto& instruction : listings.sass) lines[instruction.source][1].push_back(&instruction);
  return lines;
}

Text instruction_line(const ListedInstruction& instruction, const ViewOptions& options, size_t width) {
  Text line{{instruction.offset ? sformat("    SASS {:04x}  ", *instruction.offset) : "    PTX        ", Style::dim}};
  if (options.shows_live)
    line += {instruction.live ? sformat("{:3} live  ", *instruction.live) : std::string(10, ' '), Style::caution};
  line += {sformat("{:{}}", instruction.text, width), instruction.offset ? Style::code : Style::plain};
  if (options.shows_schedule && !instruction.schedule.empty()) line += {"  {" + instruction.schedule + "}", Style::dim};
  if (options.annotates && !instruction.meaning.empty()) line += {"  " + instruction.meaning, Style::good};
  return line;
}

Listing interleaved(const Report& report, const explain::Listings& listings, const ViewOptions& options) {
  size_t width = 0;
  for (const auto* listing : {&listings.ptx, &listings.sass})
    for (const auto& instruction : *listing) width = std::max(width, std::min<size_t>(instruction.text.size(), 48));
  Listing result;
  for (const auto& [source, instructions] : by_line(listings)) {
    if (source.line != 0)
      result.lines.push_back({{place_text(report, source) + "  ", Style::dim},
                              {std::string(trim(report.source_text(source))), Style::strong}});
    for (const auto& of_one_kind : instructions)
      for (const auto* instruction : of_one_kind)
        result.lines.push_back(instruction_line(*instruction, options, width));
  }
  return result;
}

}  // namespace

void add_side_by_side(Document& document, const Report& report, const KernelEntry& kernel) {
  if (!kernel.listings) return;
  std::map<SourceLine, size_t> links;
  for (const auto& [source, instructions] : by_line(*kernel.listings))
    if (source.line != 0) links.emplace(source, links.size() + 1);
  auto link_of = [&](const SourceLine& source) { return links.contains(source) ? links[source] : 0; };
  SideBySide block{kernel.label() + " on " + kernel.arch, {{"Source"}, {"PTX"}, {"SASS"}}};
  auto& source_lines = block.columns[0].lines;
  SourceLine previous;
  for (const auto& [source, link] : links) {
    if (source.file != previous.file) source_lines.push_back({"", "// " + file_name(source.file)});
    auto between = std::ranges::upper_bound(report.sources, previous, {}, &SourceText::place);
    for (; source.file == previous.file && between != report.sources.end() && between->place < source &&
           between->place.line <= previous.line + 8;
         ++between)
      source_lines.push_back({std::to_string(between->place.line), between->text});
    source_lines.push_back({std::to_string(source.line), report.source_text(source), "", link});
    previous = source;
  }
  for (const auto& instruction : kernel.listings->ptx)
    block.columns[1].lines.push_back({"", instruction.text, instruction.meaning, link_of(instruction.source)});
  for (const auto& instruction : kernel.listings->sass) {
    std::string hint = (instruction.meaning.empty() ? "" : instruction.meaning + " · ") +
                       (instruction.live ? sformat("{} live · ", *instruction.live) : "") + instruction.schedule;
    block.columns[2].lines.push_back(
        {sformat("{:04x}", instruction.offset.value_or(0)), instruction.text, hint, link_of(instruction.source)});
  }
  std::erase_if(block.columns, [](const SideBySide::Column& column) { return column.lines.empty(); });
  document.emplace_back(std::move(block));
}

void add_shown_kernels(Document& document, const Report& report, const ViewOptions& options) {
  for (const auto& kernel : report.kernels) {
    document.emplace_back(Heading{{{kernel.label(), Style::strong}, "  " + resources_text(kernel) + "."}});
    if (options.is_page)
      add_side_by_side(document, report, kernel);
    else if (kernel.listings)
      document.emplace_back(interleaved(report, *kernel.listings, options));
  }
}

}  // namespace ptxlab::report
