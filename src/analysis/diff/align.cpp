// Shows a reader what changed; no verdict rests on it. Lines are aligned by shape. An aligned pair still counts as
// changed if an operand now comes from another line, which is how swapped operands show. Data flow is read in listing
// order, ignoring branches.
#include "analysis/diff/align.hpp"

#include <dtl/dtl.hpp>
#include <map>
#include <unordered_map>

#include "base/bytes.hpp"

namespace ptxlab::diff {
namespace {

constexpr size_t none = SIZE_MAX;

struct Side {
  const std::vector<Line>& lines;
  std::vector<std::vector<size_t>> makers;  // of each value that a line reads
  std::vector<Digest> value;                // equal for lines that compute the same thing from the same things
  std::vector<size_t> partner;
  std::vector<bool> moved;

  explicit Side(const std::vector<Line>& all)
      : lines(all), makers(all.size()), value(all.size()), partner(all.size(), none), moved(all.size()) {
    std::unordered_map<std::string, size_t> last_writer;
    for (size_t index = 0; index < lines.size(); ++index) {
      Hasher hasher;
      hasher.add(lines[index].shape);
      for (const auto& name : lines[index].reads) {
        size_t maker = last_writer.try_emplace(name, none).first->second;
        makers[index].push_back(maker);
        if (maker != none) hasher.add(value[maker]);
      }
      value[index] = hasher.digest();
      for (const auto& name : lines[index].writes) last_writer[name] = index;
    }
  }
};

using Steps = std::vector<std::pair<size_t, size_t>>;

Steps common_subsequence(const std::vector<Line>& before, const std::vector<Line>& after, std::string Line::* key) {
  std::unordered_map<std::string, int> numbers;
  auto number_all = [&](const std::vector<Line>& lines) {
    std::vector<int> sequence;
    sequence.reserve(lines.size());
    for (const auto& line : lines)
      sequence.push_back(numbers.try_emplace(line.*key, static_cast<int>(numbers.size())).first->second);
    return sequence;
  };
  dtl::Diff<int> difference(number_all(before), number_all(after));
  difference.onHuge();
  difference.compose();
  Steps steps;
  size_t old_index = 0;
  size_t new_index = 0;
  for (const auto& [line, edit] : difference.getSes().getSequence())
    steps.emplace_back(edit.type == dtl::SES_ADD ? none : old_index++,
                       edit.type == dtl::SES_DELETE ? none : new_index++);
  return steps;
}

template <class Key>
void pair_moved_lines(Side& before, Side& after, Key key) {
  std::multimap<decltype(key(before, 0)), size_t> unpaired;
  for (size_t index = 0; index < before.lines.size(); ++index)
    if (before.partner[index] == none) unpaired.emplace(key(before, index), index);
  for (size_t index = 0; index < after.lines.size(); ++index) {
    auto found = unpaired.lower_bound(key(after, index));
    if (after.partner[index] != none || found == unpaired.end() || found->first != key(after, index)) continue;
    before.partner[found->second] = index;
    after.partner[index] = found->second;
    before.moved[found->second] = after.moved[index] = true;
    unpaired.erase(found);
  }
}

bool has_same_operands(const Side& before, const Side& after, size_t old_index) {
  size_t new_index = before.partner[old_index];
  auto corresponds = [&](size_t old_line, size_t new_line) {
    if (old_line >= before.lines.size() || new_line >= after.lines.size()) return true;
    return before.partner[old_line] == new_line || before.value[old_line] == after.value[new_line] ||
           before.partner[old_line] == none || after.partner[new_line] == none;
  };
  size_t old_target = before.lines[old_index].target.value_or(none);
  size_t new_target = after.lines[new_index].target.value_or(none);
  bool target_moved = old_target < before.moved.size() && new_target < after.moved.size() &&
                      (before.moved[old_target] || after.moved[new_target]);
  return (target_moved || corresponds(old_target, new_target)) &&
         (before.makers[old_index].size() != after.makers[new_index].size() ||
          std::ranges::equal(before.makers[old_index], after.makers[new_index], corresponds));
}

std::vector<Row> rows_of(const Steps& steps, const Side& before, const Side& after, const std::vector<bool>& rewired) {
  std::vector<Row> rows;
  std::vector<Row> additions;
  auto flush = [&] {
    std::ranges::move(additions, std::back_inserter(rows));
    additions.clear();
  };
  for (auto [old_index, new_index] : steps) {
    if (old_index != none && new_index != none && !rewired[old_index]) {
      flush();
      rows.push_back({Change::same, after.lines[new_index].text, after.lines[new_index].source});
      continue;
    }
    if (old_index != none)
      rows.push_back({before.moved[old_index] && !rewired[old_index] ? Change::moved_away : Change::removed,
                      before.lines[old_index].text, before.lines[old_index].source});
    if (new_index != none)
      additions.push_back(
          {after.moved[new_index] && !rewired[after.partner[new_index]] ? Change::moved_here : Change::added,
           after.lines[new_index].text, after.lines[new_index].source});
  }
  flush();
  return rows;
}

bool is_edit(const Row& row) { return row.change == Change::removed || row.change == Change::added; }

}  // namespace

std::vector<Row> align(const std::vector<Line>& before, const std::vector<Line>& after) {
  Side old_side(before);
  Side new_side(after);
  Steps steps = common_subsequence(before, after, &Line::shape);
  for (auto [old_index, new_index] : steps) {
    if (old_index == none || new_index == none) continue;
    old_side.partner[old_index] = new_index;
    new_side.partner[new_index] = old_index;
  }
  pair_moved_lines(old_side, new_side, [](const Side& side, size_t index) { return side.value[index]; });
  pair_moved_lines(old_side, new_side, [](const Side& side, size_t index) { return side.lines[index].shape; });
  std::vector<bool> rewired(before.size());
  for (size_t index = 0; index < before.size(); ++index)
    rewired[index] = old_side.partner[index] != none && !has_same_operands(old_side, new_side, index);
  std::vector<Row> rows = rows_of(steps, old_side, new_side, rewired);
  if (std::ranges::any_of(rows, [](const Row& row) { return row.change != Change::same; })) return rows;
  // The names are all that differs, so they are what there is to show.
  return rows_of(common_subsequence(before, after, &Line::text), old_side, new_side, rewired);
}

std::vector<Row> with_context(const std::vector<Row>& rows, size_t context) {
  bool has_edits = std::ranges::any_of(rows, is_edit);
  std::vector<bool> shown(rows.size());
  for (size_t index = 0; index < rows.size(); ++index)
    if (has_edits ? is_edit(rows[index]) : rows[index].change != Change::same)
      for (size_t near = index - std::min(index, context); near <= std::min(index + context, rows.size() - 1); ++near)
        shown[near] = true;
  std::vector<Row> result;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (!shown[index]) continue;
    if (!result.empty() && !shown[index - 1]) result.push_back({Change::gap});
    result.push_back(rows[index]);
  }
  return result;
}

}  // namespace ptxlab::diff
