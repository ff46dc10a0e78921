#include "model/workload.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace ptxlab {
namespace {

std::vector<Address> addresses_in(const Operation& operation) {
  if (const auto* copy = std::get_if<Copy>(&operation)) return {copy->to, copy->from};
  if (const auto* fill = std::get_if<Fill>(&operation)) return {fill->to};
  std::vector<Address> targets;
  for (const Pointer& pointer : std::get<Launch>(operation).pointers) targets.push_back(pointer.target);
  return targets;
}

bool lies_inside(const Workload& workload, const Address& start, uint64_t bytes) {
  uint64_t size = workload.buffers[start.buffer].size;
  return bytes <= size && static_cast<uint64_t>(start.offset) <= size - bytes;
}

// A module variable has another address on each side, so it can be copied and filled, but not pointed to.
void check_pointers(const Workload& workload, const std::vector<Pointer>& pointers, uint64_t holder_size) {
  for (const auto& [position, target] : pointers) {
    PTXLAB_ASSERT(position + sizeof(uint64_t) <= holder_size);
    PTXLAB_ASSERT(target.buffer < workload.buffers.size() && !workload.buffers[target.buffer].is_variable);
  }
}

void check_operation(const Workload& workload, const Side& side, const Operation& operation) {
  for (const Address& address : addresses_in(operation)) {
    PTXLAB_ASSERT(address.buffer < workload.buffers.size());
    PTXLAB_ASSERT(std::ranges::count(side.variables, address.buffer, &VariableBinding::buffer) ==
                  (workload.buffers[address.buffer].is_variable ? 1 : 0));
  }
  if (const auto* launch = std::get_if<Launch>(&operation)) {
    PTXLAB_ASSERT(launch->kernel);
    check_pointers(workload, launch->pointers, launch->parameters.size());
  } else if (const auto* copy = std::get_if<Copy>(&operation)) {
    PTXLAB_ASSERT(lies_inside(workload, copy->to, copy->bytes) && lies_inside(workload, copy->from, copy->bytes));
    PTXLAB_ASSERT(copy->to.buffer != copy->from.buffer ||
                  std::cmp_greater_equal(std::abs(copy->to.offset - copy->from.offset), copy->bytes));
  } else {
    PTXLAB_ASSERT(lies_inside(workload, std::get<Fill>(operation).to, std::get<Fill>(operation).bytes));
  }
}

}  // namespace

std::string Buffer::initial_content() const {
  std::string content = repeat_to(pattern, size);
  for (const auto& [offset, bytes] : patches)
    if (offset < content.size()) bytes.copy(&content[offset], content.size() - offset);
  return content;
}

bool Buffer::is_poison(std::string_view value) const {
  return is_poisoned && value.size() > 1 && value.find_first_not_of(pattern[0]) == std::string_view::npos;
}

bool Buffer::is_poison(uint64_t bits, Scalar type) const {
  return is_poison({reinterpret_cast<const char*>(&bits), static_cast<size_t>(size_of(type))});
}

bool have_same_buffers(const Workload& first, const Workload& second) {
  return std::ranges::equal(first.buffers, second.buffers, [](const Buffer& a, const Buffer& b) {
    return std::tie(a.name, a.size, a.pattern, a.role) == std::tie(b.name, b.size, b.pattern, b.role) &&
           a.patches == b.patches && a.pointers == b.pointers && a.element.shape() == b.element.shape();
  });
}

bool are_launched_alike(const Side& first, const Side& second) {
  return std::ranges::equal(first.launches(), second.launches(), [](const Launch* a, const Launch* b) {
    return std::tie(a->grid, a->block, a->shared_bytes) == std::tie(b->grid, b->block, b->shared_bytes);
  });
}

std::vector<const Launch*> Side::launches() const {
  std::vector<const Launch*> found;
  for (const Operation& operation : operations)
    if (const auto* launch = std::get_if<Launch>(&operation)) found.push_back(launch);
  return found;
}

void check_invariants(const Workload& workload) {
  for (const Buffer& buffer : workload.buffers) {
    PTXLAB_ASSERT(buffer.size == 0 || buffer.is_variable || !buffer.pattern.empty());
    PTXLAB_ASSERT(!buffer.is_poisoned || buffer.pattern.size() == 1);
    check_pointers(workload, buffer.pointers, buffer.size);
  }
  for (const Side& side : workload.sides) {
    PTXLAB_ASSERT(side.host.submissions.empty() || side.host.submissions.size() == side.operations.size());
    for (const VariableBinding& variable : side.variables)
      PTXLAB_ASSERT(variable.buffer < workload.buffers.size() && workload.buffers[variable.buffer].is_variable);
    for (const Operation& operation : side.operations) check_operation(workload, side, operation);
  }
}

uint64_t total_bytes(const Workload& workload) {
  uint64_t bytes = 0;
  for (const Buffer& buffer : workload.buffers) bytes += buffer.size;
  return bytes;
}

std::string broken_limit(const Launch& launch) {
  constexpr int64_t most_shared_bytes = 227 << 10;
  constexpr Shape most_blocks = {INT32_MAX, 65535, 65535};
  for (size_t axis = 0; axis < 3; ++axis)
    if (launch.grid.at(axis) > most_blocks.at(axis))
      return sformat("a grid holds at most {} blocks along {}, a limit of the device", most_blocks.at(axis),
                     "xyz"[axis]);
  if (volume(launch.block) > 1024 || launch.block[2] > 64)
    return "a block holds at most 1024 threads, and 64 along z, a limit of the device";
  const Shape cluster = launch.cluster_shape();
  if (std::cmp_greater(volume(cluster), semantics::largest_cluster))
    return "a cluster holds at most 16 blocks, a limit of the device";
  if (volume(divided(launch.grid, cluster)) * volume(cluster) != volume(launch.grid))
    return "its grid is no whole number of clusters";
  // No card has room for more.
  constexpr int64_t most_resident_warps = 10240;
  if (launch.is_cooperative && volume(launch.grid) > most_resident_warps / ((volume(launch.block) + 31) / 32))
    return "the blocks of a cooperative launch must all run at once, a limit of the device";
  return launch.shared_bytes > most_shared_bytes ? "a block has at most 227 KB of shared memory, a limit of the device"
                                                 : "";
}

std::vector<size_t> buffers_reached(const Workload& workload, const Side& side) {
  std::vector<size_t> open;
  for (const Operation& operation : side.operations)
    for (const Address& address : addresses_in(operation)) open.push_back(address.buffer);
  for (const VariableBinding& variable : side.variables) open.push_back(variable.buffer);
  std::set<size_t> reached;
  while (!open.empty()) {
    size_t buffer = open.back();
    open.pop_back();
    if (!reached.insert(buffer).second) continue;
    for (const Pointer& pointer : workload.buffers[buffer].pointers) open.push_back(pointer.target.buffer);
  }
  std::erase_if(reached, [&](size_t buffer) { return workload.buffers[buffer].is_variable; });
  return {reached.begin(), reached.end()};
}

Layout untyped_layout() { return {untyped_bytes, 1, Layout::of(Scalar::u8).fields}; }

std::string place_in(const Buffer& buffer, int64_t offset) {
  if (buffer.is_untyped()) return sformat("byte {} of {}", offset, buffer.name);
  auto size = static_cast<int64_t>(buffer.element.size);
  return sformat("{}[{}]", buffer.name, (offset < 0 ? offset - size + 1 : offset) / size);
}

void set_pointers(std::string& bytes, const std::vector<Pointer>& pointers, const std::vector<uint64_t>& starts) {
  for (const auto& [position, target] : pointers)
    write_scalar(bytes, position, Scalar::u64, starts.at(target.buffer) + static_cast<uint64_t>(target.offset));
}

std::string repeat_to(const std::string& pattern, uint64_t size) {
  std::string content = pattern.substr(0, size);
  content.reserve(size);
  while (!content.empty() && content.size() < size) content.append(content, 0, size - content.size());
  return content;
}

}  // namespace ptxlab
