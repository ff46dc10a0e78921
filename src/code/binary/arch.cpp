#include "code/binary/arch.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::binary {

std::string Arch::name() const {
  return sformat("{}_{}{}", is_ptx ? "compute" : "sm", number, std::string(suffix ? 1 : 0, suffix));
}

Arch Arch::parse(std::string_view text) {
  std::string rest = replace_all(lower(trim(text)), ".", "");
  Arch arch{.is_ptx = rest.starts_with("compute_")};
  for (std::string_view prefix : {"compute_", "sm_", "sm"})
    if (rest.starts_with(prefix)) rest.erase(0, prefix.size());
  if (rest.ends_with('a') || rest.ends_with('f')) {
    arch.suffix = rest.back();
    rest.pop_back();
  }
  auto number = parse_integer(rest);
  if (!number || *number < 10 || *number > 999) throw Error("'{}' is not an architecture; write it as sm_90", text);
  arch.number = static_cast<int>(*number);
  return arch;
}

bool Arch::runs_on(int gpu) const {
  return !is_ptx && (suffix == 'a' ? number == gpu : number / 10 == gpu / 10 && number <= gpu);
}

}  // namespace ptxlab::binary
