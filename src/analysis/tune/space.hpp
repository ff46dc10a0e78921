#pragma once

#include "analysis/tune/results.hpp"

// The grid of points that --param and --where describe.
namespace ptxlab::tune {

// The parameter whose values are shapes of the block.
constexpr const char* block_parameter = "block";

struct Parameter {
  std::string name;
  Strings values;
  bool holds_flags = false;  // for the compiler
};

// From NAME=V1,V2,...
std::vector<Parameter> parse_parameters(const Strings& texts);

// Those that meet every condition. The last parameter changes fastest.
std::vector<Point> points_of(const std::vector<Parameter>& parameters, const Strings& conditions);

// The first point that has these values, written as NAME=VALUE,NAME=VALUE.
size_t find_point(const std::vector<Point>& points, const std::string& text);

// The text, with the point's values in place of the names of its parameters.
std::string with_values(std::string_view text, const Point& point);

// Throws if an option is for a point that there is not.
void check_names(const LaunchOptions& options, const std::vector<Point>& points);

// Each value is for that point alone, as `NAME=VALUE`.
LaunchOptions launch_at(const LaunchOptions& options, const Point& point);

}  // namespace ptxlab::tune
