#include <array>

#include "api/report/document.hpp"
#include "base/error.hpp"

namespace ptxlab::report {
namespace {

size_t width_of(const Text& text) { return display_width(printable(text.plain())); }

// Breaks at spaces, but never inside code, which a user may want to copy.
std::vector<Text> wrapped(const Text& text, size_t width) {
  std::vector<Text> lines(1);
  size_t used = 0;
  for (const auto& span : text.spans) {
    for (size_t start = 0, end = 0; start < span.text.size(); start = end) {
      end = span.style == Style::code ? span.text.size() : std::min(span.text.find(' ', start + 1), span.text.size());
      std::string word = span.text.substr(start, end - start);
      if (used > 0 && used + display_width(word) > width && (word[0] == ' ' || span.style == Style::code)) {
        lines.emplace_back();
        word = trim(word);
        used = 0;
      }
      used += display_width(word);
      auto& spans = lines.back().spans;
      if (spans.empty() || spans.back().style != span.style) spans.emplace_back("", span.style);
      spans.back().text += word;
    }
  }
  return lines;
}

class Writer {
 public:
  explicit Writer(const Terminal& terminal) : terminal_(terminal) {}
  std::string take() { return std::move(output_); }

  void operator()(const Heading& heading) {
    indent_ = heading.level > 1 ? 2 : 0;
    follows_heading_ = false;
    blank_line();
    write(heading.text);
    indent_ += 2;
    follows_heading_ = true;
  }

  void operator()(const Paragraph& paragraph) {
    if (!follows_heading_) indent_ = 0;
    blank_line();
    for (const auto& line : wrapped(paragraph.text, terminal_.width - indent_)) write(line);
  }

  void operator()(const Facts& facts) {
    blank_line();
    size_t label_width = 0;
    for (const auto& [label, lines] : facts.items) label_width = std::max(label_width, display_width(label) + 2);
    for (const auto& [label, lines] : facts.items) {
      std::string lead = label + std::string(label_width - display_width(label), ' ');
      for (const auto& text : lines) {
        for (Text line :
             wrapped(text, std::max(terminal_.width, indent_ + label_width + 40) - indent_ - label_width - 2)) {
          line.spans.insert(line.spans.begin(), {lead, Style::dim});
          write(line);
          lead.assign(label_width + 2, ' ');
        }
        lead.assign(label_width, ' ');
      }
    }
  }

  void operator()(const Table& table) {
    blank_line();
    std::vector<std::vector<Text>> rows;
    if (!table.header.empty()) rows.emplace_back();
    for (const auto& title : table.header) rows[0].push_back({{title, Style::dim}});
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    // One very long name should not push every other row off the screen.
    constexpr size_t widest = 64;
    std::vector<size_t> widths(table.align.size());
    for (const auto& row : rows)
      for (size_t column = 0; column < row.size(); ++column)
        widths[column] = std::max(widths[column], std::min(width_of(row[column]), widest));
    for (const auto& row : rows) {
      Text line;
      for (size_t column = 0; column < row.size(); ++column) {
        std::string padding(widths[column] - std::min(widths[column], width_of(row[column])), ' ');
        if (table.align[column] == 'r') line += std::exchange(padding, "");
        for (const auto& span : row[column].spans) line += span;
        line += padding + "  ";
      }
      write(line);
    }
  }

  void operator()(const Listing& listing) {
    blank_line();
    if (!listing.title.empty()) write({{listing.title, Style::dim}});
    for (const auto& line : listing.lines) write(line);
  }

  void operator()(const Chart& chart) {
    if (chart.suits_terminal) (*this)(Listing{"", plot(chart)});
  }

  void operator()(const SideBySide& /*for_the_page*/) {}

 private:
  void blank_line() {
    if (!output_.empty() && !std::exchange(follows_heading_, false)) output_ += '\n';
  }

  void write(Text text) {
    constexpr std::array codes = {"", "1", "2", "36", "32", "31", "33"};
    while (!text.spans.empty() && trim(text.spans.back().text).empty()) text.spans.pop_back();
    if (!text.spans.empty()) {
      std::string& last = text.spans.back().text;
      last.erase(last.find_last_not_of(' ') + 1);
      output_.append(indent_, ' ');
    }
    for (const auto& span : text.spans) {
      bool is_coloured = terminal_.has_colour && span.style != Style::plain && !trim(span.text).empty();
      output_ += is_coloured
                     ? sformat("\033[{}m{}\033[0m", codes.at(static_cast<size_t>(span.style)), printable(span.text))
                     : printable(span.text);
    }
    output_ += '\n';
  }

  const Terminal& terminal_;
  std::string output_;
  size_t indent_ = 0;
  bool follows_heading_ = false;
};

}  // namespace

std::string to_terminal(const Document& document, const Terminal& terminal) {
  Writer writer(terminal);
  for (const auto& block : document) std::visit(writer, block);
  return writer.take();
}

}  // namespace ptxlab::report
