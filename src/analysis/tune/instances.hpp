#pragma once

#include "analysis/tune/results.hpp"

// Templates of kernels or of host functions, whose arguments are parameters of the search.
namespace ptxlab::tune {

// The compiler spells an instance's name in its own way, so a pointer to it tells which one is meant.
constexpr const char* instance_marker = "ptxlab_instance";

struct Template {
  std::string text;  // "gemm<BM, BN>"; empty if there is nothing to instantiate
  bool is_kernel = true;
};

// The one in the source that has some of these among its parameters. `wanted` is what -k says, which may already be
// such a text; only it can name a host function.
Template template_to_instantiate(std::string_view source, const std::string& wanted, const Strings& parameters);

// Whether the source declares this kernel once, and spells out the type of each parameter, so that no macro or template
// argument can change one.
bool has_fixed_parameters(std::string_view source, const std::string& kernel);

// A source file that has all of that file, and the point's instance of the template.
std::string source_with_instance(const std::string& path, const Template& wanted, const Point& point);
// The instance among the kernels of such a source.
load::Kernel instance_in(const std::vector<load::Kernel>& kernels);

}  // namespace ptxlab::tune
