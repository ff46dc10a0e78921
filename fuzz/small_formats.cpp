// Baselines, recordings, .npy files, and the expressions and buffers of the launch options: each is told by how it
// starts.
#include "analysis/diff/builds.hpp"
#include "base/npy.hpp"
#include "code/load/recording.hpp"
#include "target.hpp"
#include "workload/infer/planner.hpp"

void parse_input(const std::string& input) {
  using namespace ptxlab;
  if (diff::is_baseline(input)) {
    diff::write_baseline(diff::read_baseline(input, "input"));
  } else if (load::Recording::recognises(input)) {
    load::Recording recording({"input", input});
    for (const auto& launch : recording.launches()) recording.content(launch.parameters);
  } else if (input.starts_with("\x93")) {
    read_npy({"input", input});
  } else if (!input.starts_with('@')) {
    Argument argument{.kind = Argument::Kind::buffer, .element = Layout::of(Scalar::f32), .count = "n"};
    infer::apply_argument(argument, input);
    bytes_of(argument, {{"n", 100}});
    for (const auto& value : argument.values) evaluate(value, {{"n", 100}});
  }
}
