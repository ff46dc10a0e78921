// What a reader is shown, with no format chosen. Views make a document from a report; the terminal, Markdown and HTML
// writers only lay it out, and each escapes text in one place.
#pragma once

#include <variant>

#include "support/text.hpp"

namespace ptxlab::report {

enum class Style { plain, strong, dim, code, good, bad, caution };

struct Span {
  std::string text;
  Style style = Style::plain;

  // NOLINTBEGIN(google-explicit-constructor): a string stands for a plain span.
  Span(std::string content = {}, Style look = Style::plain) : text(std::move(content)), style(look) {}
  Span(const char* content, Style look = Style::plain) : text(content), style(look) {}
  // NOLINTEND(google-explicit-constructor)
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
  enum class Kind { lines, intervals, steps, bars };

  std::string title;
  std::string x_label;
  std::string y_label;
  Kind kind = Kind::lines;
  bool log_x = false;
  bool log_y = false;
  bool suits_terminal = false;
  std::vector<Series> series;
};

using Block = std::variant<Heading, Paragraph, Facts, Table, Listing, Chart>;
using Document = std::vector<Block>;

}  // namespace ptxlab::report
