#include "analysis/faults.hpp"

#include "base/error.hpp"

namespace ptxlab {
namespace {

using Kind = Fault::Kind;

std::string shape_text(const Shape& shape) { return sformat("{},{},{}", shape[0], shape[1], shape[2]); }

// With room around every buffer the launch should succeed. It faults again when the culprit loses its room.
std::optional<size_t> find_overrun_buffer(Device& device, RunRequest request) {
  request.wants_contents = false;
  auto& buffers = request.workload.buffers;
  uint64_t margin =
      std::min<uint64_t>(uint64_t{1} << 30, device.info().memory_bytes / (8 * buffers.size() + 8)) & ~uint64_t{0xffff};
  std::vector<size_t> suspects;
  for (const auto& use : request.workload.launches[0].uses) {
    if (!use.variable.empty()) continue;
    suspects.push_back(use.buffer);
    buffers[use.buffer].margin = margin;
  }
  if (suspects.empty() || device.run(request).failure) return std::nullopt;
  for (size_t suspect : suspects) {
    buffers[suspect].margin = 0;
    if (suspect == suspects.back() || device.run(request).failure) return suspect;
  }
  return std::nullopt;
}

Trouble overrun(const std::string& what, const Argument& argument, const Buffer& buffer) {
  return {sformat("{} {}, which holds {}{}; set its size with --arg {}='{}[COUNT]'", what, argument.name,
                  counted(static_cast<int64_t>(buffer.size / argument.element.size), "element"),
                  argument.count_is_given ? "" : " (a guess)", argument.name, argument.element.name),
          argument.count_is_given};
}

Trouble stray_access(const std::string& who, const Plan& plan, const Launch& launch) {
  Strings buffers;
  for (const auto& argument : plan.arguments)
    if (argument.kind == Argument::Kind::buffer) buffers.push_back(argument.name);
  return {
      sformat("{} accessed an address far from {}, or outside its shared memory; check --block (now {}), --shared (now "
              "{}) and any indices in the data (--arg NAME=0..n-1)",
              who, buffers.empty() ? "any buffer" : listed(buffers), shape_text(launch.block), launch.shared_bytes)};
}

}  // namespace

RunRequest request_for(const Workload& workload, size_t kernel, Guard guard) {
  return {{workload.buffers, {workload.launches.at(kernel)}}, guard};
}

bool is_hazard(const Fault& failure) {
  return !failure.sites.empty() && (failure.kind == Kind::misaligned ||
                                    (failure.kind >= Kind::out_of_bounds && failure.kind < Kind::unsupported));
}

bool is_inexact(const BufferResult& result, uint64_t offset, Scalar type) {
  auto allowed = static_cast<char>(is_float(type) ? Inexactness::which_nan : Inexactness::none);
  return !result.inexactness.empty() && std::ranges::any_of(result.inexactness.substr(offset, size_of(type)),
                                                            [&](char doubt) { return doubt > allowed; });
}

bool fit_buffers(Device& interpreter, Plan& plan, const Inputs& inputs) {
  constexpr uint64_t most_growth = 64 << 20;
  Workload workload = make_workload(plan, inputs);
  bool has_grown = false;
  for (size_t kernel = 0; kernel < plan.kernels.size(); ++kernel) {
    RunRequest request = request_for(workload, kernel);
    request.checks = false;
    request.measures_reach = true;
    auto outcome = interpreter.run(request);
    for (size_t index = 0; index < outcome.value.buffers.size(); ++index) {
      Argument& argument = plan.arguments[index];
      uint64_t reach = outcome.value.buffers[index].reach;
      uint64_t size = workload.buffers[index].size;
      if (argument.count_is_given || reach <= size || reach - size > most_growth) continue;
      argument.least_bytes[inputs.n] = std::max(argument.least_bytes[inputs.n], reach);
      has_grown = true;
    }
  }
  return has_grown;
}

Trouble explain_fault(Device& device, const Plan& plan, int64_t n, const RunRequest& request, const Fault& failure) {
  const Launch& launch = request.workload.launches[0];
  const auto& buffers = request.workload.buffers;
  std::string who = sformat("at n = {}, {}", short_count(n), plan.kernels[launch.module].name);
  if (is_hazard(failure)) {
    auto argument = std::ranges::find(plan.arguments, failure.buffer, &Argument::name);
    bool is_guessed = argument != plan.arguments.end() && !argument->count_is_given;
    return {sformat("{}: {}{}", who, failure.message,
                    argument != plan.arguments.end()
                        ? sformat("{}; set its size with --arg {}='{}[COUNT]'", is_guessed ? " (a guess)" : "",
                                  argument->name, argument->element.name)
                        : ""),
            argument != plan.arguments.end() && !is_guessed};
  }
  switch (failure.kind) {
    case Kind::unsupported:
      return {sformat("{} cannot be run without a GPU: {}", plan.kernels[launch.module].name, failure.message)};
    case Kind::overrun: {
      auto index = static_cast<size_t>(std::ranges::find(buffers, failure.buffer, &Buffer::name) - buffers.begin());
      return overrun(who + " " + failure.message, plan.arguments.at(index), buffers.at(index));
    }
    case Kind::bad_address: {
      auto index = find_overrun_buffer(device, request);
      if (!index) return stray_access(who, plan, launch);
      return overrun(who + " reads or writes outside", plan.arguments[*index], buffers[*index]);
    }
    case Kind::misaligned:
      return {sformat(
          "{} made a misaligned access; a vector access may need a rounder --size, or another stride or offset (--arg)",
          who)};
    case Kind::assertion:
      return {sformat("{} failed an assertion; give it valid inputs with --arg. {}", who, failure.message)};
    case Kind::timed_out:
      return {sformat(
          "{} did not finish ({}); set its loop counts or data with --arg, a smaller --size, or a longer --timeout",
          who, failure.message)};
    case Kind::rejected:
      return {sformat("{} cannot be launched with --grid {} --block {} --shared {}: {}", who, shape_text(launch.grid),
                      shape_text(launch.block), launch.shared_bytes, failure.message)};
    case Kind::out_of_memory: return {sformat("{} needs more memory than the GPU has free; use a smaller --size", who)};
    default: break;
  }
  return {sformat("{} failed: {}; check --block, --shared and --arg", who, failure.message)};
}

std::string memory_shortfall(const Plan& plan, int64_t n, uint64_t available_bytes) {
  if (total_bytes(plan, n) <= available_bytes) return {};
  auto variables = variables_at(plan, n);
  const Argument& largest = *std::ranges::max_element(
      plan.arguments, {}, [&](const Argument& argument) { return bytes_of(argument, variables); });
  return sformat(
      "at n = {}, {} would take {:.1f} GB for {} elements; use a smaller --size, or set its size with --arg "
      "{}='{}[COUNT]'",
      short_count(n), largest.name, static_cast<double>(bytes_of(largest, variables)) / 1e9, largest.count,
      largest.name, largest.element.name);
}

}  // namespace ptxlab
