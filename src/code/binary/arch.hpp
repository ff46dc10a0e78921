#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace ptxlab::binary {

struct Arch {
  int number = 0;       // 90 for sm_90
  char suffix = 0;      // 'a', 'f' or none
  bool is_ptx = false;  // compute_90: PTX that the driver compiles

  auto operator<=>(const Arch&) const = default;
  std::string name() const;
  // Takes sm_90, sm90, 90, 9.0, sm_90a and compute_90.
  static Arch parse(std::string_view text);
  // Whether machine code for this architecture loads on a GPU of compute capability `gpu`.
  bool runs_on(int gpu) const;
  // From Volta on, an instruction is 16 bytes and holds its own scheduling bits.
  bool has_wide_instructions() const { return number >= 70; }
};

}  // namespace ptxlab::binary
