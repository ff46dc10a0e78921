#include "analysis/faults.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace ptxlab {
namespace {

std::string shape_text(const Shape& shape) { return sformat("{},{},{}", shape[0], shape[1], shape[2]); }

const Buffer* overrun_buffer(const Fault& fault, const Workload& workload) {
  auto found = std::ranges::find(workload.buffers, fault.buffer, &Buffer::name);
  return fault.buffer.empty() || found == workload.buffers.end() ? nullptr : &*found;
}

std::string how_to_size(const Buffer& buffer) {
  if (buffer.is_part) return "; the recording holds only that part of the allocation, so this need be no fault";
  return sformat("{}; set its size with --arg {}='{}[COUNT]'", buffer.size_is_guess ? " (a guess)" : "", buffer.name,
                 buffer.element.name);
}

std::string overrun_text(const std::string& what, const Buffer& buffer) {
  return sformat("{} {}, which holds {}{}", what, buffer.name,
                 counted(static_cast<int64_t>(buffer.size / buffer.element.size), "element"), how_to_size(buffer));
}

std::string stray_access_text(const std::string& who, const Workload& workload, const Launch& launch) {
  Strings names;
  for (const Buffer& buffer : workload.buffers)
    if (buffer.size > 0 && !buffer.is_variable) names.push_back(buffer.name);
  return sformat(
      "{} accessed an address far from {}, or outside its shared memory; check --block (now {}), --shared (now {}) and "
      "any indices in the data (--arg NAME=0..n-1)",
      who, names.empty() ? "any buffer" : listed(names), shape_text(launch.block), launch.shared_bytes);
}

// "b", or "b (launch 2, of finish)" where it makes several.
std::string culprit_of(const Fault& fault, const Side& side) {
  auto launches = side.launches();
  if ((launches.size() < 2 && side.host.submissions.empty()) || !fault.operation) return side.name;
  const Launch& launch = launch_at(fault, side);
  if (!side.host.submissions.empty())
    return sformat("{} ({})", side.name, side.host.submissions.at(*fault.operation).what);
  return sformat("{} (launch {}, of {})", side.name, std::ranges::find(launches, &launch) - launches.begin() + 1,
                 binary::KernelName(launch.kernel->symbol).name);
}

}  // namespace

const Launch& launch_at(const Fault& fault, const Side& side) {
  const Launch* launch = fault.operation ? std::get_if<Launch>(&side.operations.at(*fault.operation)) : nullptr;
  PTXLAB_ASSERT(!side.launches().empty());
  return launch ? *launch : *side.launches().back();
}

// With room around every buffer the side should succeed. It faults again when the culprit loses its room.
Fault with_buffer_named(Fault fault, Device& device, const Workload& workload, size_t side, RunOptions options) {
  auto suspects = buffers_reached(workload, workload.sides.at(side));
  if (fault.kind != Fault::Kind::bad_address || suspects.empty()) return fault;
  size_t count = workload.buffers.size();
  options.wants_contents = false;
  options.margins.assign(
      count, std::min<uint64_t>(uint64_t{1} << 30, device.info().memory_bytes / (8 * count + 8)) & ~uint64_t{0xffff});
  if (device.run(workload, side, options).fault) return fault;
  for (size_t suspect : suspects) {
    options.margins[suspect] = 0;
    if (suspect != suspects.back() && !device.run(workload, side, options).fault) continue;
    fault.buffer = workload.buffers[suspect].name;
    break;
  }
  return fault;
}

bool overruns_stated_size(const Fault& fault, const Workload& workload) {
  const Buffer* buffer = overrun_buffer(fault, workload);
  return buffer && !buffer->size_is_guess && !buffer->is_part;
}

std::string explain_fault(const Fault& fault, const Workload& workload, size_t side, int64_t n) {
  using Kind = Fault::Kind;
  if (const Side& own = workload.sides.at(side); fault.is_of_host || own.launches().empty())
    return sformat("at n = {}, in {}, {}", short_count(n), own.name, fault.message);
  const Launch& launch = launch_at(fault, workload.sides.at(side));
  const Buffer* buffer = overrun_buffer(fault, workload);
  std::string culprit = culprit_of(fault, workload.sides[side]);
  std::string who = sformat("at n = {}, {}", short_count(n), culprit);
  if (fault.is_hazard())
    return sformat("{}: {}{}", who, fault.message,
                   buffer && (buffer->size_is_guess || buffer->is_part) ? how_to_size(*buffer) : "");
  switch (fault.kind) {
    case Kind::unsupported: return sformat("{} cannot be run without a GPU: {}", culprit, fault.message);
    case Kind::overrun: PTXLAB_ASSERT(buffer); return overrun_text(who + " " + fault.message, *buffer);
    case Kind::bad_address:
      return buffer ? overrun_text(who + " reads or writes outside", *buffer)
                    : stray_access_text(who, workload, launch);
    case Kind::misaligned:
      return sformat(
          "{} made a misaligned access; a vector access may need a rounder --size, or another stride or offset (--arg)",
          who);
    case Kind::assertion:
      return sformat("{} failed an assertion; give it valid inputs with --arg. {}", who, fault.message);
    case Kind::timed_out:
      return sformat(
          "{} did not finish ({}); set its loop counts or data with --arg, a smaller --size, or a longer --timeout",
          who, fault.message);
    case Kind::rejected:
      return sformat("{} cannot be launched with --grid {} --block {} --shared {}: {}", who, shape_text(launch.grid),
                     shape_text(launch.block), launch.shared_bytes,
                     broken_limit(launch).empty() ? fault.message : broken_limit(launch));
    case Kind::out_of_memory:
      return sformat("{} needs more memory than the device has free ({}); use a smaller --size", who, fault.message);
    default: return sformat("{} failed: {}; check --block, --shared and --arg", who, fault.message);
  }
}

bool fit_buffers(Device& interpreter, const WorkloadSource& source, InputSpace& space, Inputs& inputs) {
  constexpr uint64_t most_growth = 64 << 20;
  Workload workload = source.workload(inputs);
  bool has_grown = false;
  for (size_t side = 0; side < workload.sides.size(); ++side) {
    auto buffers = interpreter.run(workload, side, {.checks = false, .measures_reach = true}).value.buffers;
    for (size_t index = 0; index < std::min(buffers.size(), space.arguments.size()); ++index) {
      Argument& argument = space.arguments[index];
      uint64_t reach = buffers[index].reach;
      uint64_t size = workload.buffers[index].size;
      if (argument.count_is_given || reach <= size || reach - size > most_growth) continue;
      argument.least_bytes[inputs.n] = std::max(argument.least_bytes[inputs.n], reach);
      inputs.bytes[index] = bytes_of(argument, variables_at(space, inputs.n));
      has_grown = true;
    }
  }
  return has_grown;
}

std::string how_to_shrink(const InputSpace& space, int64_t n) {
  auto variables = variables_at(space, n);
  const Argument& largest = *std::ranges::max_element(
      space.arguments, {}, [&](const Argument& argument) { return bytes_of(argument, variables); });
  return sformat("set the size of {0}, now {1}, with --arg {0}='{2}[COUNT]'", largest.name, largest.count,
                 largest.element.name);
}

std::string memory_shortfall(const InputSpace& space, int64_t n, uint64_t available_bytes) {
  if (total_bytes(space, n) <= available_bytes) return {};
  return sformat(
      "at n = {}, the buffers would take {:.1f} GB, past the {:.1f} GB that a comparison may use here; use a smaller "
      "--size, or {}",
      short_count(n), static_cast<double>(total_bytes(space, n)) / 1e9, static_cast<double>(available_bytes) / 1e9,
      how_to_shrink(space, n));
}

}  // namespace ptxlab
