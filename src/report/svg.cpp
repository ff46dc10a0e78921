#include <cmath>

#include "report/html.hpp"
#include "report/scale.hpp"
#include "support/format.hpp"

namespace ptxlab::report {
namespace {

constexpr double width = 560;
constexpr double height = 300;
constexpr double left = 62;
constexpr double right = width - 22;
constexpr double top = 52;
constexpr double bottom = height - 46;

// Blue and orange stay apart for readers who confuse red and green, and the two series also differ in their marks.
constexpr const char* style =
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
        width, height, html_escaped(chart_.title), style);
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
    // Sizes are labelled where they were measured.
    std::vector<double> ticks = chart_.log_x ? std::vector<double>{} : across_.ticks();
    if (chart_.log_x && !chart_.series.empty())
      for (const auto& point : chart_.series[0].points) ticks.push_back(point.x);
    double last = -100;
    for (double value : ticks) {
      if (x(value) - last < 34 || value != std::floor(value)) continue;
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
    if (chart_.log_x) {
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
