// Does as little as each verdict allows. Equal digests are `identical` and unequal outlines `different`, both without
// nvdisasm. It is asked only about kernels whose outlines agree: to see through a change of bank layout, and to tell
// `renamed` from `different`.
#include "analysis/diff/builds.hpp"

#include <set>

#include "code/ptx/module.hpp"

namespace ptxlab::diff {
namespace {

struct Candidate {
  Record* record = nullptr;
  std::string demangled;
  std::string name;
  Strings parts;  // of the name, once it has found no namesake
};
using Candidates = std::vector<Candidate>;

Candidates candidates_of(Records& records) {
  Candidates candidates;
  candidates.reserve(records.size());
  for (Record& record : records) {
    binary::KernelName name(record.symbol);
    candidates.push_back({&record, std::move(name.demangled), std::move(name.name)});
  }
  return candidates;
}

// "gemm<64, Tile<8, 8>>" gives "gemm", "64" and "Tile<8, 8>".
Strings template_and_arguments(const std::string& name) {
  size_t open = name.find('<');
  if (open == std::string::npos || !name.ends_with('>')) return {name};
  Strings parts = split_outside_brackets(name.substr(open + 1, name.size() - open - 2), ',', true);
  parts.insert(parts.begin(), name.substr(0, open));
  return parts;
}

bool can_open(const Match& match) { return match.before && match.after && match.before->unit && match.after->unit; }

class Matcher {
 public:
  Matcher(const toolchain::Toolchain& tools, Index& index)
      : tools_(tools), before_(candidates_of(index.before)), after_(candidates_of(index.after)) {}

  // Names repeat, so the surest partners are taken first.
  std::vector<Match> match() {
    auto named = [](const Candidate& candidate) { return Hasher().add(candidate.demangled); };
    auto code = [](Hasher key, const Candidate& candidate) {
      return key.add(candidate.record->digest).add(candidate.record->linked);
    };
    auto pair_namesakes = [&](const auto& key) {
      pair_by([&](const Candidate& candidate) { return code(key(candidate), candidate); });
      sharpen_lookalikes(key);
      pair_by([&](const Candidate& candidate) { return code(key(candidate), candidate); });
      pair_by(
          [&](const Candidate& candidate) { return key(candidate).add(candidate.record->outline.value_or(Digest{})); });
      pair_by(key);
    };
    pair_namesakes([&](const Candidate& candidate) {
      return named(candidate).add(candidate.record->unit ? candidate.record->unit->place : "");
    });
    pair_namesakes(named);
    sharpen_lookalikes([](const Candidate&) { return Hasher(); });
    pair_by([&](const Candidate& candidate) { return code(Hasher().add(candidate.name), candidate); });
    // A kernel whose parameters changed keeps its name.
    pair_by([](const Candidate& candidate) { return Hasher().add(candidate.name); });
    pair_instances(code);
    pair_by([&](const Candidate& candidate) { return code(Hasher(), candidate); });
    pair_instances([](Hasher key, const Candidate&) { return key; });
    for (const auto& candidate : before_)
      matches_.push_back({.before = candidate.record, .code = {CodeVerdict::removed}});
    for (const auto& candidate : after_) matches_.push_back({.after = candidate.record, .code = {CodeVerdict::added}});
    return std::move(matches_);
  }

 private:
  template <class Key>
  static Digest key_of(const Key& key, const Candidate& candidate) {
    return Hasher(key(candidate)).add(candidate.record->arch.name()).digest();
  }

  template <class Key>
  void pair_by(const Key& key) {
    std::multimap<Digest, Candidate*> waiting;
    for (Candidate& candidate : before_) waiting.emplace(key_of(key, candidate), &candidate);
    for (Candidate& candidate : after_) {
      Digest wanted = key_of(key, candidate);
      auto found = waiting.lower_bound(wanted);
      if (found == waiting.end() || found->first != wanted) continue;
      matches_.push_back({std::exchange(found->second->record, nullptr), std::exchange(candidate.record, nullptr),
                          found->second->demangled != candidate.demangled});
      waiting.erase(found);
    }
    for (Candidates* side : {&before_, &after_})
      std::erase_if(*side, [](const Candidate& candidate) { return !candidate.record; });
  }

  // Instances of one template: first those that differ in one argument, then any.
  template <class Refine>
  void pair_instances(const Refine& refine) {
    size_t most_arguments = 0;
    for (Candidates* side : {&before_, &after_})
      for (Candidate& candidate : *side) {
        if (candidate.parts.empty()) candidate.parts = template_and_arguments(candidate.name);
        most_arguments = std::max(most_arguments, candidate.parts.size() - 1);
      }
    for (size_t changed = 1; changed <= most_arguments; ++changed)
      pair_by([&](const Candidate& candidate) {
        Hasher key;
        for (size_t index = 0; index < candidate.parts.size(); ++index)
          if (index != changed) key.add(candidate.parts[index]);
        return refine(key, candidate);
      });
    pair_by([&](const Candidate& candidate) { return refine(Hasher().add(candidate.parts[0]), candidate); });
  }

  // A rough digest is worth sharpening only if the other side has a kernel that it might then equal.
  template <class Key>
  void sharpen_lookalikes(const Key& key) {
    auto likeness = [&](const Candidate& candidate) {
      return Hasher(key(candidate))
          .add(candidate.record->resources.instructions)
          .add(candidate.record->resources.registers);
    };
    std::multimap<Digest, Record*> old_records;
    for (const Candidate& candidate : before_) old_records.emplace(key_of(likeness, candidate), candidate.record);
    std::vector<Record*> rough;
    for (const Candidate& candidate : after_) {
      for (auto [next, end] = old_records.equal_range(key_of(likeness, candidate)); next != end; ++next) {
        if (next->second->outline && next->second->outline != candidate.record->outline) continue;
        for (Record* record : {next->second, candidate.record})
          if (!record->is_precise && sharpened_.insert(record).second) rough.push_back(record);
      }
    }
    make_precise(tools_, rough);
  }

  const toolchain::Toolchain& tools_;
  Candidates before_;
  Candidates after_;
  std::set<const Record*> sharpened_;
  std::vector<Match> matches_;
};

void note_linked_change(Match& match) {
  // An older baseline says nothing of what PTX is linked to.
  bool is_known = match.before->unit || !match.before->arch.is_ptx || match.before->linked != Digest{};
  if (is_known && match.before->linked != match.after->linked) add_linked_change(match.code, match.after->externs);
}

void compare_closely(const toolchain::Toolchain& tools, const std::vector<Match*>& matches, bool wants_rows) {
  std::vector<std::vector<const Record*>> groups;
  groups.reserve(matches.size());
  for (const Match* match : matches) groups.push_back({match->before, match->after});
  visit_kernels(tools, groups, Decoding::everything, [&](size_t position, const std::vector<load::Kernel>& kernels) {
    Identity before = Identifier(*kernels[0].module).identify(*kernels[0].function);
    Identity after = Identifier(*kernels[1].module).identify(*kernels[1].function);
    Match& match = *matches[position];
    match.code = compare_code({kernels[0], before}, {kernels[1], after}, wants_rows);
    if (wants_rows) match.ptx = compare_ptx(kernels[0], kernels[1]);
    note_linked_change(match);
  });
}

PtxForm stored_form(const Record& record) {
  Bytes text = record.unit->image.unpack();
  ptx::Module module = ptx::parse(text.view(), text.place());
  return ptx_form(module, *module.find_function(record.symbol));
}

}  // namespace

std::vector<Match> match_builds(const toolchain::Toolchain& tools, Index& index) {
  std::vector<Match> matches = Matcher(tools, index).match();
  std::vector<Match*> open_questions;
  for (Match& match : matches) {
    if (!match.before || !match.after) continue;
    const Record& before = *match.before;
    const Record& after = *match.after;
    if (before.digest == after.digest)
      match.code.verdict = CodeVerdict::identical;
    else if (before.digest_without_schedule == after.digest_without_schedule)
      match.code.verdict = CodeVerdict::rescheduled;
    else if (can_open(match) && before.outline == after.outline)
      open_questions.push_back(&match);
    if (before.arch.is_ptx)
      match.ptx.verdict = before.digest == after.digest ? PtxVerdict::same : PtxVerdict::different;
    note_linked_change(match);
  }
  compare_closely(tools, open_questions, false);
  return matches;
}

void add_listings(const toolchain::Toolchain& tools, const std::vector<Match*>& matches) {
  std::vector<Match*> machine_code;
  for (Match* match : matches) {
    if (can_open(*match) && match->after->arch.is_ptx)
      match->ptx = compare_ptx(stored_form(*match->before), stored_form(*match->after));
    else if (can_open(*match))
      machine_code.push_back(match);
  }
  compare_closely(tools, machine_code, true);
}

}  // namespace ptxlab::diff
