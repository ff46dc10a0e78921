// Guesses the size of each buffer, and of dynamic shared memory, from the addresses that the corner blocks touch.
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workload/infer/inference.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::infer {
namespace {

std::string term(int64_t numerator, int64_t denominator, int degree) {
  Strings factors(degree, "n");
  if (numerator != 1 || degree == 0) factors.insert(factors.begin(), std::to_string(numerator));
  return join(factors, "*") + (denominator == 1 ? "" : sformat("/{}", denominator));
}

std::string rounded_up(const std::string& text) { return contains(text, "/") ? "ceil(" + text + ")" : text; }

Formula upper_bound(int64_t step, const std::vector<int64_t>& values) {
  double growth = static_cast<double>(values.back()) / static_cast<double>(std::max<int64_t>(values[0], 1));
  int degree =
      std::clamp(static_cast<int>(std::lround(std::log(std::max(growth, 1.0)) / std::log(formula_samples))), 0, 4);
  double ratio = 1e-12;
  for (size_t k = 0; k < values.size(); ++k)
    ratio = std::max(ratio, static_cast<double>(values[k]) / std::pow(step * static_cast<int64_t>(k + 1), degree));
  return {rounded_up(ratio > 0.5 ? term(std::llround(std::ceil(ratio)), 1, degree)
                                 : term(1, std::llround(std::floor(1 / ratio)), degree)),
          degree, false};
}

}  // namespace

Formula fit_formula(int64_t step, const std::vector<int64_t>& values) {
  // Newton's forward differences, then the coefficients in k = n / step, times 6 to keep them whole.
  std::vector<int64_t> d = values;
  for (size_t order = 1; order < d.size(); ++order)
    for (size_t k = d.size() - 1; k >= order; --k) d[k] -= d[k - 1];
  if (d[4] != 0) return upper_bound(step, values);
  std::array<int64_t, 4> sixths = {6 * (d[0] - d[1] + d[2] - d[3]), 6 * d[1] - 9 * d[2] + 11 * d[3],
                                   3 * d[2] - 6 * d[3], d[3]};
  Formula formula;
  for (int degree = 3; degree >= 0; --degree) {
    int64_t numerator = sixths.at(degree);
    if (numerator == 0) continue;
    if (formula.text.empty() && numerator < 0) return upper_bound(step, values);
    int64_t denominator = 6;
    for (int power = 0; power < degree; ++power) denominator *= step;
    int64_t common = std::gcd(numerator, denominator);
    if (!formula.text.empty()) formula.text += numerator < 0 ? "-" : "+";
    formula.text += term(std::abs(numerator) / common, denominator / common, degree);
    formula.degree = std::max(formula.degree, degree);
  }
  formula.text = formula.text.empty() ? "0" : rounded_up(formula.text);
  return formula;
}

void trace_corners(Tracer& tracer, LaunchReach& reach, const std::function<void(const Access&)>& visit) {
  constexpr int64_t budget = 500'000;
  const Shape& grid = tracer.launch().grid;
  std::map<Shape, int64_t> ends;  // by block
  auto end_in = [&](const Shape& block) {
    auto [known, is_new] = ends.try_emplace(block);
    if (!is_new) return known->second;
    tracer.run_block(block, budget, [&, &end = known->second](int64_t, const Access& access) {
      if (!access.is_shared) end = std::max(end, access.offset + access.bytes);
      visit(access);
      return true;
    });
    return known->second;
  };
  // The block before the last, too: where the index is checked, the last one may be idle.
  for (int64_t x : {int64_t{0}, std::max<int64_t>(grid[0] - 2, 0), grid[0] - 1})
    for (int64_t y : {int64_t{0}, grid[1] - 1})
      for (int64_t z : {int64_t{0}, grid[2] - 1}) end_in({x, y, z});
  // In a grid that is larger than the data, or that strides over it, a block in between reaches furthest.
  if (!tracer.hit_step_limit()) last_block_that(grid, [&](const Shape& block) { return end_in(block) >= end_in({}); });
  reach.is_complete &= !tracer.hit_step_limit();
  reach.depends_on_data |= tracer.met_unknowns();
  reach.fails_assertion |= tracer.failed_assertion();
}

Reach reach_at(const Inference& inference, int64_t n) {
  Reach reach{std::vector<int64_t>(inference.plan.arguments.size()), std::vector<int64_t>(inference.interfaces.size())};
  for (size_t kernel = 0; kernel < inference.interfaces.size(); ++kernel) {
    Tracer tracer = inference.tracer(inference.plan, kernel, n);
    LaunchReach own = inference.interfaces[kernel].reaches->of(tracer.launch(), [&] {
      LaunchReach found;
      trace_corners(tracer, found, [&](const Access& access) {
        if (access.is_shared && inference.programs[kernel].shared_size(access.object) != 0) return;
        int64_t& end = access.is_shared ? found.shared_bytes : found.buffer_bytes[access.object];
        end = std::max(end, access.offset + access.bytes);
      });
      return found;
    });
    auto& own_bytes = reach.bytes_by_kernel.emplace_back(inference.plan.arguments.size());
    for (auto [buffer, bytes] : own.buffer_bytes) own_bytes.at(buffer) = bytes;
    reach.shared_bytes[kernel] = own.shared_bytes;
    reach.note_limits_of(own);
    std::ranges::transform(own_bytes, reach.buffer_bytes, reach.buffer_bytes.begin(), std::ranges::max);
  }
  return reach;
}

bool heed_assertions(Inference& inference) {
  bool asserts = std::ranges::any_of(inference.programs, [](const AddressProgram& each) {
    return each.program && each.program->has(semantics::Step::Kind::trap);
  });
  if (!asserts || !reach_at(inference, inference.probe_size()).fails_assertion) return false;
  for (size_t index = 0; index < inference.notes.size(); ++index) {
    Argument& argument = inference.plan.arguments[index];
    ArgumentNotes& notes = inference.notes[index];
    if (argument.kind != Argument::Kind::scalar || notes.is_given || argument.element.size < 4) continue;
    std::string guess = argument.value;
    for (const char* value : {"1", "2", "4", "8", "16", "32", "64", "128", "256", "0"}) {
      argument.value = value;
      if (reach_at(inference, inference.probe_size()).fails_assertion) continue;
      argument.is_free = notes.is_size = false;
      notes.reason = "an assertion allows it";
      return true;
    }
    argument.value = guess;
  }
  return false;
}

namespace {

template <class Read>
Formula fit(const Inference& inference, const std::vector<Reach>& samples, Read read) {
  std::vector<int64_t> values(samples.size());
  std::ranges::transform(samples, values.begin(), read);
  return fit_formula(inference.probe_size(), values);
}

void guess_shared(Inference& inference, const std::vector<Reach>& samples) {
  for (size_t kernel = 0; kernel < inference.interfaces.size(); ++kernel) {
    std::string given = option_for(inference.interfaces[kernel], inference.options.shared);
    bool is_dynamic = inference.programs[kernel].has_dynamic_shared();
    std::string guess = fit(inference, samples, [&](const Reach& reach) { return reach.shared_bytes[kernel]; }).text;
    if (is_dynamic && guess == "0") guess = "16K";
    inference.plan.kernels[kernel].shared = given.empty() ? guess : given;
    evaluate(inference.plan.kernels[kernel].shared, variables_at(inference.plan, 1));
    inference.plan.choices.push_back(
        {"shared", inference.plan.kernels[kernel].shared + " bytes", "", "--shared", given.empty()});
  }
}

std::string power_of_n(int degree) { return join(Strings(degree, "n"), "*"); }

}  // namespace

void guess_counts(Inference& inference, const std::vector<Reach>& samples) {
  auto& plan = inference.plan;
  std::map<size_t, Formula> traced;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    if (plan.arguments[index].kind != Argument::Kind::buffer) continue;
    auto size = static_cast<int64_t>(plan.arguments[index].element.size);
    traced[index] =
        fit(inference, samples, [&](const Reach& reach) { return (reach.buffer_bytes[index] + size - 1) / size; });
    plan.degree = std::max(plan.degree, traced[index].degree);
  }
  bool saw_all = std::ranges::all_of(samples, &Reach::is_complete);
  if (inference.is_matrix && (!saw_all || inference.interfaces[0].is_bare_cubin()))
    plan.degree = std::max(plan.degree, 2);
  std::string usual = power_of_n(plan.degree);
  for (auto& [index, formula] : traced) {
    Argument& argument = plan.arguments[index];
    const SlotUsage& usage = inference.notes[index].usage;
    if (argument.count_is_given) continue;
    bool is_sure = saw_all && formula.is_exact && formula.text != "0" && !usage.has(escapes | indexed_by_data) &&
                   !(samples[0].depends_on_data && argument.is_read && formula.degree > 0);
    Strings bounds = {formula.text};
    if (formula.text == "0") bounds.clear();
    Variables probe{{"n", inference.probe_size()}};
    if (!is_sure && evaluate(formula.text, probe) < evaluate(usual, probe)) bounds.push_back(usual);
    // Room for any 16-bit index, or the start of a row that an index picks.
    if (usage.has(indexed_by_data)) bounds.emplace_back("64K");
    if (usage.has(indexed_by_data) && std::ranges::count(plan.arguments, FillKind::offsets, &Argument::fill) > 0)
      bounds.push_back(sformat("{0}*n+{0}", most_per_row));
    argument.count = usage.roles == 0 ? "1" : bounds.size() == 1 ? bounds[0] : "max(" + join(bounds, ",") + ")";
  }
}

// The buffer grows to fit both kernels, which would hide an overrun by one of them.
void note_overruns(Inference& inference, const Reach& reach) {
  constexpr int64_t largest_slip = 1024;
  inference.plan.possible_overruns.clear();
  for (size_t kernel = 0; kernel < inference.interfaces.size(); ++kernel) {
    const auto& bytes = reach.bytes_by_kernel[kernel];
    for (size_t index = 0; index < bytes.size() && !reach.depends_on_data; ++index) {
      const Argument& argument = inference.plan.arguments[index];
      int64_t others = reach.bytes_by_kernel[kernel == 0 ? inference.interfaces.size() - 1 : 0][index];
      if (bytes[index] > others && bytes[index] - others <= largest_slip && others > largest_slip &&
          !argument.count_is_given)
        inference.plan.possible_overruns.push_back(
            sformat("{} reaches {} further into {} than the other does, and was given the room; state its size with "
                    "--arg to check for an overrun",
                    inference.interfaces[kernel].label, counted(bytes[index] - others, "byte"), argument.name));
    }
  }
}

namespace {

// A lone block that never checks its index against the size has one thread an element.
bool is_one_block_of_n(const Inference& inference) {
  return std::ranges::none_of(inference.notes, [](const ArgumentNotes& notes) { return notes.usage.has(bound); }) &&
         std::ranges::all_of(inference.interfaces,
                             [](const KernelInterface& interface) {
                               return interface.reads_thread[0] && !interface.reads_thread[1] &&
                                      !interface.reads_block[0];
                             }) &&
         std::ranges::any_of(inference.interfaces,
                             [](const KernelInterface& interface) { return interface.function->barriers > 0; });
}

// Whether an output has far fewer elements than the data, and more with each block.
bool keeps_results_by_block(const Inference& inference) {
  auto near = reach_at(inference, inference.probe_size()).buffer_bytes;
  auto far = reach_at(inference, 2 * inference.probe_size()).buffer_bytes;
  for (size_t index = 0; index < near.size(); ++index)
    if (inference.notes[index].usage.has(written) && far[index] > near[index] &&
        16 * near[index] <= std::ranges::max(near) && !inference.is_matrix)
      return true;
  return false;
}

// The most elements along an axis that one block takes.
int64_t largest_tile(const Inference& inference) {
  int64_t n = inference.probe_size();
  int64_t tile = 1;
  for (const KernelPlan& kernel : inference.plan.kernels)
    for (int64_t blocks : evaluate_shape(kernel.grid, variables_at(inference.plan, 4 * n)))
      if (blocks > 1) tile = std::max(tile, 4 * n / blocks);
  return tile;
}

// Odd and prime sizes, and one short of and one past a tile.
void choose_test_sizes(Inference& inference, bool takes_any_size) {
  Plan& plan = inference.plan;
  int64_t tile = largest_tile(inference);
  plan.small_size = plan.sizes.empty() && plan.degree == 2 && tile <= 64
                        ? std::max<int64_t>(2 * static_cast<int64_t>(std::bit_ceil<uint64_t>(tile)), 64)
                        : 0;
  plan.small_size = in_whole_tiles(plan, plan.small_size);
  plan.ragged_sizes.clear();
  if (!takes_any_size) return;
  std::set<int64_t> sizes =
      plan.degree == 1 ? std::set<int64_t>{1, 2, 33, 257, 1003} : std::set<int64_t>{1, 2, 7, 33, 50};
  if (tile > 2 && tile <= (plan.degree == 1 ? 1 << 16 : plan.degree == 2 ? 256 : 32))
    sizes.insert({tile - 1, tile + 1});
  if (plan.degree == 2) sizes.insert(67);
  // Where the user gave a block for each row, no other launch has rows that take a thread round its loop twice.
  for (const KernelPlan& kernel : plan.kernels)
    if (plan.degree == 2 && !kernel.grid_is_guess && kernel.grid == Strings{"n"} && !mentions(kernel.block[0], "n"))
      sizes.insert(evaluate_shape(kernel.block, variables_at(plan, 1))[0] + 3);
  std::erase_if(sizes, [&](int64_t n) { return reach_at(inference, n).fails_assertion; });
  plan.ragged_sizes.assign(sizes.begin(), sizes.end());
}

bool depends_on_size(const Inference& inference) {
  auto mentions_n = [](const std::string& text) { return mentions(text, "n"); };
  for (size_t index = 0; index < inference.notes.size(); ++index) {
    const Argument& argument = inference.plan.arguments[index];
    if (mentions_n(argument.count) || (mentions_n(argument.value) && inference.notes[index].usage.has(loop_count)))
      return true;
  }
  return std::ranges::any_of(inference.plan.kernels, [&](const auto& kernel) {
    return mentions_n(join(kernel.grid, ",") + "," + join(kernel.block, ","));
  });
}

}  // namespace

void guess_extents(Inference& inference) {
  auto& plan = inference.plan;
  plan.has_results_by_block = keeps_results_by_block(inference);
  plan.has_blind_grid = !inference.unchecked_axes.empty();
  reconcile_grids(inference);
  std::vector<Reach> samples;
  for (int64_t k = 1; k <= formula_samples; ++k) samples.push_back(reach_at(inference, k * inference.probe_size()));
  guess_shared(inference, samples);
  guess_counts(inference, samples);

  inference.reaches.clear();
  for (const auto& bytes : samples[0].bytes_by_kernel)
    inference.reaches.push_back(bytes.empty() ? 0 : std::ranges::max(bytes));
  note_overruns(inference, samples[0]);
  plan.is_steered_by_data =
      std::ranges::any_of(samples, [](const Reach& reach) { return reach.depends_on_data || !reach.is_complete; });

  if (plan.sizes.empty() && is_one_block_of_n(inference) && !mentions(plan.kernels[0].block[0], "n")) {
    plan.sizes = {evaluate_shape(plan.kernels[0].block, variables_at(plan, 1))[0]};
    inference.all_check_index = false;
  }
  bool has_row_blocks = std::ranges::any_of(
      plan.kernels, [](const KernelPlan& kernel) { return kernel.block_is_guess && mentions(kernel.block[0], "n"); });
  if (plan.sizes.empty() && has_row_blocks) plan.sizes = {256, 512, 1024};
  bool sweeps = plan.sizes.empty() || !inference.options.sizes.empty();
  if (plan.sizes.empty() && !depends_on_size(inference)) plan.sizes = {256};
  bool has_size =
      std::ranges::any_of(inference.notes, [](const ArgumentNotes& notes) { return notes.is_size && !notes.is_given; });
  choose_test_sizes(inference, has_size && sweeps && inference.all_check_index && inference.options.sizes.empty());

  // The formulas were fitted at round sizes. At others a kernel may reach further, up to the end of a block.
  std::vector<int64_t> odd_sizes = plan.ragged_sizes;
  if (plan.small_size != 0) odd_sizes.push_back(plan.small_size);
  odd_sizes.insert(odd_sizes.end(), plan.sizes.begin(), plan.sizes.end());
  if (plan.sizes.empty())
    for (int64_t n : plan.degree > 2 ? std::vector<int64_t>{16, 32, 64, 128} : std::vector<int64_t>{256, 1024, 4096})
      odd_sizes.push_back(in_whole_tiles(plan, n));
  for (int64_t n : odd_sizes) {
    if (n % inference.probe_size() == 0 && plan.sizes.empty()) continue;
    Reach reach = reach_at(inference, n);
    if (plan.possible_overruns.empty() && n > 1000 && n % 2 == 1) note_overruns(inference, reach);
    if (!plan.sizes.empty() && n == plan.sizes[0]) plan.fails_assertion = reach.fails_assertion;
    for (size_t index = 0; index < plan.arguments.size(); ++index)
      if (!plan.arguments[index].count_is_given) plan.arguments[index].least_bytes[n] = reach.buffer_bytes[index];
  }
}

}  // namespace ptxlab::infer
