#include "analysis/cost/profile.hpp"

#include "analysis/cost/profile_fields.hpp"
#include "analysis/cost/shipped_profile.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace ptxlab::cost {

std::string to_json(const Profile& profile) { return json::write(profile).dump(1) + "\n"; }

std::optional<Profile> find_profile(const std::string& path, int capability) {
  Profile profile{.format = 0};
  json::read(json::parse(path.empty() ? std::string(shipped_profile) : read_text(path, most_settings_bytes), path),
             profile, path + ": ");
  if (profile.format > Profile().format)
    throw Error("{}: it has format {}, and this ptxlab reads up to format {}", path, profile.format, Profile().format);
  bool is_whole =
      profile.format > 0 && profile.clock_hz > 0 && profile.device.multiprocessors > 0 && profile.memory.size() == 3 &&
      std::ranges::all_of(profile.memory, [](const MemoryLevel& level) { return level.bytes_per_second > 0; }) &&
      std::ranges::all_of(profile.instructions, [](const InstructionCost& row) { return row.results_per_clock > 0; });
  if (!is_whole && !path.empty()) throw Error("{}: not a profile that ptxlab probe saved", path);
  return is_whole && profile.device.capability == capability ? std::optional(profile) : std::nullopt;
}

}  // namespace ptxlab::cost
