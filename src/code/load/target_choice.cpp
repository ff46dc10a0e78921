#include "code/load/target_choice.hpp"

#include "base/error.hpp"
#include "code/load/catalogue.hpp"

namespace ptxlab::load {
namespace {

using binary::Arch;
using toolchain::Target;

bool is_spare(const Target& target, const std::vector<Target>& all) {
  return target.is_ptx && std::ranges::any_of(all, [&](const Target& other) {
           return !other.is_ptx && other.machine.number == target.ptx.number;
         });
}

std::vector<Target> serving(Arch wanted, const std::vector<Target>& named, Strings& notes) {
  std::vector<Target> found;
  std::ranges::copy_if(named, std::back_inserter(found),
                       [&](const Target& target) { return is_wanted(target.arch(), {wanted}); });
  if (!found.empty()) return found;
  for (Target target : named) {
    target.is_ptx = wanted.is_ptx;
    if (is_wanted(target.arch(), {wanted})) return {target};
  }
  if (!named.empty())
    add_once(notes, sformat("the flags build nothing for {0}, so -arch={0} took their place", wanted.name()));
  return {{{wanted.number, wanted.suffix}, {wanted.number, wanted.suffix, true}, wanted.is_ptx}};
}

// A command that looks at kernels wants each once for a GPU, and that from the newest PTX.
std::vector<Target> as_machine_code(const std::vector<Target>& targets) {
  std::vector<Target> kept;
  for (const Target& target : targets) {
    auto same = std::ranges::find(kept, target.machine, &Target::machine);
    if (same == kept.end())
      kept.push_back(target);
    else if (same->ptx < target.ptx)
      *same = target;
  }
  for (Target& target : kept) target.is_ptx = false;
  return kept;
}

}  // namespace

std::vector<Target> TargetChooser::named_by(const Input& input, const toolchain::CompilerFlags& flags, Strings& notes) {
  std::string spelt = join(flags.target_flags, " ") + join(toolchain::inherited_flags(input.folder).target_flags, " ");
  if (contains(spelt, "lto"))
    add_once(notes, "link-time optimisation comes later and was not run; the linked program has the final code");
  bool is_left_to_nvcc =
      options_.is_as_shipped && !input.folder.empty() && options_.archs.empty() && options_.other_side.empty();
  if (!contains(spelt, "arch") && !contains(spelt, "code") && !is_left_to_nvcc) return {};
  Strings question = flags_for_targets(flags);
  try {
    if (!known_.contains(question)) known_[question] = targets_of(tools_, question, input.folder);
  } catch (const Error& error) {
    if (options_.archs.empty()) throw Error("{}: {}", input.path, error.what());
    known_[question] = {{}, {sformat("--arch took the place of the flags' own targets, since {}", error.what())}};
  }
  for (const auto& warning : known_[question].warnings) add_once(notes, warning);
  return known_[question].list;
}

std::vector<Target> TargetChooser::choose(const Input& input, const toolchain::CompilerFlags& flags, Arch fallback,
                                          Strings& notes) {
  std::vector<Target> named = named_by(input, flags, notes);
  std::vector<Arch> wanted = options_.archs;
  if (wanted.empty() && named.empty())
    wanted = options_.other_side.empty() ? std::vector{fallback} : options_.other_side;
  std::vector<Target> chosen;
  for (Arch arch : wanted) {
    if (arch.is_ptx && !options_.is_as_shipped)
      throw Error("--arch {}: name a GPU, as in sm_{}", arch.name(), arch.number);
    std::ranges::move(serving(arch, named, notes), std::back_inserter(chosen));
  }
  Strings left_out;
  auto other_side_has = [&](Arch arch) { return std::ranges::count(options_.other_side, arch) > 0; };
  for (Target target : named) {
    if (is_spare(target, named)) {
      if (options_.is_as_shipped && wanted.empty()) add_once(notes, spare_ptx_note);
    } else if (wanted.empty()) {
      target.is_ptx &= other_side_has(target.ptx) || !other_side_has(target.machine);
      chosen.push_back(target);
    } else if (std::ranges::count(chosen, target.flags, &Target::flags) == 0) {
      add_once(left_out, target.arch().name());
    }
  }
  if (!options_.is_as_shipped) return as_machine_code(chosen);
  if (!left_out.empty()) add_once(notes, left_out_note(left_out));
  return chosen;
}

}  // namespace ptxlab::load
