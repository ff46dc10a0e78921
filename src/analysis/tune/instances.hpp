#pragma once

#include "analysis/tune/results.hpp"

// Templates of kernels or of host functions, whose arguments are parameters of the search.
namespace ptxlab::tune {

struct Template {
  std::string text;  // "gemm<BM, BN>"; empty if there is nothing to instantiate
  bool is_kernel = true;
};

// The one in the source that has some of these among its parameters. `wanted` is what -k says, which may already be
// such a text; only it can name a host function.
Template template_to_instantiate(std::string_view source, const std::string& wanted, const Strings& parameters);

// A source file that has all of that file, and the point's instance of the template.
std::string source_with_instance(const std::string& path, const Template& wanted, const Point& point);
// The instance among the kernels of such a source.
load::Kernel instance_in(const std::vector<load::Kernel>& kernels);

}  // namespace ptxlab::tune
