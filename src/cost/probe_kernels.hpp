#pragma once

#include "binary/arch.hpp"
#include "support/text.hpp"

// The PTX that `ptxlab probe` runs.
namespace ptxlab::cost {

// The text sets `$a` from `$a` and `$b`, which swap after each step so that ptxas can fold no two steps into one.
struct ProbeForm {
  std::string name;
  int bits = 32;
  std::string text;
  int stride = 4;  // between the lanes' addresses in shared memory, where `$a` is one
};

std::vector<ProbeForm> probe_forms(binary::Arch arch);

constexpr int steps_a_round = 64;

std::string module_header(binary::Arch arch);
// A clocked kernel of this many independent chains of each form, with `steps_a_round` steps of each form in all.
std::string chain_kernel(const std::string& symbol, const std::vector<const ProbeForm*>& forms, int chains);
// `chase` is clocked, and follows links through memory. `stream` reads. `idle` does nothing.
std::string memory_kernels();

}  // namespace ptxlab::cost
