#include "report/scale.hpp"

#include <cmath>

namespace ptxlab::report {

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
  double margin = chart.kind == Chart::Kind::bars ? 0.6 : 0;
  for (const auto& series : chart.series)
    for (const auto& point : series.points) values.insert(values.end(), {point.x - margin, point.x + margin});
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

}  // namespace ptxlab::report
