
#include <cmath>

#include "analysis/faults.hpp"
#include "analysis/prove/proving.hpp"
#include "analysis/prove/testing.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "workload/guessed.hpp"

namespace ptxlab::prove {
namespace {

using term::Term;

constexpr uint64_t most_dense_bytes = 16 << 20;
constexpr int64_t most_dense_threads = 1 << 22;

class Replay {
 public:
  Replay(const Setup& setup, const Counterexample& example)
      : setup_(setup), example_(example), plan_(example.symbols.plan()) {
    choose_scalars();
    choose_launch();
    for (auto [input, value] : example.values) {
      auto argument = std::ranges::find(plan_.arguments, input->graph->name_of(input), &Argument::name);

      if (!input.is(term::Op::read) || argument == plan_.arguments.end() || argument->keeps_initial) continue;
      patches_[argument - plan_.arguments.begin()].push_back(
          {value_of(input[0]), std::string(reinterpret_cast<const char*>(&value), input.bits() / 8)});
    }
  }

  Replayed run() {
    if (has_needless_blocks_) return {};
    auto variables = variables_at(plan_, n_);
    const auto& kernel = plan_.kernels[0];
    int64_t blocks = volume(evaluate_shape(kernel.grid, variables));
    bool is_small = total_bytes(plan_, n_) <= most_dense_bytes &&
                    blocks <= most_dense_threads / volume(evaluate_shape(kernel.block, variables));
    auto results = is_small ? run_whole() : run_sparsely();
    if (results && !launch_change_.empty())
      results->reason = "with " + launch_change_ + (results->reason.empty() ? "" : "; " + results->reason);
    if (results) results->is_of_variation = true;
    outcome_.refutation = std::move(results);
    if (!outcome_.obstacle.empty()) outcome_.obstacle = sformat("at n = {}, {}", short_count(n_), outcome_.obstacle);
    return outcome_;
  }

 private:
  std::nullopt_t cannot_run(std::string why) {
    outcome_.obstacle = std::move(why);
    return std::nullopt;
  }

  std::nullopt_t note(const Fault& fault) {
    outcome_.lacked_resources =
        fault.kind == Fault::Kind::out_of_memory || (fault.kind == Fault::Kind::timed_out && fault.sites.empty());
    return outcome_.lacked_resources || fault.kind == Fault::Kind::unsupported || fault.kind == Fault::Kind::rejected
               ? cannot_run(fault.message)
               : std::nullopt;
  }

  // The solver knows nothing of the order in sorted data or in offsets.
  bool keeps_structure(const Inputs& inputs) const {
    return std::ranges::all_of(patches_, [&](const auto& patched) {
      const Argument& argument = plan_.arguments[patched.first];
      const std::string& content = inputs.contents[patched.first];
      bool rises = true;
      long double last = argument.fill == FillKind::offsets ? 0 : -HUGE_VALL;
      argument.element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
        long double value = decode(field.type, read_scalar(content, offset, field.type));
        rises &= value >= std::exchange(last, value);
      });
      return rises || (argument.fill != FillKind::offsets && argument.fill != FillKind::sorted);
    });
  }

  uint64_t value_of(Term term) const {
    return term::values_of({term}, [&](Term input, uint64_t) {
      auto found = example_.values.find(input);
      return found == example_.values.end() ? input->range.low : found->second;
    })[0];
  }

  void choose_scalars() {
    n_ = example_.n.value_or(0);
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      Argument& argument = plan_.arguments[index];
      if (!example_.n) argument.least_bytes.clear();
      Term scalar = example_.symbols.scalar(index);
      bool is_stated_size = !example_.n && argument.is_size && symbolic::is_stated(argument);
      if (!scalar || (!example_.values.contains(scalar) && !is_stated_size)) continue;
      uint64_t bits = scalars_[index] = value_of(scalar);
      if (argument.is_free) continue;
      Scalar type = argument.element.fields[0].type;
      if (!is_float(type)) argument.value = value_text(type == Scalar::boolean ? Scalar::u8 : type, bits);
      if (argument.is_size && (argument.name == "n" || !has_named_size_))
        n_ = std::max<int64_t>(argument.name == "n" ? 0 : n_, static_cast<int64_t>(bits));
      has_named_size_ |= argument.is_size && argument.name == "n";
    }
    // So that the witness can shrink with n.
    for (Argument& argument : plan_.arguments)
      if (argument.is_size && !symbolic::is_stated(argument) && argument.value == std::to_string(n_))
        argument.value = "n";
  }

  // The plan's launch, unless the thread in question is not in it.
  void choose_launch() {
    if (!example_.claim.thread) return;
    const symbolic::ThreadIndices& thread = *example_.claim.thread;
    Shape needed{};
    for (size_t axis = 0; axis < 3; ++axis) {
      block_.at(axis) = static_cast<int64_t>(value_of(thread.block.at(axis)));
      needed.at(axis) = std::max(block_.at(axis),
                                 static_cast<int64_t>(value_of(for_other_thread(thread, {thread.block.at(axis)})[0]))) +
                        1;
    }
    bool has_size =
        std::ranges::any_of(scalars_, [&](const auto& scalar) { return plan_.arguments[scalar.first].is_size; });
    if (!has_size) n_ = std::max(needed[0] * thread.block_size[0], needed[1] * thread.block_size[1]);
    Shape planned = evaluate_shape(plan_.kernels[0].grid, variables_at(plan_, n_));
    Shape grid = planned;
    for (size_t axis = 0; axis < 3; ++axis) {
      bool is_read = example_.symbols.program(0).reads(semantics::slots::grid_size + axis) ||
                     example_.symbols.program(1).reads(semantics::slots::grid_size + axis);
      grid.at(axis) =
          std::max(needed.at(axis), is_read ? static_cast<int64_t>(value_of(thread.grid.at(axis))) : planned.at(axis));
    }
    if (grid == planned) return;
    // A kernel that checks no index was not written for blocks past its data.
    has_needless_blocks_ =
        has_size && plan_.ragged_sizes.empty() && !std::ranges::equal(needed, planned, std::less_equal());
    for (auto& kernel : plan_.kernels)
      kernel.grid = {std::to_string(grid[0]), std::to_string(grid[1]), std::to_string(grid[2])};
    launch_change_ = "--grid " + join(plan_.kernels[0].grid, ",");
    plan_.ragged_sizes.clear();
  }

  Inputs plain_inputs() const {
    Inputs inputs = make_inputs(plan_, n_, ValueMix::plain, setup_.seed);
    for (auto [index, bits] : scalars_)
      write_scalar(inputs.contents[index], 0, plan_.arguments[index].element.fields[0].type, bits);
    return inputs;
  }

  // Returns false if that would change the user's own data.
  bool make_room_for_patches() {
    for (const auto& [index, patches] : patches_) {
      Argument& argument = plan_.arguments[index];

      if (argument.is_given && argument.fill != FillKind::data && argument.fill != FillKind::range &&
          argument.fill != FillKind::poison)
        return false;
      for (const auto& patch : patches)
        if (patch.offset < most_dense_bytes && argument.kind == Argument::Kind::buffer && !argument.count_is_given)
          argument.least_bytes[n_] = std::max(argument.least_bytes[n_], patch.offset + patch.bytes.size());
      if (argument.fill == FillKind::initial || argument.fill == FillKind::nonzero) argument.fill = FillKind::data;
    }
    return true;
  }

  std::optional<Results> run_whole() {
    if (!make_room_for_patches()) return std::nullopt;
    Inputs inputs = plain_inputs();
    for (const auto& [index, patches] : patches_) {
      if (plan_.arguments[index].fill == FillKind::poison) continue;
      std::string& content = inputs.contents[index] =
          repeat_to(inputs.contents[index], bytes_of(plan_.arguments[index], variables_at(plan_, n_)));
      for (const auto& [offset, bytes] : patches)
        if (offset < content.size() && bytes.size() <= content.size() - offset)
          content.replace(offset, bytes.size(), bytes);
    }
    if (!keeps_structure(inputs)) return std::nullopt;
    GuessedSource source(plan_);
    // The interpreter goes first, since it sees races, and a fault costs it nothing.
    for (Device* device : {setup_.interpreter, &setup_.device}) {
      Setup setup{*device, setup_.interpreter, setup_.tolerance, setup_.seed, setup_.assumed};
      PairRunner runner(setup, source, plan_);
      if (!runner.conform(inputs)) return std::nullopt;
      auto difference = runner.run(inputs);
      if (difference && device != &setup_.device) continue;
      Results results = !difference            ? runner.explain_fault(n_)
                        : difference->exists() ? runner.explain_difference(inputs, *difference)
                                               : Results{};
      if (!difference) describe_patches(results);
      if (!difference) note(runner.fault());
      bool counts = results.verdict == ResultsVerdict::differ ||
                    (results.verdict == ResultsVerdict::unsafe && !runner.both_are_faulty());
      return counts ? std::optional(results) : std::nullopt;
    }
    return std::nullopt;
  }

  Witness witness_of_patches() const {
    Witness witness{n_};
    Inputs inputs = plain_inputs();
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      const Argument& argument = plan_.arguments[index];
      Scalar first = argument.element.fields[0].type;
      if (argument.kind == Argument::Kind::scalar)
        witness.scalars.push_back(named_value(argument.name, first, read_scalar(inputs.contents[index], 0, first)));
      if (!patches_.contains(index) || argument.fill == FillKind::poison) continue;
      for (const auto& [offset, bytes] : patches_.at(index)) {
        Scalar type = std::cmp_equal(size_of(first), bytes.size()) ? first : integer_type(bytes.size(), false);
        witness.inputs.push_back(
            named_value(argument.name + argument.element.path_at(offset), type, read_scalar(bytes, 0, type)));
      }
    }
    std::ranges::sort(witness.inputs, {}, &NamedValue::name);
    return witness;
  }

  void describe_patches(Results& results) const {
    Strings values;
    Witness witness = witness_of_patches();
    for (const auto* list : {&witness.inputs, &witness.scalars})
      for (const auto& value : *list) values.push_back(value.name + " = " + value.value);
    if (!values.empty()) results.reason += "; with " + listed(values);
  }

  // One block gives the final value of a cell only if no thread of another stores to it.
  bool is_block_enough(uint64_t offset) const {
    const symbolic::ThreadIndices& thread = *example_.claim.thread;
    term::Terms conditions = example_.claim.facts;
    Term is_elsewhere = example_.symbols.graph().truth(false);
    Term stores = is_elsewhere;
    for (size_t axis = 0; axis < 3; ++axis)
      is_elsewhere = is_elsewhere | ~equal(thread.block.at(axis), block_.at(axis));
    for (auto [index, bits] : scalars_) conditions.push_back(equal(example_.symbols.scalar(index), bits));
    for (const auto& accesses : example_.claim.accesses)
      for (const auto& access : accesses)
        if (access.value && access.array == example_.broken.array)
          stores = stores | (access.guard & less(access.offset + (access.step->bytes - 1 - offset),
                                                 access.step->bytes + size_of(example_.broken.type) - 1U));
    conditions.insert(conditions.end(), {is_elsewhere, stores | example_.claim.runs_on});
    return example_.is_impossible && example_.is_impossible(conditions);
  }

  // The buffers are zeros but for a few cells, and only one cell of the output is looked at.
  std::optional<Results> run_sparsely() {
    const symbolic::Obligation& broken = example_.broken;
    if (!broken.array) return std::nullopt;
    if (!example_.claim.thread || (setup_.assumed && !setup_.assumed->conditions().empty()))
      return cannot_run("the launch is too large to fill with values that meet the assumptions");
    for (Argument& argument : plan_.arguments) {
      if (argument.is_given && argument.kind != Argument::Kind::scalar)
        return cannot_run("the launch is too large to fill as --arg says");
      if (argument.fill == FillKind::offsets || argument.fill == FillKind::sorted) return std::nullopt;
      if (argument.kind == Argument::Kind::buffer && argument.fill != FillKind::poison) argument.fill = FillKind::zeros;
    }
    Window window{*broken.array->argument, value_of(broken.offset), static_cast<uint64_t>(size_of(broken.type))};
    Workload workload = make_workload(plan_, plain_inputs());
    for (Buffer& buffer : workload.buffers) {
      auto index = static_cast<size_t>(&buffer - workload.buffers.data());
      // Up to the end of a block.
      if (buffer.size > 0 && !buffer.is_variable && !plan_.arguments[index].count_is_given) buffer.size += 1 << 16;
      if (plan_.arguments[index].fill != FillKind::poison) buffer.patches = patches_[index];
      if (std::ranges::any_of(buffer.patches, [&](const Patch& patch) { return patch.offset >= buffer.size; }))
        return std::nullopt;
    }
    const Buffer& output = workload.buffers[window.buffer];
    if (window.offset >= output.size || output.is_variable) return std::nullopt;
    bool fits_gpu = !setup_.device.is_interpreter() && total_bytes(plan_, n_) < setup_.device.info().memory_bytes / 2;
    if (!fits_gpu && !is_block_enough(window.offset))
      return cannot_run("the launch is too large for the interpreter, and one block does not settle it");
    std::array<RunResult, 2> outputs;
    for (size_t kernel : {0, 1}) {
      auto outcome = (fits_gpu ? setup_.device : *setup_.interpreter)
                         .run(workload, kernel, {.window = window, .only_block = block_});
      if (outcome.fault) return note(*outcome.fault);
      if (outcome.value.inexact.affects_all || outcome.value.buffers[window.buffer].is_inexact(0, broken.type))
        return std::nullopt;
      outputs.at(kernel) = std::move(outcome.value);
    }
    auto value = [&](size_t kernel) {
      return read_scalar(outputs.at(kernel).buffers[window.buffer].content, 0, broken.type);
    };
    if (is_close(broken.type, value(0), value(1), setup_.tolerance)) return std::nullopt;
    Witness witness = witness_of_patches();
    const Argument& argument = plan_.arguments[window.buffer];
    witness.output = argument.name + argument.element.path_at(window.offset);
    for (auto [kernel, side] : {std::pair{0, &witness.baseline}, {1, &witness.candidate}}) {
      *side = named_value(witness.output, broken.type, value(kernel));
      if (output.is_poison(outputs.at(kernel).buffers[window.buffer].content)) side->value = "unwritten";
    }
    return Results{
        .verdict = ResultsVerdict::differ, .witness = witness, .example = Example{std::move(workload), window}};
  }

  const Setup& setup_;
  const Counterexample& example_;
  Plan plan_;
  int64_t n_ = 0;
  bool has_named_size_ = false;
  bool has_needless_blocks_ = false;
  Shape block_{};
  std::string launch_change_;
  Replayed outcome_;
  std::map<size_t, uint64_t> scalars_;
  std::map<size_t, std::vector<Patch>> patches_;
};

}  // namespace

Replayed replay(const Setup& setup, const Counterexample& counterexample) {
  try {
    return Replay(setup, counterexample).run();
  } catch (const Error&) {
    // The solver's values make no launch, as when a size of 0 is divided by.
    return {};
  }
}

}  // namespace ptxlab::prove
