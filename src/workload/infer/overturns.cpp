// One guess can make two different kernels agree: a square matrix hides swapped sides, an offset of 0 hides a dropped
// one, and 16 rounds hide a loop that stops at 32. Each overturn here changes one kind of guess, for the results tests
// only. What the user stated is never changed.
#include <set>

#include <cmath>
#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab::infer {
namespace {

// The numbers that the kernels compare or clamp something with, where one may treat a value differently.
std::set<int64_t> thresholds_of(const Inference& inference) {
  std::set<int64_t> found;
  for (const KernelInterface& interface : inference.interfaces)
    for (size_t index = 0; interface.body && index < interface.body->body.size(); ++index)
      if (const ptx::Instruction& line = interface.body->body[index]; one_of(line.opcode, {"setp", "min"}))
        for (const ptx::Operand& operand : line.operands)
          if (operand.kind == ptx::Operand::Kind::integer && operand.value >= 16 && operand.value <= 4096)
            found.insert(operand.value);
  return found;
}

class Overturner {
 public:
  explicit Overturner(const Inference& inference)
      : inference_(inference), plan_(inference.plan), base_{.options = inference.options} {
    int64_t usual = in_whole_tiles(plan_, plan_.degree == 1 ? 4096 : plan_.degree == 2 ? 256 : 32);
    base_.options.sizes = {!plan_.sizes.empty() ? plan_.sizes[0] : plan_.small_size != 0 ? plan_.small_size : usual};
    for (const KernelPlan& kernel : plan_.kernels) base_.presets.blocks.push_back(kernel.block);
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      const Argument& argument = plan_.arguments[index];
      const ArgumentNotes& notes = inference.notes[index];
      if (argument.kind != Argument::Kind::scalar || notes.is_given || argument.is_free) continue;
      if (notes.is_size && argument.value == "n") sides_.push_back(argument.name);
      if (!notes.is_size && argument.element.fields[0].choices.empty() && parse_integer(argument.value) &&
          argument.element.size > 1)
        scalars_.push_back(index);
    }
  }

  std::vector<Overturn> all() {
    later_launches();
    other_scalars();
    unequal_sides();
    other_contents();
    absent_inputs();
    few_blocks();
    scalars_one_by_one();
    long_rows();
    unchecked_edges();
    other_blocks();
    return std::move(found_);
  }

 private:
  Overturn& add(const Strings& arguments, int64_t n = 0, const std::string& more = "") {
    Overturn& made = found_.emplace_back(base_);
    if (n != 0) made.options.sizes = {n};
    made.description = sformat("with --size {}{}", made.options.sizes[0], more);
    for (const std::string& argument : arguments) {
      made.options.arguments.push_back(argument);
      made.description += " --arg '" + argument + "'";
    }
    return made;
  }

  void later_launches() {
    bool has_state = std::ranges::any_of(inference_.interfaces, [](const KernelInterface& interface) {
      return std::ranges::any_of(interface.variables, [&](const ModuleVariable& variable) {
        return !variable.is_constant && has(interface.used_variables, variable.symbol);
      });
    });
    if (!has_state) return;
    constexpr int64_t most_elements = 1 << 18;
    int64_t n = plan_.sizes.empty() && plan_.degree == 1 && plan_.small_size == 0 ? in_whole_tiles(plan_, 256)
                                                                                  : base_.options.sizes[0];
    // A count of launches may be treated differently once it passes a number that the kernels compare with.
    int64_t many = 0;
    for (int64_t threshold : thresholds_of(inference_))
      if (static_cast<double>(threshold) * std::pow(n, plan_.degree) <= most_elements) many = threshold + 4;
    for (int64_t launches : std::initializer_list<int64_t>{2, 3, 9, many}) {
      if (launches == 0) continue;
      Overturn& made = add({}, launches == many ? n : 0);
      made.presets.launches = static_cast<int>(launches);
      made.description = sformat("after {} launches in a row", launches);
    }
  }

  void other_scalars() {
    Strings settings;
    for (int64_t count = 1; size_t index : scalars_) {
      int64_t usual = *parse_integer(plan_.arguments[index].value);
      // Offsets stay multiples of 4, which vector accesses may need.
      settings.push_back(sformat("{}={}", plan_.arguments[index].name, usual == 0 ? 4 * count : usual + count));
      ++count;
    }
    if (!settings.empty()) add(settings);
  }

  void scalars_one_by_one() {
    std::set<int64_t> thresholds = thresholds_of(inference_);
    for (size_t index : scalars_) {
      const SlotUsage& usage = inference_.notes[index].usage;
      std::set<int64_t> values = {1, 2, 5};
      if (usage.has(loop_count | bound)) values.insert({33, 67});
      if (usage.has(divisor | stride)) values.insert({8, 33});
      if (usage.has(shift_count)) values = {0, 1, 7};
      for (int64_t threshold : usage.has(loop_count) && !usage.has(bound) ? thresholds : std::set<int64_t>{})
        if (values.size() < 10) values.insert(threshold + 2);
      values.erase(*parse_integer(plan_.arguments[index].value));
      for (int64_t value : values) add({sformat("{}={}", plan_.arguments[index].name, value)});
    }
    // A flag or a mode that steers an address is otherwise only ever given its first value.
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      const Argument& argument = plan_.arguments[index];
      if (argument.kind != Argument::Kind::scalar || inference_.notes[index].is_given || argument.is_free) continue;
      const Field& field = argument.element.fields[0];
      for (int64_t value : field.type == Scalar::boolean ? std::vector<int64_t>{0} : field.choices)
        if (std::to_string(value) != argument.value) add({sformat("{}={}", argument.name, value)});
    }
  }

  bool has_free_sides() const {
    return std::ranges::none_of(inference_.notes,
                                [](const ArgumentNotes& notes) { return notes.is_size && notes.is_given; }) &&
           std::ranges::all_of(plan_.kernels,
                               [&](const KernelPlan& kernel) {
                                 if (mentions(kernel.block[0], "n")) return false;
                                 return kernel.grid_is_guess ||
                                        std::ranges::any_of(sides_, [&](const std::string& side) {
                                          return side != "n" && mentions(join(kernel.grid, ","), side);
                                        });
                               }) &&
           std::ranges::none_of(plan_.arguments, &Argument::count_is_given);
  }

  // A side only ever grows. A grid that does not follow it then leaves some work undone, and never makes blocks
  // overlap.
  void unequal_sides() {
    if (sides_.size() < 2 || !has_free_sides()) return;
    for (const std::string& side : sides_)
      if (side != "n" || plan_.kernels[0].grid_is_guess) add({side + "=2*n"});
    Strings ragged;
    for (const std::string& side : sides_)
      if (side != "n") ragged.push_back(sformat("{}=n+{}", side, 2 * ragged.size() + 3));
    if (inference_.all_check_index) add(ragged);
  }

  // Rows longer than any block, in a matrix that stays small.
  void long_rows() {
    if (plan_.degree < 2 || !inference_.all_check_index || !inference_.options.sizes.empty() || !has_free_sides())
      return;
    for (const std::string& side : sides_) {
      Strings others;
      for (const std::string& other : sides_)
        if (other != side) others.push_back(other + "=3");
      for (int64_t n : {2080, 2053}) {
        Overturn& made = add(others, n);
        made.presets.unchecked_blocks = 3;
        made.lengthens_loops = n % 32 == 0;
      }
    }
  }

  void other_contents() {
    Strings settings;
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      const Argument& argument = plan_.arguments[index];
      const ArgumentNotes& notes = inference_.notes[index];
      if (notes.fill_is_given || argument.element.holds_pointers()) continue;
      if (argument.fill == FillKind::permutation) settings.push_back(argument.name + "=0..min(n-1,40)");
      if (argument.fill == FillKind::range && argument.values[0] == "1") settings.push_back(argument.name + "=0..40");
      if (argument.fill == FillKind::initial && !notes.reason.empty() && !argument.keeps_initial)
        settings.push_back(argument.name + "=2..5");
    }
    if (!settings.empty()) add(settings);
  }

  // What a kernel checks for: a pointer that is null, or an index of -1 that stands for none.
  void absent_inputs() {
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      const Argument& argument = plan_.arguments[index];
      const ArgumentNotes& notes = inference_.notes[index];
      if (argument.kind != Argument::Kind::buffer || notes.is_given) continue;
      if (notes.usage.has(tested_for_null)) add({argument.name + "=null"});
      if (argument.fill == FillKind::permutation && notes.usage.has(compared) && argument.element.fields.size() == 1 &&
          is_signed(argument.element.fields[0].type))
        add({argument.name + "=-1"});
    }
  }

  // With a block for every element, a grid-stride loop would never go round twice.
  void few_blocks() {
    Strings grids;
    for (size_t kernel = 0; const auto& interface : inference_.interfaces)
      if (strides_over_grid(inference_, kernel++))
        grids.push_back((interface.origin.empty() ? interface.name.symbol : interface.origin) + "=2");
    if (grids.empty() || inference_.is_matrix || !base_.options.grid.empty() ||
        (plan_.has_results_by_block && grids.size() < inference_.interfaces.size()))
      return;
    Overturn& made = add({}, 0, " --grid 2");
    made.lengthens_loops = true;
    made.options.grid = grids;
  }

  // A kernel that never checks its index is written for whole tiles, which is worth knowing if the other does check.
  void unchecked_edges() {
    if (!plan_.sizes.empty() || sides_.empty() || inference_.all_check_index || !inference_.any_checks_index) return;
    Overturn& made = add({}, base_.options.sizes[0] + 1);
    made.kind = Variation::Kind::launch;
    made.description += std::ranges::all_of(plan_.kernels, &KernelPlan::grid_is_guess)
                            ? ", where the grid has a part of a tile and one kernel checks no index"
                            : ", which fills no whole number of tiles";
  }

  void other_blocks() {
    auto adapts = [&](const KernelPlan& kernel) {
      return kernel.block_is_guess && kernel.block.size() == 1 && kernel.block == plan_.kernels[0].block &&
             kernel.kernel->program && kernel.kernel->program->reads(semantics::slots::block_size);
    };
    auto cooperates = [](const KernelPlan& kernel) {
      return kernel.kernel->program->has(semantics::Step::Kind::barrier) ||
             kernel.kernel->program->has(semantics::Step::Kind::warp_sync);
    };
    if (!std::ranges::all_of(plan_.kernels, adapts) ||
        !std::ranges::all_of(plan_.kernels, &KernelPlan::grid_is_guess) ||
        std::ranges::none_of(plan_.kernels, cooperates))
      return;
    for (int64_t threads : {96, 32, 1024}) {
      Overturn& made = add({}, plan_.sizes.empty() && plan_.degree == 1 ? in_whole_tiles(plan_, 3072) : 0);
      made.kind = Variation::Kind::launch;
      made.description = sformat("in a block of {}", threads);
      made.presets.blocks.assign(plan_.kernels.size(), {std::to_string(threads)});
    }
  }

  const Inference& inference_;
  const Plan& plan_;
  Overturn base_;
  Strings sides_;
  std::vector<size_t> scalars_;  // whole numbers that steer, and were guessed
  std::vector<Overturn> found_;
};

}  // namespace

std::vector<Overturn> overturns_of(const Inference& inference) { return Overturner(inference).all(); }

}  // namespace ptxlab::infer
