#include "report/html.hpp"

#include <array>

#include "report/page_assets.hpp"
#include "support/format.hpp"

namespace ptxlab::report {
namespace {

std::string inline_text(const Text& text) {
  constexpr std::array classes = {"", "strong", "dim", "code", "good", "bad", "caution"};
  std::string html;
  for (const auto& span : text.spans)
    html += span.style == Style::plain
                ? html_escaped(span.text)
                : sformat(R"(<{0} class="{1}">{2}</{0}>)", span.style == Style::code ? "code" : "span",
                          classes.at(static_cast<size_t>(span.style)), html_escaped(span.text));
  return html;
}

std::string render(const Heading& heading) {
  return sformat("<h{0}>{1}</h{0}>", heading.level + 1, inline_text(heading.text));
}
std::string render(const Paragraph& paragraph) { return "<p>" + inline_text(paragraph.text) + "</p>"; }
std::string render(const Chart& chart) {
  return R"(<figure class="picture">)" + to_svg(chart) + "<button>Save as SVG</button></figure>";
}

std::string render(const Facts& facts) {
  std::string html = "<dl>";
  for (const auto& [label, lines] : facts.items) {
    Strings parts;
    for (const auto& line : lines) parts.push_back(inline_text(line));
    html += sformat("<dt>{}</dt><dd>{}</dd>", html_escaped(label), join(parts, "<br>"));
  }
  return html + "</dl>";
}

std::string render(const Table& table) {
  auto row_of = [&](const char* tag, const auto& cells) {
    std::string html = "<tr>";
    for (size_t column = 0; column < cells.size(); ++column)
      html += sformat(R"(<{0} class="{1}">{2}</{0}>)", tag, table.align[column], inline_text(cells[column]));
    return html + "</tr>\n";
  };
  std::string html = R"(<div class="wide"><table>)" + (table.header.empty() ? "" : row_of("th", table.header));
  for (const auto& row : table.rows) html += row_of("td", row);
  return html + "</table></div>";
}

std::string render(const Listing& listing) {
  std::string html = "<figure><figcaption>" + html_escaped(listing.title) + "</figcaption><pre>";
  for (const auto& line : listing.lines) html += inline_text(line) + "\n";
  return html + "</pre></figure>";
}

std::string render(const SideBySide& block) {
  std::string html =
      sformat(R"(<details open><summary>Listings of {}</summary><div class="columns">)", html_escaped(block.title));
  for (const auto& column : block.columns) {
    html += sformat(R"(<div><span class="dim">{}</span><div class="lines">)", html_escaped(column.title));
    for (const auto& line : column.lines) {
      std::string attributes = line.link == 0 ? ""
                                              : sformat(R"( data-link="{}"{})", line.link,
                                                        &column == block.columns.data() ? R"( tabindex="0")" : "");
      if (!line.hint.empty()) attributes += sformat(R"( title="{}")", html_escaped(line.hint));
      html += sformat("<div{}><i>{}</i>{}</div>\n", attributes, html_escaped(line.gutter), html_escaped(line.text));
    }
    html += "</div></div>";
  }
  return html +
         R"(</div><p class="hint">Point at a line to light up its code, or at an instruction to read what it does.</p></details>)";
}

}  // namespace

std::string html_escaped(std::string_view text) {
  std::string html;
  for (char c : printable(text))
    html += contains("<>&\"'", {&c, 1}) ? sformat("&#{};", static_cast<int>(c)) : std::string(1, c);
  return html;
}

std::string to_html(const Document& document, const std::string& title) {
  std::string body;
  for (const auto& block : document)
    body += std::visit([](const auto& content) { return render(content); }, block) + "\n";
  return sformat(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}<script>{3}</script></body></html>
)",
                 html_escaped(title), page_style, body, page_script);
}

}  // namespace ptxlab::report
