#include <set>

#include "api/command/compare.hpp"
#include "base/error.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {
namespace {

using Kernels = std::vector<load::Kernel>;

Strings names_of(const Kernels& kernels) {
  Strings names;
  for (const auto& kernel : kernels) names.push_back(kernel.name.name);
  return names;
}

std::string template_arguments(const load::Kernel& kernel) {
  return kernel.name.name.substr(std::min(kernel.name.name.find('<'), kernel.name.name.size()));
}

class Pairing {
 public:
  Pairing(const CompareSettings& settings, Workspace& workspace) : settings_(settings), workspace_(workspace) {}

  // `kernels` holds each input's, for one architecture.
  void add_all(const std::vector<Kernels>& kernels) {
    if (settings_.files.size() == 2) {
      for (size_t index = 0; index < kernels.size(); index += 2) across_files(kernels[index], kernels[index + 1]);
      return;
    }
    for (const auto& text : settings_.pairs) {
      auto [first, second] = split_pair(text);
      const auto& inputs = workspace_.inputs();
      auto variant = [&](const std::string& name) {
        return static_cast<size_t>(std::ranges::find(inputs, name, &load::Input::origin) - inputs.begin());
      };
      if (variant(first) < inputs.size() && variant(second) < inputs.size())
        add_namesakes(kernels[variant(first)], kernels[variant(second)]);
      else
        for (const auto& build : kernels) add_named(build, build, text);
    }
    if (!settings_.pairs.empty()) return;
    if (kernels.size() == 1) add_by_signature(select(kernels[0], settings_.build.kernels));
    for (size_t index = 1; index < kernels.size(); ++index) add_namesakes(kernels[0], kernels[index]);
  }

  std::vector<Pair> finish() {
    if (!unpaired_.empty())
      workspace_.report().notes.push_back(
          sformat("not compared, for want of a partner: {} (--pair A:B names one)", listed(unpaired_)));
    return std::move(pairs_);
  }

 private:
  void across_files(const Kernels& first, const Kernels& second) {
    for (const auto& text : settings_.pairs) add_named(first, second, text);
    if (settings_.pairs.empty()) add_namesakes(first, second);
  }

  // A name may stand for several instances of a template; those with the same arguments go together.
  void add_named(const Kernels& from_first, const Kernels& from_second, const std::string& text) {
    auto [first_name, second_name] = split_pair(text);
    Kernels first = select(from_first, {first_name});
    Kernels second = select(from_second, {second_name});
    size_t before = pairs_.size();
    for (const auto& baseline : first) {
      for (const auto& candidate : second) {
        bool is_only = first.size() == 1 && second.size() == 1;
        bool fit =
            infer::signature_of(baseline) == infer::signature_of(candidate) &&
            (first.size() == 1 || second.size() == 1 || template_arguments(baseline) == template_arguments(candidate));
        if (is_only || (fit && baseline.function != candidate.function)) pairs_.push_back({{baseline, candidate}});
      }
    }
    if (pairs_.size() == before)
      throw Error("--pair {}: no two of {} and {} belong together; give their full names", text,
                  listed(names_of(first), 4), listed(names_of(second), 4));
  }

  void add_namesakes(const Kernels& all_first, const Kernels& all_second) {
    Kernels both = all_first;
    both.insert(both.end(), all_second.begin(), all_second.end());
    Kernels first;
    Kernels second;
    for (const auto& kernel : select(both, settings_.build.kernels))
      (std::ranges::count(all_first, kernel.function, &load::Kernel::function) > 0 ? first : second).push_back(kernel);
    if (first.size() == 1 && second.size() == 1) {
      pairs_.push_back({{first[0], second[0]}});
      return;
    }
    size_t before = pairs_.size();
    for (const auto& baseline : first) {
      auto partner = std::ranges::find_if(
          second, [&](const load::Kernel& other) { return other.name.demangled == baseline.name.demangled; });
      // A kernel whose parameters changed keeps its name, unless it is one of several overloads.
      if (partner == second.end() && std::ranges::all_of(first, [&](const load::Kernel& other) {
            return other.name.name != baseline.name.name || other.name.symbol == baseline.name.symbol;
          }))
        partner = std::ranges::find_if(
            second, [&](const load::Kernel& other) { return other.name.name == baseline.name.name; });
      if (partner != second.end()) pairs_.push_back({{baseline, *partner}});
      // A program has many kernels that the user did not write, and may have several of one name.
      if (baseline.module->recording) continue;
      if (partner == second.end())
        add_once(unpaired_, baseline.name.name);
      else
        second.erase(partner);
    }
    // A program need not launch every kernel of its source.
    if (first.empty() || !first[0].module->recording)
      for (const auto& name : names_of(second)) add_once(unpaired_, name);
    if (pairs_.size() > before) return;
    Strings names;
    for (const load::Kernel& kernel : select(both, settings_.build.kernels))
      add_once(names, kernel.module->recording ? kernel.name.bare : kernel.name.name);
    throw Error("the two sides have no kernel name in common; choose with --pair A:B from {}", listed(names, 40));
  }

  void add_by_signature(const Kernels& kernels) {
    if (kernels.size() < 2)
      throw Error(
          "{} is the only kernel, so there is nothing to compare; add a second kernel, a second file or a --variant",
          kernels.at(0).name.name);
    workspace_.prepare_identities(kernels);
    Strings signatures;
    std::vector<Digest> digests;
    for (const auto& kernel : kernels) {
      signatures.push_back(infer::signature_of(kernel));
      digests.push_back(workspace_.identity(kernel).digest());
    }
    std::set<size_t> paired;
    auto add = [&](size_t baseline, size_t candidate) {
      pairs_.push_back({{kernels[baseline], kernels[candidate]}});
      paired.insert({baseline, candidate});
    };
    for (size_t index = 1; index < kernels.size(); ++index) {
      size_t partner = index;
      for (size_t other = 0; other < index && partner == index; ++other)
        if (digests[other] == digests[index] && signatures[other] == signatures[index]) partner = other;
      if (partner == index) partner = std::ranges::find(signatures, signatures[index]) - signatures.begin();
      if (partner != index) add(partner, index);
    }
    // With no two signatures alike, the user can only have meant these kernels to meet.
    bool has_pairs = !paired.empty();
    for (size_t index = 0; index < kernels.size(); ++index) {
      auto twin = static_cast<size_t>(std::ranges::find(digests, digests[index]) - digests.begin());
      if (!paired.contains(index) && index > 0 && (twin != index || !has_pairs)) add(twin != index ? twin : 0, index);
    }
    for (size_t index = 0; index < kernels.size(); ++index)
      if (!paired.contains(index)) add_once(unpaired_, kernels[index].name.name);
  }

  const CompareSettings& settings_;
  Workspace& workspace_;
  std::vector<Pair> pairs_;
  Strings unpaired_;
};

// One program runs code for sm_80, sm_90 and sm_90a side by side. Of a built file, each kernel counts once, in the code
// that the program's card would take.
std::vector<Kernels> for_recorded_card(std::vector<Kernels> inputs, const Workspace& workspace) {
  int capability = 0;
  for (const Kernels& kernels : inputs)
    for (const load::Kernel& kernel : kernels)
      if (kernel.module->recording) capability = std::max(capability, kernel.arch().number);
  for (size_t input = 0; input < inputs.size(); ++input) {
    std::map<std::string, binary::Arch> newest;
    for (const load::Kernel& kernel : inputs[input])
      if (kernel.arch().runs_on(capability))
        newest[kernel.name.symbol] = std::max(newest[kernel.name.symbol], kernel.arch());
    std::erase_if(inputs[input], [&](const load::Kernel& kernel) {
      return !kernel.module->recording && newest[kernel.name.symbol] != kernel.arch();
    });
    if (inputs[input].empty())
      throw Error("{} has no code for sm_{}, which the recording was made on", workspace.inputs()[input].path,
                  capability);
  }
  return inputs;
}

}  // namespace

// The colon of A:B is the one that is not half of a `::`.
std::array<std::string, 2> split_pair(const std::string& text) {
  size_t colon = replace_all(text, "::", "__").find(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == text.size())
    throw Error("--pair {}: write it as BASELINE:CANDIDATE", text);
  return {text.substr(0, colon), text.substr(colon + 1)};
}

std::vector<Pair> choose_pairs(const CompareSettings& settings, Workspace& workspace,
                               const std::vector<Kernels>& kernels) {
  Kernels all;
  for (const Kernels& of_input : kernels) std::ranges::copy(of_input, std::back_inserter(all));
  Pairing pairing(settings, workspace);
  if (std::ranges::any_of(all, [](const load::Kernel& kernel) { return kernel.module->recording != nullptr; })) {
    pairing.add_all(for_recorded_card(kernels, workspace));
    return at_recorded_launches(pairing.finish(), all);
  }
  std::map<binary::Arch, std::vector<Kernels>> by_arch;
  for (size_t input = 0; input < kernels.size(); ++input)
    for (const auto& kernel : kernels[input])
      by_arch.try_emplace(kernel.arch(), kernels.size()).first->second[input].push_back(kernel);
  for (const auto& [arch, of_inputs] : by_arch) {
    for (size_t input = 0; input < kernels.size(); ++input) {
      const load::Input& source = workspace.inputs()[input];
      if (of_inputs[input].empty())
        throw Error("{} has no code for {}, which the other side has; choose one architecture with --arch",
                    source.origin.empty() ? source.path : source.origin, arch.name());
    }
    pairing.add_all(of_inputs);
  }
  return pairing.finish();
}

}  // namespace ptxlab::command
