#include <cmath>

#include "report/scale.hpp"
#include "report/terminal.hpp"
#include "support/format.hpp"

namespace ptxlab::report {

std::vector<Text> plot(const Chart& chart) {
  constexpr size_t columns = 56;
  constexpr size_t rows = 7;
  constexpr size_t gutter = 9;
  constexpr std::string_view marks = "ox";
  Scale across = Scale::horizontal(chart);
  Scale up = Scale::vertical(chart);
  auto cell = [](double position, size_t count) {
    return static_cast<size_t>(std::lround(position * static_cast<double>(count - 1)));
  };

  Strings grid(rows, std::string(columns, ' '));
  std::string labels(gutter + 2 + columns + 16, ' ');
  std::string legend;
  for (size_t index = 0; index < std::min(chart.series.size(), marks.size()); ++index) {
    legend += sformat("{} {}   ", marks[index], chart.series[index].name);
    for (const auto& point : chart.series[index].points) {
      size_t column = cell(across.position(point.x), columns);
      char& mark = grid[rows - 1 - cell(up.position(point.y), rows)][column];
      mark = mark == ' ' || mark == marks[index] ? marks[index] : '*';
      std::string label = " " + short_count(std::llround(point.x)) + " ";
      size_t start = gutter + 2 + column - label.size() / 2;
      if (trim(labels.substr(start, label.size())).empty()) labels.replace(start, label.size(), label);
    }
  }
  std::vector<Text> lines = {{{sformat("{} in {}: {}* both", chart.title, chart.y_label, legend), Style::dim}}};
  for (size_t row = 0; row < rows; ++row) {
    std::string label = row % 3 == 0 ? sformat("{:.4g}", up.value_at(1 - static_cast<double>(row) / (rows - 1))) : "";
    lines.push_back({{sformat("{:>{}} |", label, gutter), Style::dim}, grid[row]});
  }
  lines.push_back({{std::string(gutter + 1, ' ') + "+" + std::string(columns, '-'), Style::dim}});
  lines.push_back({{labels, Style::dim}});
  return lines;
}

}  // namespace ptxlab::report
