#include "engine/cpu/memory.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstring>

#include "base/bytes.hpp"
#include "code/binary/names.hpp"
#include "engine/cpu/interpreter.hpp"
#include "model/inputs.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Space;
constexpr uint64_t page_bytes = 4096;

void fill(const Region& region, uint64_t begin, uint64_t end) {
  const std::string& pattern = region.buffer->pattern;
  if (pattern.size() == 1) std::memset(region.data + begin, pattern[0], end - begin);
  for (uint64_t at = begin, count = 0; at < end && pattern.size() > 1; at += count) {
    count = std::min(end - at, pattern.size() - at % pattern.size());
    std::memcpy(region.data + at, pattern.data() + at % pattern.size(), count);
  }
  for (const auto& patch : region.buffer->patches)
    for (uint64_t at = std::max(begin, patch.offset); at < std::min(end, patch.offset + patch.bytes.size()); ++at)
      region.data[at] = patch.bytes[at - patch.offset];
}

// A variable inside a function is spelt `_ZZ1kE4tile`.
std::string name_of_symbol(const std::string& symbol) {
  if (symbol.starts_with("__local_depot")) return "local memory";
  std::string name = binary::KernelName(symbol).demangled;
  size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

}  // namespace

void* Pages::map(uint64_t bytes) {
  bytes += page_bytes;
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw Stopped({Fault::Kind::out_of_memory, "out of memory"});
  mappings_.emplace_back(start, [bytes](void* mapping) { ::munmap(mapping, bytes); });
  return start;
}

void Region::touch(uint64_t offset, uint64_t bytes) const {
  if (!is_page_filled) return;
  *reach = std::max(*reach, offset + bytes);
  for (uint64_t page = offset / page_bytes; page * page_bytes < offset + bytes; ++page)
    if (!std::exchange(is_page_filled[page], true))
      fill(*this, page * page_bytes, std::min((page + 1) * page_bytes, size));
}

int granule_shift(const semantics::Program& program) {
  unsigned narrowest = 4;
  for (const auto& step : program.steps)
    if (step.kind == semantics::Step::Kind::store) narrowest = std::min<unsigned>(narrowest, step.bytes);
  return std::countr_zero(narrowest);
}

GlobalMemory::GlobalMemory(const semantics::Program& program, const RunRequest& request)
    : program_(program), request_(request), granule_shift_(granule_shift(program)) {
  for (const auto& object : program.objects) {
    regions_.push_back(
        {name_of_symbol(object.symbol), object.space, address_of(object.space, regions_.size()), object.size});
    if (object.space != Space::global && object.space != Space::constant) continue;
    allocate(regions_.back(), object.space == Space::global);
    std::ranges::copy(object.initial, regions_.back().data);
  }
  const Launch& launch = request.workload.launches[0];
  std::ranges::copy(launch.parameters, regions_[0].data);
  regions_.resize(regions_.size() + request.workload.buffers.size());
  for (const auto& use : launch.uses) add_buffer(use);
}

void GlobalMemory::allocate(Region& region, bool is_watched) {
  region.data = pages_.take<char>(region.size);
  if (!request_.checks || !is_watched) return;
  region.taints = pages_.take<Taint>(region.size >> granule_shift_);
  region.history = pages_.take<History>(region.size >> granule_shift_);
}

void GlobalMemory::add_buffer(const BufferUse& use) {
  const Buffer& buffer = request_.workload.buffers.at(use.buffer);
  if (!use.variable.empty()) {
    auto object = std::ranges::find(program_.objects, use.variable, &semantics::Object::symbol);
    // A variable that this kernel never names still has its contents to be compared.
    Region& region = regions_[object == program_.objects.end() ? program_.objects.size() + use.buffer
                                                               : object - program_.objects.begin()];
    if (object == program_.objects.end()) {
      region.size = buffer.size;
      allocate(region, false);
    }
    region.buffer = &buffer;
    fill(region, 0, region.size);
    return;
  }
  constexpr uint64_t endless = uint64_t{1} << 35;
  size_t index = program_.objects.size() + use.buffer;
  Region& region = regions_[index] = {buffer.name, Space::global, address_of(Space::global, index),
                                      request_.measures_reach ? endless : buffer.size};
  region.buffer = &buffer;
  allocate(region, !buffer.is_only_read);
  std::memcpy(regions_[0].data + use.parameter_offset, &region.base, sizeof region.base);
  if (!is_lazy()) {
    fill(region, 0, region.size);
    return;
  }
  region.is_page_filled = pages_.take<bool>(region.size / page_bytes);
  region.reach = pages_.take<uint64_t>(1);
}

BufferResult GlobalMemory::result_of(const Region& region, uint64_t offset, uint64_t size) const {
  region.touch(offset, size);
  BufferResult result{true, {region.data + offset, size}};
  for (uint64_t at = 0; region.taints && at < size; ++at) {
    Taint::Kind kind = region.taints[(offset + at) >> granule_shift_].kind();
    if (kind == Taint::Kind::none) continue;
    result.inexactness.resize(size);
    result.inexactness[at] =
        static_cast<char>(kind == Taint::Kind::which_nan ? Inexactness::which_nan : Inexactness::inexact);
  }
  return result;
}

std::vector<BufferResult> GlobalMemory::results() const {
  std::vector<BufferResult> results(request_.workload.buffers.size());
  for (size_t index = 0; index < regions_.size(); ++index) {
    const Region& region = regions_[index];
    if (!region.buffer) continue;
    auto position = static_cast<size_t>(region.buffer - request_.workload.buffers.data());
    BufferResult& result = results[position];
    if (request_.window && request_.window->buffer == position)
      result = result_of(region, request_.window->offset, request_.window->size);
    if (region.reach) result.reach = *region.reach;
    if (is_lazy() || !request_.wants_contents) continue;
    result = result_of(region, 0, region.size);
    std::string before = repeat_to(region.buffer->pattern, region.size);
    if (before.empty() && index < program_.objects.size()) before = program_.objects[index].initial;
    before.resize(region.size);
    result.changed = result.content != before || !result.inexactness.empty();
    if (!result.changed && !region.buffer->is_variable) result.content = {};
  }
  return results;
}

}  // namespace ptxlab::cpu
