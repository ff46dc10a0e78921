// Runs the prover over the reals with no tests before it. In the product those catch nearly every faulty pair first,
// and so would hide a false proof. It prints a line for each pair of kernels c0::a and c0::b, c1::a and c1::b, and so
// on.
//
//   prove_alone FILE PAIRS SIZE GRID BLOCK [ARGUMENT...]
#include <iostream>

#include "analysis/floats/exact_pair.hpp"
#include "analysis/floats/proof.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "code/load/inputs.hpp"
#include "workload/guessed.hpp"

namespace ptxlab {
namespace {

void prove_each(const Strings& words) {
  const toolchain::Toolchain tools(Cache(), folder_of(real_path("/proc/self/exe")) + "/ptxlab");
  auto kernels = load::kernels_of(load::load_inputs(tools, {{words.at(0)}}, {.wants_types = true})[0], words[0]);
  LaunchOptions launch{
      infer::parse_sizes({words.at(2)}), {words.at(3)}, {words.at(4)}, {}, {words.begin() + 5, words.end()}};
  for (int64_t pair = 0; pair < parse_integer(words[1]); ++pair) {
    std::vector<load::Kernel> sides;
    std::vector<infer::KernelInterface> interfaces;
    for (const char* name : {"a", "b"}) sides.push_back(select(kernels, {sformat("c{}::{}", pair, name)}).at(0));
    for (const load::Kernel& side : sides) {
      interfaces.push_back(infer::interface_of(side, side.name.name));
      interfaces.back().kernel = device_kernel(side);
    }
    GuessedSource source(infer::make_plan(interfaces, launch));
    prove::Math math{MathVerdict::tested};
    floats::prove_over_reals(source, source.space(), launch.sizes,
                             floats::ExactPair(source.kernels(), tools, {}).programs(), {}, {}, math);
    std::cout << (math.verdict == MathVerdict::bounded ? "proved: " : "open") << math.reason << '\n';
  }
}

}  // namespace
}  // namespace ptxlab

int main(int count, char** words) {
  try {
    ptxlab::prove_each({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
