#pragma once

#include "api/report/report.hpp"
#include "ptxlab/result.hpp"

namespace ptxlab {

struct Result::Data {
  report::Report report;
  bool missed_a_save = false;
};

}  // namespace ptxlab
