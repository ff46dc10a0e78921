#include <array>

#include "api/report/document.hpp"
#include "base/error.hpp"

namespace ptxlab::report {

inline constexpr const char* page_style = R"css(
:root { color-scheme: light dark; --ink: #1f2328; --faint: #59636e; --paper: #fff; --panel: #f6f8fa; --rule: #d8dee4;
  --good: #1a7f37; --bad: #cf222e; --caution: #9a6700; --code: #0550ae; --lit: #fff1a8; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --faint: #9198a1; --paper: #0d1117; --panel: #151b23;
  --rule: #30363d; --good: #3fb950; --bad: #ff7b72; --caution: #d29922; --code: #79c0ff; --lit: #4a3f10; } }
body { margin: 0 auto; padding: 1rem 1.5rem 3rem; max-width: 76rem; font: 15px/1.5 system-ui, sans-serif;
  color: var(--ink); background: var(--paper); overflow-wrap: anywhere; }
h1 { font-size: 1rem; font-weight: 400; color: var(--faint); }
h2 { font-size: 1.2rem; font-weight: 400; margin-top: 2rem; padding-top: 1rem; border-top: 1px solid var(--rule);
  white-space: pre-wrap; }
h3 { font-size: 1rem; font-weight: 400; margin: 1.4rem 0 .4rem; }
code, pre, .lines { font: 13px/1.45 ui-monospace, monospace; }
.strong { font-weight: 600; } .dim { color: var(--faint); } .code { color: var(--code); }
.good { color: var(--good); } .bad { color: var(--bad); } .caution { color: var(--caution); }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .25rem 1rem; } dt { color: var(--faint); } dd { margin: 0; }
.wide { overflow-x: auto; margin: .8rem 0; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; vertical-align: top; overflow-wrap: normal; }
th { font-weight: 400; color: var(--faint); border-bottom: 1px solid var(--rule); }
.r { text-align: right; white-space: nowrap; }
pre, .lines { background: var(--panel); border: 1px solid var(--rule); border-radius: 6px; overflow: auto; margin: 0; }
pre { padding: .6rem .8rem; } figure { margin: .8rem 0; } figcaption, summary { color: var(--faint); }
.picture { display: inline-block; width: min(100%, 35rem); margin-right: 1rem; vertical-align: top; }
button { font: inherit; font-size: 12px; color: var(--faint); background: none; border: 1px solid var(--rule);
  border-radius: 4px; cursor: pointer; }
details { margin: .8rem 0; } summary { cursor: pointer; }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: .6rem; }
.columns > div { min-width: 0; } .lines { height: 24rem; position: relative; }
.lines div { white-space: pre; padding: 0 .5rem; min-width: max-content; } .lines .lit { background: var(--lit); }
.lines i { display: inline-block; min-width: 3.2em; font-style: normal; color: var(--faint); user-select: none; }
.lines i:empty { min-width: 0; } .hint { min-height: 1.5em; margin: .3rem 0; color: var(--faint); }
)css";

inline constexpr const char* page_script = R"js(
for (const view of document.querySelectorAll('details')) {
  const light = (event) => {
    const row = event.target.closest('.lines div');
    if (!row) return;
    view.querySelector('.hint').textContent = row.title;
    for (const old of view.querySelectorAll('.lit')) old.classList.remove('lit');
    for (const column of view.querySelectorAll('.lines')) {
      const linked = column.querySelectorAll(`[data-link="${row.dataset.link}"]`);
      for (const other of linked) other.classList.add('lit');
      const isInSight = (line) => Math.abs(line.offsetTop - column.scrollTop - column.clientHeight / 2) < column.clientHeight / 2 - 10;
      if (linked.length && !column.contains(row) && ![...linked].some(isInSight))
        column.scrollTop = linked[0].offsetTop - column.clientHeight / 3;
    }
  };
  view.addEventListener('mouseover', light);
  view.addEventListener('focusin', light);
}
for (const button of document.querySelectorAll('.picture button')) {
  button.addEventListener('click', () => {
    const chart = button.parentElement.querySelector('svg');
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(chart)], {type: 'image/svg+xml'}));
    link.download = chart.getAttribute('aria-label').toLowerCase().replace(/\W+/g, '-') + '.svg';
    link.click();
  });
}
)js";

namespace {

std::string inline_html(const Text& text) {
  constexpr std::array classes = {"", "strong", "dim", "code", "good", "bad", "caution"};
  std::string html;
  for (const auto& span : text.spans)
    html += span.style == Style::plain
                ? html_escaped(span.text)
                : sformat(R"(<{0} class="{1}">{2}</{0}>)", span.style == Style::code ? "code" : "span",
                          classes.at(static_cast<size_t>(span.style)), html_escaped(span.text));
  return html;
}

std::string html_of(const Heading& heading) {
  return sformat("<h{0}>{1}</h{0}>", heading.level + 1, inline_html(heading.text));
}
std::string html_of(const Paragraph& paragraph) { return "<p>" + inline_html(paragraph.text) + "</p>"; }
std::string html_of(const Chart& chart) {
  return R"(<figure class="picture">)" + to_svg(chart) + "<button>Save as SVG</button></figure>";
}

std::string html_of(const Facts& facts) {
  std::string html = "<dl>";
  for (const auto& [label, lines] : facts.items) {
    Strings parts;
    for (const auto& line : lines) parts.push_back(inline_html(line));
    html += sformat("<dt>{}</dt><dd>{}</dd>", html_escaped(label), join(parts, "<br>"));
  }
  return html + "</dl>";
}

std::string html_of(const Table& table) {
  auto row_of = [&](const char* tag, const auto& cells) {
    std::string html = "<tr>";
    for (size_t column = 0; column < cells.size(); ++column)
      html += sformat(R"(<{0} class="{1}">{2}</{0}>)", tag, table.align[column], inline_html(cells[column]));
    return html + "</tr>\n";
  };
  std::string html = R"(<div class="wide"><table>)" + (table.header.empty() ? "" : row_of("th", table.header));
  for (const auto& row : table.rows) html += row_of("td", row);
  return html + "</table></div>";
}

std::string html_of(const Listing& listing) {
  std::string html = "<figure><figcaption>" + html_escaped(listing.title) + "</figcaption><pre>";
  for (const auto& line : listing.lines) html += inline_html(line) + "\n";
  return html + "</pre></figure>";
}

std::string html_of(const SideBySide& block) {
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
    body += std::visit([](const auto& content) { return html_of(content); }, block) + "\n";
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
