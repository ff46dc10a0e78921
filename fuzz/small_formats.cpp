// Baselines, .npy files, and the expressions and buffers of the launch options: each is told by how it starts.
#include "diff/baseline.hpp"
#include "launch/npy.hpp"
#include "launch/options.hpp"
#include "target.hpp"

void parse_input(const std::string& input) {
  using namespace ptxlab;
  if (diff::is_baseline(input)) {
    diff::write_baseline(diff::read_baseline(input, "input"));
  } else if (input.starts_with("\x93")) {
    launch::read_npy({"input", input});
  } else if (!input.starts_with('@')) {
    launch::Argument argument{
        .kind = launch::Argument::Kind::buffer, .element = launch::Layout::of(launch::Scalar::f32), .count = "n"};
    apply_argument(argument, input);
    bytes_of(argument, {{"n", 100}});
    for (const auto& value : argument.values) launch::evaluate(value, {{"n", 100}});
  }
}
