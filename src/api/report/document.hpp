// What a reader is shown, with no format chosen. Views make a document from a report; the terminal, Markdown and HTML
// writers only lay it out, and each escapes text in one place.
#pragma once

#include <variant>

#include "base/text.hpp"

namespace ptxlab::report {

enum class Style { plain, strong, dim, code, good, bad, caution };

struct Span {
  std::string text;
  Style style = Style::plain;

  Span(std::string content = {}, Style look = Style::plain) : text(std::move(content)), style(look) {}
  Span(const char* content, Style look = Style::plain) : text(content), style(look) {}
};

struct Text {
  std::vector<Span> spans;

  Text() = default;
  Text(std::initializer_list<Span> parts) : spans(parts) {}
  Text(const std::string& content) : spans{content} {}
  Text(const char* content) : spans{content} {}
  Text& operator+=(const Span& span) {
    spans.push_back(span);
    return *this;
  }
  std::string plain() const;
};

struct Heading {
  Text text;
  int level = 1;
};

struct Paragraph {
  Text text;
};

// Labelled statements, each of one or more lines.
struct Facts {
  std::vector<std::pair<std::string, std::vector<Text>>> items;
};

struct Table {
  Strings header;     // empty for none
  std::string align;  // a letter a column: l or r
  std::vector<std::vector<Text>> rows;
};

// Lines whose spacing matters.
struct Listing {
  std::string title;
  std::vector<Text> lines;
  bool is_diff = false;
};

struct Chart {
  struct Point {
    double x = 0;
    double y = 0;
    double low = 0;  // of the interval, if it has one
    double high = 0;
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
  };
  enum class Kind { lines, intervals, steps, bars, dots };

  std::string title;
  std::string x_label;
  std::string y_label;
  Kind kind = Kind::lines;
  bool log_x = false;
  bool log_y = false;
  bool suits_terminal = false;
  std::vector<Series> series;
  Strings categories;  // of dots: the names of x = 0, 1 and so on
};

// Listings whose lines light up together. Only the page shows these.
struct SideBySide {
  struct Line {
    std::string gutter;
    std::string text;
    std::string hint;
    size_t link = 0;  // the same for lines that belong together; 0 for none
  };
  struct Column {
    std::string title;
    std::vector<Line> lines;
  };

  std::string title;
  std::vector<Column> columns;
};

using Block = std::variant<Heading, Paragraph, Facts, Table, Listing, Chart, SideBySide>;
using Document = std::vector<Block>;

struct Terminal {
  bool has_colour = false;
  size_t width = 120;
};

std::string to_terminal(const Document& document, const Terminal& terminal);

// A chart drawn with characters.
std::vector<Text> plot(const Chart& chart);

// GitHub's dialect. Blocks that would take it past `most_bytes` are left out, and it says so.
std::string to_markdown(const Document& document, size_t most_bytes = SIZE_MAX);

// One page that needs nothing but itself.
std::string to_html(const Document& document, const std::string& title);

// A picture that also stands alone as a file.
std::string to_svg(const Chart& chart);

// Safe in an element's content and in a quoted attribute.
std::string html_escaped(std::string_view text);

}  // namespace ptxlab::report
