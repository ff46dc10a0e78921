#pragma once

#include "analysis/tune/results.hpp"

// Kernel templates whose arguments are parameters of the search.
namespace ptxlab::tune {

// "gemm<BM, BN>", if a kernel template in the source has one of these among its parameters; else empty. `wanted` is
// what -k says, which may already be such a text.
std::string template_to_instantiate(std::string_view source, const std::string& wanted, const Strings& parameters);

// A source file that has all of that file, and this instance of one of its templates.
std::string source_with_instance(const std::string& path, const std::string& instance);
// The instance among the kernels of such a source.
load::Kernel instance_in(const std::vector<load::Kernel>& kernels);

}  // namespace ptxlab::tune
