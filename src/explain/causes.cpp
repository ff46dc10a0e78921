#include "explain/analysis.hpp"
#include "support/format.hpp"

namespace ptxlab::explain {
namespace {

std::string at_line(const SourceLine& source) { return source.line == 0 ? "" : sformat(" at line {}", source.line); }

}  // namespace

Strings register_causes(const RegisterStory& before, const RegisterStory& after) {
  if (!before.peak_live || !after.peak_live) return {};
  if (before.peak_live == after.peak_live)
    return {sformat("both hold at most {} live registers; ptxas only laid them out differently", *before.peak_live)};
  // Unnamed values cannot be matched across two kernels, so only the fuller side's lines are given.
  bool grew = after.peak_live > before.peak_live;
  std::map<std::string, int64_t> extra;
  std::map<int, int64_t> unnamed_by_line;
  for (const auto* story : {&before, &after}) {
    bool is_fuller = (story == &after) == grew;
    for (const auto& value : story->live_at_peak) {
      extra[value.name] += (is_fuller ? 1 : -1) * std::ssize(value.registers);
      if (is_fuller && value.name.empty() && value.made_at.line != 0)
        unnamed_by_line[value.made_at.line] += std::ssize(value.registers);
    }
  }
  std::multimap<int64_t, std::string, std::greater<>> largest_first;
  for (const auto& [name, count] : extra) {
    if (count <= 0) continue;
    auto busiest = std::ranges::max_element(unnamed_by_line, {}, [](const auto& line) { return line.second; });
    std::string unnamed =
        busiest == unnamed_by_line.end() ? "temporaries" : sformat("temporaries, most from line {}", busiest->first);
    largest_first.emplace(count, sformat("{} ({})", name.empty() ? unnamed : name, count));
  }
  Strings holders;
  for (const auto& [count, text] : largest_first) holders.push_back(text);
  return {sformat("live registers peak at {}{}, then at {}{}; the {} {}", *before.peak_live, at_line(before.peak_at),
                  *after.peak_live, at_line(after.peak_at), grew ? "new ones hold" : "ones saved held",
                  listed(holders, 5))};
}

Strings stack_causes(const std::vector<StackPart>& before, const std::vector<StackPart>& after) {
  struct Change {
    std::array<int64_t, 2> bytes{};
    SourceLine source;
  };
  std::map<std::string, Change> changes;
  for (const auto* parts : {&after, &before}) {
    for (const auto& part : *parts) {
      Change& change = changes.try_emplace(part_name(part), Change{{}, part.source}).first->second;
      change.bytes.at(parts == &after ? 1 : 0) += part.bytes;
    }
  }
  Strings causes;
  for (const auto& [name, change] : changes)
    if (change.bytes[0] != change.bytes[1])
      causes.push_back(
          sformat("stack for {}{}: {} -> {} bytes", name, at_line(change.source), change.bytes[0], change.bytes[1]));
  return causes;
}

}  // namespace ptxlab::explain
