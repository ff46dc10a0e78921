#include "workload/infer/tiling.hpp"

#include <unordered_map>

namespace ptxlab::infer {
namespace {

constexpr int64_t full_block_budget = 8'000'000;

// Which thread stored to each place, and which places were read.
struct Footprint {
  std::map<size_t, std::unordered_map<int64_t, int64_t>> writers;
  std::map<size_t, std::vector<bool>> covered;
  std::map<size_t, std::vector<bool>> shared_written;
  std::map<size_t, std::vector<bool>> shared_read;
  bool is_broken = false;

  static void cover(std::vector<bool>& cells, int64_t first, int64_t count, int64_t limit) {
    if (first < 0 || first + count > limit) return;
    if (std::ssize(cells) < first + count) cells.resize(first + count);
    std::fill_n(cells.begin() + first, count, true);
  }

  bool reads_unset_shared() {
    for (const auto& [object, cells] : shared_read) {
      auto& written = shared_written[object];
      // Nothing seen written means that the stores go to addresses that depend on data.
      if (written.empty()) continue;
      written.resize(std::max(written.size(), cells.size()));
      for (size_t cell = 0; cell < cells.size(); ++cell)
        if (cells[cell] && !written[cell]) return true;
    }
    return false;
  }
};

}  // namespace

Tiling::Tiling(const Inference& inference, size_t kernel, const Shape& block)
    : inference_(inference), kernel_(kernel), plan_(inference.plan) {
  for (size_t index = 0; index < inference.notes.size(); ++index)
    if (inference.notes[index].is_size && inference.notes[index].is_given) plan_.arguments[index].value = "n";
  plan_.kernels[kernel].block = {std::to_string(block[0]), std::to_string(block[1]), std::to_string(block[2])};
  plan_.kernels[kernel].grid = {"1024", inference.is_matrix ? "1024" : "1"};
  auto origin = first_elements({0, 0, 0});
  int64_t n = stepping_size();
  for (size_t axis = 0; axis < 3; ++axis) {
    Shape next{};
    next.at(axis) = 1;
    for (auto [buffer, element] : first_elements(next)) {
      int64_t advance = origin.contains(buffer) ? std::abs(element - origin[buffer]) : 0;
      if (axis == 0) advance_[buffer] = advance;
      // In a matrix, a step of whole rows counts in rows.
      while (inference.is_matrix && advance >= n && advance % n == 0) advance /= n;
      // A diagonal step moves by a tile's width as well.
      if (inference.is_matrix && advance > n) advance %= n;
      tile_.at(axis) = std::max(tile_.at(axis), advance);
    }
  }
  // `out[i] = in[4 * i]` has one thread an element of `out`: the tile is the least that gives each thread one.
  if (inference.is_matrix) return;
  for (auto [buffer, advance] : advance_)
    if (advance >= volume(block)) tile_[0] = std::min(tile_[0], advance);
}

std::map<size_t, int64_t> Tiling::first_elements(const Shape& block) const {
  std::map<size_t, int64_t> first;
  inference_.tracer(plan_, kernel_, stepping_size()).run_block(block, quick_budget, [&](int64_t, const Access& access) {
    if (access.is_shared) return true;
    int64_t element = access.offset / static_cast<int64_t>(plan_.arguments[access.object].element.size);
    auto known = first.try_emplace(access.object, element).first;
    known->second = std::min(known->second, element);
    return true;
  });
  return first;
}

double Tiling::fitness() const {
  Footprint seen;
  std::array<uint32_t, 2> warps{};  // that load, and that store
  bool is_whole = tracer().run_block({0, 0, 0}, full_block_budget, [&](int64_t thread, const Access& access) {
    if (access.is_shared) {
      int64_t size = inference_.programs[kernel_].shared_size(access.object);
      seen.is_broken |= access.offset < 0 || (size > 0 && access.offset + access.bytes > size);
      Footprint::cover((access.is_written ? seen.shared_written : seen.shared_read)[access.object], access.offset,
                       access.bytes, 1 << 18);
      return !seen.is_broken;
    }
    warps.at(access.is_written ? 1 : 0) |= 1U << thread / 32;
    if (access.is_written && !access.is_read)
      seen.is_broken |= seen.writers[access.object].try_emplace(access.offset, thread).first->second != thread;
    auto size = static_cast<int64_t>(plan_.arguments[access.object].element.size);
    // A matrix is judged by its output, since a block reads whole rows of its inputs.
    if (access.is_written || !inference_.is_matrix)
      Footprint::cover(seen.covered[access.object], access.offset / size, std::max<int64_t>(access.bytes / size, 1),
                       1 << 24);
    return !seen.is_broken;
  });
  // With shuffles but no barrier, what a warp loads is lost unless that warp stores.
  const semantics::Program* program = inference_.programs[kernel_].program;
  bool are_warps_alone =
      program && program->has(semantics::Step::Kind::exchange) && !program->has(semantics::Step::Kind::barrier);
  seen.is_broken |= is_whole && are_warps_alone && warps[1] == 1 && warps[0] > 1;
  if (seen.is_broken || (is_whole && seen.reads_unset_shared())) return 0;
  int64_t area = std::max<int64_t>(tile_[0], 1) * std::max<int64_t>(tile_[1], 1) * std::max<int64_t>(tile_[2], 1);
  double best = seen.covered.empty() ? 1 : 0;
  for (auto& [buffer, cells] : seen.covered) {
    if (!inference_.is_matrix) cells.resize(area);
    auto filled = static_cast<double>(std::ranges::count(cells, true));
    // A block that stores more than its tile overlaps the next one.
    best = std::max(best, std::min(filled / static_cast<double>(area), static_cast<double>(area) / filled));
  }
  return std::max(best, 0.001);
}

bool Tiling::needs_thread_per_column() const {
  std::map<size_t, int64_t> ends;
  bool is_checked = false;
  Tracer wide = inference_.tracer(plan_, kernel_, stepping_size());
  wide.run_block({0, 0, 0}, quick_budget, [&](int64_t, const Access& access) {
    if (!access.is_shared && access.is_written)
      ends[access.object] = std::max(ends[access.object], access.offset + access.bytes);
    return true;
  });
  for (const ArgumentNotes& notes : inference_.notes)
    is_checked |= notes.is_size && notes.usage.has(loop_count) && !inference_.programs[kernel_].program->loops.empty();
  return !is_checked && std::ranges::any_of(ends, [&](const auto& end) {
    auto advance = advance_.find(end.first);
    return advance != advance_.end() && advance->second == stepping_size() &&
           std::cmp_equal(end.second, volume(wide.launch().block) * plan_.arguments[end.first].element.size);
  });
}

bool Tiling::fails_assertion() const {
  Tracer first = tracer();
  first.run({0, 0, 0}, 0, [](const Access&) { return true; });
  return first.failed_assertion();
}

}  // namespace ptxlab::infer
