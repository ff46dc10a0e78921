#pragma once

#include "report/document.hpp"

namespace ptxlab::report {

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

}  // namespace ptxlab::report
