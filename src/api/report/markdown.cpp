#include "api/report/document.hpp"

namespace ptxlab::report {
namespace {

std::string escaped(std::string_view text) {
  std::string result;
  for (char c : printable(text)) {
    // Entities keep names from becoming tags, and @name or #12 from notifying anyone.
    if (contains("<>&", {&c, 1}))
      result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    else if (c == '@' || c == '#')
      result += c == '@' ? "&#64;" : "&#35;";
    else
      result += (contains("\\`*_[]|~$!", {&c, 1}) ? "\\" : "") + std::string(1, c);
  }
  return result;
}

// More backticks than any run in the text.
std::string fence_for(std::string_view text, size_t fewest) {
  std::string fence(fewest, '`');
  while (contains(text, fence)) fence += '`';
  return fence;
}

std::string inline_text(const Text& text) {
  std::string result;
  for (const auto& span : text.spans) {
    bool is_marked =
        span.style != Style::plain && span.style != Style::dim && !span.text.empty() && trim(span.text) == span.text;
    if (!is_marked || (span.style == Style::code && contains(span.text, "|"))) {
      result += escaped(span.text);
    } else if (span.style == Style::code) {
      std::string fence = fence_for(span.text, 1);
      std::string padding = fence.size() > 1 ? " " : "";
      result += fence + padding + printable(span.text) + padding + fence;
    } else {
      result += "**" + escaped(span.text) + "**";
    }
  }
  return result;
}

std::string table_row(const Strings& cells) { return "| " + join(cells, " | ") + " |\n"; }

std::string markdown_of(const Heading& heading) {
  return std::string(heading.level + 1, '#') + " " + inline_text(heading.text) + "\n";
}
std::string markdown_of(const Paragraph& paragraph) { return inline_text(paragraph.text) + "\n"; }

std::string markdown_of(const Facts& facts) {
  std::string result;
  for (const auto& [label, lines] : facts.items) {
    Strings parts;
    for (const auto& line : lines) parts.push_back(inline_text(line));
    result += "- **" + escaped(label) + "**: " + join(parts, "\n  - ") + "\n";
  }
  return result;
}

std::string markdown_of(const Table& table) {
  Strings header(table.align.size());
  std::ranges::transform(table.header, header.begin(), escaped);
  Strings rule;
  for (char side : table.align) rule.emplace_back(side == 'r' ? "--:" : "---");
  std::string result = table_row(header) + table_row(rule);
  for (const auto& row : table.rows) {
    Strings cells;
    for (const auto& cell : row) cells.push_back(inline_text(cell));
    result += table_row(cells);
  }
  return result;
}

std::string markdown_of(const Listing& listing) {
  std::string body;
  for (const auto& line : listing.lines) {
    std::string text = printable(line.plain());
    body += text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
  }
  std::string fence = fence_for(body, 3);
  return (listing.title.empty() ? "" : escaped(listing.title) + "\n\n") + fence +
         (listing.is_diff ? "diff\n" : "text\n") + body + fence + "\n";
}

std::string markdown_of(const SideBySide& /*for_the_page*/) { return {}; }
std::string markdown_of(const Chart& chart) {
  return chart.suits_terminal ? markdown_of(Listing{"", plot(chart)}) : "";
}

}  // namespace

std::string to_markdown(const Document& document, size_t most_bytes) {
  Strings parts;
  for (const auto& block : document)
    parts.push_back(std::visit([](const auto& content) { return markdown_of(content); }, block));
  std::erase(parts, "");
  size_t bytes = 0;
  auto excess =
      std::ranges::find_if(parts, [&](const std::string& part) { return (bytes += part.size() + 1) > most_bytes; });
  if (excess != parts.end()) {
    parts.erase(excess, parts.end());
    parts.emplace_back("The rest is left out, so that this fits a comment; `--full` keeps it.\n");
  }
  return join(parts, "\n");
}

}  // namespace ptxlab::report
