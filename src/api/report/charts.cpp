#include <cmath>

#include "api/report/document.hpp"
#include "base/error.hpp"

namespace ptxlab::report {
namespace {

// One axis of a chart.
class Scale {
 public:
  static Scale horizontal(const Chart& chart);
  static Scale vertical(const Chart& chart);

  // From 0 to 1.
  double position(double value) const;
  double value_at(double position) const;
  std::vector<double> ticks() const;

 private:
  Scale(std::vector<double> values, bool is_log);

  bool is_log_;
  double low_ = 0;
  double high_ = 1;
};

Scale::Scale(std::vector<double> values, bool is_log) : is_log_(is_log) {
  for (double& value : values) value = is_log ? std::log10(value) : value;
  std::erase_if(values, [](double value) { return !(std::fabs(value) < 1e18); });
  if (values.empty()) return;
  low_ = std::ranges::min(values);
  high_ = std::ranges::max(values);
  if (high_ - low_ > 1e-9 * (1 + std::fabs(high_))) return;
  low_ -= 0.5 + 1e-9 * std::fabs(low_);
  high_ += 0.5 + 1e-9 * std::fabs(high_);
}

Scale Scale::horizontal(const Chart& chart) {
  std::vector<double> values;
  double margin = chart.kind == Chart::Kind::bars ? 0.6 : chart.kind == Chart::Kind::dots ? 0.4 : 0;
  for (const auto& series : chart.series)
    for (const auto& point : series.points) values.insert(values.end(), {point.x - margin, point.x + margin});
  if (!chart.categories.empty())
    values.insert(values.end(), {-margin, static_cast<double>(chart.categories.size() - 1) + margin});
  return {values, chart.log_x};
}

Scale Scale::vertical(const Chart& chart) {
  std::vector<double> values = {0};
  for (const auto& series : chart.series)
    for (const auto& point : series.points) values.insert(values.end(), {point.y, point.low, point.high});
  return {values, chart.log_y};
}

double Scale::position(double value) const {
  double fraction = ((is_log_ ? std::log10(value) : value) - low_) / (high_ - low_);
  return std::isnan(fraction) ? 0 : std::clamp(fraction, 0.0, 1.0);
}

double Scale::value_at(double position) const {
  double value = low_ + position * (high_ - low_);
  return is_log_ ? std::pow(10, value) : value;
}

std::vector<double> Scale::ticks() const {
  std::vector<double> found;
  if (is_log_ && high_ - low_ > 0.9) {
    for (auto power = static_cast<int>(std::floor(low_)); power <= high_; ++power)
      for (double multiple : {1, 2, 5})
        if (double value = power + std::log10(multiple);
            value >= low_ && value <= high_ && (multiple == 1 || high_ - low_ < 2.5))
          found.push_back(std::pow(10, value));
    return found;
  }
  double span = value_at(1) - value_at(0);
  double step = std::pow(10, std::floor(std::log10(span / 3)));
  step *= span / step > 15 ? 5 : span / step > 7 ? 2 : 1;
  for (int index = 0; index < 12; ++index)
    if (double value = (std::ceil(value_at(0) / step) + index) * step; value <= value_at(1)) found.push_back(value);
  return found;
}

}  // namespace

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

namespace {

constexpr double chart_width = 560;
constexpr double height = 300;
constexpr double left = 62;
constexpr double right = chart_width - 22;
constexpr double top = 52;
constexpr double bottom = height - 46;

// Blue and orange stay apart for readers who confuse red and green, and the two series also differ in their marks.
constexpr const char* chart_style =
    R"(.chart{--ink:#1f2328;--faint:#59636e;--grid:#d8dee4;--paper:#fff;--s0:#0969da;--s1:#bc4c00;font:12px system-ui,sans-serif}
@media(prefers-color-scheme:dark){.chart{--ink:#e6edf3;--faint:#9198a1;--grid:#30363d;--paper:#0d1117;--s0:#58a6ff;--s1:#f0883e}}
.chart text{fill:var(--faint)}.chart .title{fill:var(--ink);font-weight:600;font-size:14px}.chart .grid{stroke:var(--grid)}
.chart .zero{stroke:var(--faint)}.chart .s0{color:var(--s0)}.chart .s1{color:var(--s1);stroke-dasharray:5 3}
.chart .line{fill:none;stroke:currentColor;stroke-width:2}.chart .mark{fill:currentColor})";

class Painter {
 public:
  explicit Painter(const Chart& chart)
      : chart_(chart), across_(Scale::horizontal(chart)), up_(Scale::vertical(chart)) {}

  std::string paint() {
    svg_ = sformat(
        R"svg(<svg xmlns="http://www.w3.org/2000/svg" class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}"><style>{}</style><rect width="100%" height="100%" fill="var(--paper)"/>)svg",
        chart_width, height, html_escaped(chart_.title), chart_style);
    label(8, 18, chart_.title, R"(class="title")");
    axes();
    for (size_t index = 0; index < chart_.series.size(); ++index) series(index);
    return svg_ + "</svg>";
  }

 private:
  double x(double value) const { return left + 8 + across_.position(value) * (right - left - 16); }
  double y(double value) const { return bottom - up_.position(value) * (bottom - top - 6); }

  void label(double at_x, double at_y, const std::string& text, std::string_view attributes) {
    svg_ += sformat(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", at_x, at_y, attributes, html_escaped(text));
  }
  void path(std::string_view kind, const std::string& steps) {
    svg_ += sformat(R"(<path class="{}" d="{}"/>)", kind, steps);
  }

  void axes() {
    for (double value : up_.ticks()) {
      path(value == 0 ? "zero" : "grid", sformat("M{} {:.1f}H{}", left, y(value), right));
      label(left - 6, y(value) + 4, sformat("{:g}", value == 0 ? 0 : value), R"(text-anchor="end")");
    }
    // Every other name is set lower, so that long ones have room.
    for (size_t index = 0; index < chart_.categories.size(); ++index)
      label(x(static_cast<double>(index)), bottom + (index % 2 == 0 ? 18 : 34), chart_.categories[index],
            R"(text-anchor="middle")");
    // Sizes are labelled where they were measured.
    std::vector<double> ticks = chart_.log_x ? std::vector<double>{} : across_.ticks();
    if (chart_.log_x && !chart_.series.empty())
      for (const auto& point : chart_.series[0].points) ticks.push_back(point.x);
    double last = -100;
    for (double value : ticks) {
      if (!chart_.categories.empty() || x(value) - last < 34 || value != std::floor(value)) continue;
      last = x(value);
      label(last, bottom + 18, chart_.log_x ? short_count(std::llround(value)) : sformat("{:g}", value),
            R"(text-anchor="middle")");
    }
    label((left + right) / 2, height - 8, chart_.x_label + (chart_.log_x ? " (log scale)" : ""),
          R"(text-anchor="middle")");
    label(-(top + bottom) / 2, 16, chart_.y_label + (chart_.log_y ? " (log scale)" : ""),
          R"svg(text-anchor="middle" transform="rotate(-90)")svg");
  }

  void mark(size_t index, double at_x, double at_y, const std::string& hint) {
    svg_ += index == 0 ? sformat(R"(<circle class="mark" cx="{:.1f}" cy="{:.1f}" r="4"><title>{}</title></circle>)",
                                 at_x, at_y, html_escaped(hint))
                       : sformat(R"(<path class="mark" d="M{:.1f} {:.1f}l4 4-4 4-4-4z"><title>{}</title></path>)", at_x,
                                 at_y - 4, html_escaped(hint));
  }

  void series(size_t index) {
    const Chart::Series& data = chart_.series[index];
    svg_ += sformat(R"(<g class="s{}">)", index % 2);
    std::string steps;
    for (const auto& point : data.points) {
      std::string hint = sformat("{} {:g}: {:.4g} {}", chart_.x_label, point.x, point.y, chart_.y_label);
      if (chart_.kind == Chart::Kind::dots) {
        mark(index, x(point.x) + (index == 0 ? -4 : 4), y(point.y),
             sformat("{}: {:.2g}", chart_.categories.at(static_cast<size_t>(point.x)), point.y));
        if (std::isinf(point.y)) label(x(point.x) + 11, y(point.y) + 4, "fails", "");
        continue;
      }
      if (chart_.kind == Chart::Kind::bars) {
        double bar = std::clamp(0.8 * (x(point.x + 0.5) - x(point.x - 0.5)), 1.0, 24.0);
        svg_ += sformat(
            R"(<rect class="mark" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
            x(point.x) - bar / 2, y(point.y), bar, bottom - y(point.y), html_escaped(hint));
        continue;
      }
      if (chart_.kind == Chart::Kind::intervals)
        path("line", sformat("M{:.1f} {:.1f}h8m-4 0V{:.1f}m-4 0h8", x(point.x) - 4, y(point.low), y(point.high)));
      else
        steps += sformat("{}{:.1f} {:.1f}", steps.empty() ? 'M' : 'L', x(point.x), y(point.y));
      mark(index, x(point.x), y(point.y), hint);
    }
    if (!steps.empty()) path("line", steps);
    if (chart_.log_x || chart_.kind == Chart::Kind::dots) {
      double start = left + 250 * static_cast<double>(index);
      mark(index, start, 36, data.name);
      label(start + 10, 40, data.name.substr(0, chart_.series.size() > 1 ? 36 : 76), "");
    }
    svg_ += "</g>";
  }

  const Chart& chart_;
  Scale across_;
  Scale up_;
  std::string svg_;
};

}  // namespace

std::string to_svg(const Chart& chart) { return Painter(chart).paint(); }

}  // namespace ptxlab::report
