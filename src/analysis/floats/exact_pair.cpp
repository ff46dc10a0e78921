#include "analysis/floats/exact_pair.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "code/toolchain/compile.hpp"

namespace ptxlab::floats {
namespace {

using semantics::Program;
using semantics::Step;
using ProgramRef = std::shared_ptr<const Program>;

// A program refers to its PTX, so it keeps whatever holds that.
ProgramRef as_meant(std::shared_ptr<const void> holder, const ptx::Module& module, const DeviceKernel& original) {
  const ptx::Function* kernel = module.find_function(original.symbol);
  if (!kernel) return nullptr;
  auto both = std::make_shared<std::pair<std::shared_ptr<const void>, Program>>(
      std::move(holder),
      semantics::lower(module, *kernel, {}, semantics::Arithmetic::as_meant, original.parameter_offsets));
  return {both, &both->second};
}

// Null if there is no such build.
std::shared_ptr<const ptx::Module> with_library_calls(const toolchain::Toolchain& tools, const DeviceKernel& kernel) {
  std::string text =
      kernel.source ? ptx_with_library_calls(tools, *kernel.source, kernel.symbol) : kernel.ptx_with_library_calls;
  return text.empty() ? nullptr : std::make_shared<ptx::Module>(ptx::parse(text, "the PTX of " + kernel.symbol));
}

// How many different rounded floats the steps that pass the test use.
size_t count_rounded_constants(const Program& program, const std::function<bool(size_t)>& counts_step) {
  std::map<semantics::Slot, bool> is_used;
  for (auto [slot, bits] : program.constants) {
    if (program.slot_bits[slot] < 32) continue;
    Format format = program.slot_bits[slot] == 32 ? Format::f32 : Format::f64;
    if (cpu::half_step({format, bits & (sign_bit(format) - 1)}) != 0) is_used[slot] = false;
  }
  for (size_t index = 0; index < program.steps.size(); ++index) {
    const Step& step = program.steps[index];
    if (step.kind != Step::Kind::compute || step.primitive.is_in(term::OpTraits::Family::product)) continue;
    for (semantics::Slot slot : step.operands.first_three())
      if (is_used.contains(slot) && counts_step(index)) is_used[slot] = true;
  }
  return std::ranges::count_if(is_used, [](const auto& constant) { return constant.second; });
}

// The math library has no lines, and the rest lies in the toolkit's headers.
std::vector<bool> library_steps(const Program& program) {
  std::vector<bool> is_of_library(program.steps.size());
  for (size_t index = 0; index < program.steps.size(); ++index) {
    SourceLine source = program.source_of(program.steps[index]);
    is_of_library[index] = source.line == 0 || is_system_header(source.file);
  }
  return is_of_library;
}

// As `bits + 0x7fff + odd` does, for a bfloat16.
const Step* rounding_step(const Program& program) {
  for (auto [slot, value] : program.constants) {
    if (value != 0x7fff || program.slot_bits[slot] != 32) continue;
    for (const Step& step : program.steps)
      if (step.kind == Step::Kind::compute && step.primitive.op == term::Op::add && step.operands.contains(slot))
        return &step;
  }
  return nullptr;
}

Scalar scalar_of(Format format) {
  for (Scalar type : {Scalar::f16, Scalar::bf16, Scalar::f32})
    if (format_of(type) == format) return type;
  return Scalar::f64;
}

void add_places(const Workload& workload, const ExactRuns& runs, size_t buffer, std::vector<Place>& places) {
  const std::string& first = runs[0].run.buffers[buffer].content;
  const std::string& second = runs[1].run.buffers[buffer].content;
  std::vector<bool> is_taken(first.size());
  for (const cpu::ExactRun& run : runs) {
    for (const cpu::ShadowedOutput& output : run.outputs[buffer]) {
      if (is_taken[output.offset]) continue;
      places.push_back({buffer, output.offset, scalar_of(output.format)});
      std::fill_n(is_taken.begin() + static_cast<ptrdiff_t>(output.offset), bits_of(output.format) / 8, true);
    }
  }
  if (first == second) return;
  workload.buffers[buffer].element.with_gaps().each_scalar(first.size(), [&](uint64_t offset, const Field& field) {
    auto bytes = static_cast<uint64_t>(size_of(field.type));
    // Two modules keep their variables at different addresses.
    if (first.compare(offset, bytes, second, offset, bytes) == 0 ||
        (field.is_pointer && workload.buffers[buffer].is_variable))
      return;
    auto start = is_taken.begin() + static_cast<ptrdiff_t>(offset);
    if (std::count(start, start + static_cast<ptrdiff_t>(bytes), true) == 0) {
      places.push_back({buffer, offset, field.type});
      return;
    }
    for (uint64_t at = offset; at < offset + bytes; ++at)
      if (!is_taken[at] && first[at] != second[at]) places.push_back({buffer, at, Scalar::u8});
  });
}

}  // namespace

bool has_float_arithmetic(const Program& program) {
  return std::ranges::any_of(program.steps, [](const Step& step) {
    return step.kind == Step::Kind::unsupported || step.primitive.involves_floats();
  });
}

std::string name_at(const Workload& workload, const Place& place) {
  const Buffer& buffer = workload.buffers[place.buffer];
  return buffer.name + buffer.element.path_at(place.offset);
}

bool is_compared(const Workload& workload, size_t buffer, const RunResult& baseline, const RunResult& candidate) {
  const BufferResult& first = baseline.buffers[buffer];
  const BufferResult& second = candidate.buffers[buffer];
  // Each module may have a table of its own, which is no result.
  bool is_own_table =
      workload.buffers[buffer].is_variable && !first.changed && !second.changed && first.content != second.content;
  return workload.buffers[buffer].role != Buffer::Role::scratch && first.content.size() == second.content.size() &&
         !is_own_table;
}

void restore_contents(const Workload& workload, RunResult& run) {
  for (size_t index = 0; index < workload.buffers.size(); ++index)
    if (run.buffers[index].content.empty() && !workload.buffers[index].is_variable)
      run.buffers[index].content = workload.buffers[index].initial_content();
}

uint64_t bits_at(const RunResult& run, const Place& place) {
  return read_scalar(run.buffers[place.buffer].content, place.offset, place.type);
}

bool is_unwritten(const Workload& workload, const RunResult& run, const Place& place) {
  return workload.buffers[place.buffer].is_poison(bits_at(run, place), place.type);
}

const cpu::ShadowedOutput* shadow_at(const cpu::ExactRun& run, const Place& place) {
  const auto& outputs = run.outputs[place.buffer];
  auto found = std::ranges::lower_bound(outputs, place.offset, {}, &cpu::ShadowedOutput::offset);
  return found != outputs.end() && found->offset == place.offset && found->format == format_of(place.type) ? &*found
                                                                                                           : nullptr;
}

cpu::Exact exact_at(const cpu::ExactRun& run, const Place& place) {
  const cpu::ShadowedOutput* shadow = shadow_at(run, place);
  return shadow ? shadow->value : cpu::Exact{decode(place.type, bits_at(run.run, place))};
}

std::vector<Place> places_of(const Workload& workload, const ExactRuns& runs) {
  std::vector<Place> places;
  for (size_t buffer = 0; buffer < workload.buffers.size(); ++buffer)
    if (is_compared(workload, buffer, runs[0].run, runs[1].run)) add_places(workload, runs, buffer, places);
  return places;
}

ExactPair::ExactPair(const std::vector<KernelRef>& kernels, const toolchain::Toolchain& tools, const RunLimits& limits)
    : limits_(limits), stop_(tools.stop()) {
  for (const KernelRef& kernel : kernels) {
    ProgramRef& program = programs_[kernel] = as_meant(kernel->program, *kernel->program->module, *kernel);
    // An inlined library function shows by its coefficients.
    size_t coefficients = count_rounded_constants(*program, [](size_t) { return true; });
    bool has_source = kernel->source || !kernel->ptx_with_library_calls.empty();
    if (coefficients >= 2 && has_source) {
      auto module = with_library_calls(tools, *kernel);
      if (ProgramRef other = module ? as_meant(module, *module, *kernel) : nullptr) {
        program = other;
        has_second_build_ = true;
        coefficients = count_rounded_constants(
            *program, [is_of_library = library_steps(*program)](size_t step) { return is_of_library[step]; });
      }
    }
    if (coefficients >= 3)
      unknown_library_ = has_source ? "a library function whose meaning is not known"
                                    : "a library function, which cannot be told from other code without the source";
    if (const Step* step = rounding_step(*program)) rounding_by_hand_ = program->place_of(*step);
    casts_to_fp8_ |= std::ranges::any_of(program->steps, [](const semantics::Step& step) {
      const ptx::Instruction* origin = step.origin;
      return origin && origin->opcode == "cvt" && origin->has_modifier("satfinite") &&
             (origin->has_modifier("e4m3x2") || origin->has_modifier("e5m2x2"));
    });
  }
}

OrFault<cpu::ExactRun> ExactPair::run(const Workload& workload, size_t side, const cpu::ShadowOptions& options) const {
  cpu::Programs own;
  for (const Launch* launch : workload.sides[side].launches()) own[launch->kernel] = programs_.at(launch->kernel);
  auto outcome = cpu::run_exactly(workload, side, own, options, limits_, stop_);
  if (!outcome.fault) restore_contents(workload, outcome.value.run);
  return outcome;
}

OrFault<ExactRuns> ExactPair::run_both(const Workload& workload, const cpu::ShadowOptions& options,
                                       size_t* faulty_side) const {
  std::array<OrFault<cpu::ExactRun>, 2> outcomes;
  parallel_for(2, [&](size_t side) { outcomes.at(side) = run(workload, side, options); });
  size_t side = outcomes[0].fault ? 0 : 1;
  if (faulty_side) *faulty_side = side;
  return {{std::move(outcomes[0].value), std::move(outcomes[1].value)}, outcomes.at(side).fault};
}

}  // namespace ptxlab::floats
