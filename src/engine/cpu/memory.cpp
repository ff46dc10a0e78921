#include "engine/cpu/memory.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <span>

#include "base/bytes.hpp"
#include "code/binary/names.hpp"
#include "engine/cpu/in_place.hpp"
#include "engine/cpu/interpreter.hpp"
#include "model/inputs.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Space;
constexpr uint64_t page_bytes = 4096;

// `to` stands for byte `begin` of the buffer.
void write_contents(const Buffer& buffer, char* to, uint64_t begin, uint64_t end) {
  const std::string& pattern = buffer.pattern;
  if (pattern.size() == 1) std::memset(to, pattern[0], end - begin);
  for (uint64_t at = begin, count = 0; at < end && pattern.size() > 1; at += count) {
    count = std::min(end - at, pattern.size() - at % pattern.size());
    std::memcpy(to + (at - begin), pattern.data() + at % pattern.size(), count);
  }
  for (const auto& patch : buffer.patches)
    for (uint64_t at = std::max(begin, patch.offset); at < std::min(end, patch.offset + patch.bytes.size()); ++at)
      to[at - begin] = patch.bytes[at - patch.offset];
}

std::string name_of_symbol(const std::string& symbol) {
  return symbol.starts_with("__local_depot") ? "local memory" : binary::unqualified_name(symbol);
}

int narrowest_store_shift(const Side& side, const Programs& programs) {
  uint64_t widths = 4;
  for (const Operation& operation : side.operations) {
    if (const auto* copy = std::get_if<Copy>(&operation))
      widths |= static_cast<uint64_t>(copy->to.offset) | static_cast<uint64_t>(copy->from.offset) | copy->bytes;
    if (const auto* fill = std::get_if<Fill>(&operation))
      widths |= static_cast<uint64_t>(fill->to.offset) | fill->bytes;
  }
  for (const Launch* launch : side.launches())
    for (const auto& step : programs.at(launch->kernel)->steps)
      widths |= step.kind == semantics::Step::Kind::store                           ? step.bytes
                : step.kind == semantics::Step::Kind::bulk_store && step.target > 0 ? 2
                                                                                    : 0;
  return std::countr_zero(widths);
}

bool lies_in_module(const semantics::Program& program, const semantics::Object& object) {
  auto index = static_cast<size_t>(&object - program.objects.data());
  return index != 0 && index != program.grid_workspace &&
         (object.space == Space::global || object.space == Space::constant);
}

// An initialiser holds an address in the numbering of one program.
bool has_initial_addresses(const semantics::Program& program) {
  return std::ranges::any_of(program.objects, &semantics::Object::holds_addresses);
}

}  // namespace

void* Pages::map(uint64_t bytes) {
  bytes += page_bytes;
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  // A large launch otherwise spends most of its time on page faults.
  if (bytes >= 4 << 20) ::madvise(start, bytes, MADV_HUGEPAGE);
  mappings_.emplace_back(start, [bytes](void* mapping) { ::munmap(mapping, bytes); });
  return start;
}

Storage SparseBuffer::at(uint64_t offset, uint64_t bytes) {
  reach_ = std::max(reach_, offset + bytes);
  uint64_t start = offset - offset % page_bytes;
  Page& page = pages_[start];
  if (page.data.empty()) {
    page.data.resize(page_bytes);
    write_contents(buffer_, page.data.data(), start, start + page_bytes);
    page.taints.resize(is_watched_ ? page_bytes >> granule_shift_ : 0);
    page.history.resize(page.taints.size());
  }
  return Storage{page.data.data(), page.taints.data(), page.history.data()}.at(offset - start, granule_shift_);
}

void SparseBuffer::forget_history() {
  for (auto& [start, page] : pages_) std::ranges::fill(page.history, History{});
}

template <class Visit>
void GlobalMemory::each_piece(const Region& region, uint64_t offset, uint64_t bytes, Visit visit) const {
  for (uint64_t done = 0, count = 0; done < bytes; done += count) {
    count = bytes - done;
    if (region.sparse) count = std::min(count, SparseBuffer::page_bytes - (offset + done) % SparseBuffer::page_bytes);
    visit(region.storage(offset + done, count, granule_shift_), done, count);
  }
}

GlobalMemory::GlobalMemory(const Workload& workload, const Side& side, const Programs& programs,
                           const RunOptions& options, std::vector<Resident>* residents)
    : workload_(workload),
      options_(options),
      residents_(residents),
      granule_shift_(narrowest_store_shift(side, programs)),
      lasting_(workload.buffers.size()) {
  for (size_t buffer = 0; buffer < lasting_.size(); ++buffer) starts_.push_back(semantics::buffer_address(buffer));
  for (size_t buffer : buffers_reached(workload, side)) add_buffer(buffer);
  for (size_t buffer = 0; residents && buffer < lasting_.size(); ++buffer) add_resident(buffer);
  auto launches = side.launches();
  for (const Launch* launch : launches) {
    const semantics::Program& program = *programs.at(launch->kernel);
    if (has_initial_addresses(program) &&
        std::cmp_not_equal(std::ranges::count(launches, launch->kernel, &Launch::kernel), launches.size()))
      throw FaultError({Fault::Kind::unsupported, "a variable starts out holding an address, and several kernels run"});
    add_variables(side, launch->kernel->module, program);
  }
  for (const VariableBinding& binding : side.variables) {
    if (residents) break;
    Region& region = lasting_[binding.buffer];
    region.buffer = &workload.buffers[binding.buffer];
    // A variable that no kernel of this side names still has its contents to be compared.
    if (!region.data) {
      region.size = region.buffer->size;
      allocate(region, true);
    }
    set_contents(region);
    initial_variables_[binding.buffer] = {region.data, region.size};
  }
}

void GlobalMemory::allocate(Region& region, bool is_watched) {
  region.data = pages_.take<char>(region.size);
  if (options_.checks && is_watched) region.taints = pages_.take<Taint>(region.size >> granule_shift_);
}

void GlobalMemory::set_contents(Region& region) {
  if (!region.sparse) write_contents(*region.buffer, region.data, 0, region.size);
  for (const auto& [position, target] : region.buffer->pointers) {
    uint64_t address = starts_[target.buffer] + static_cast<uint64_t>(target.offset);
    each_piece(region, position, sizeof address, [&](const Storage& to, uint64_t done, uint64_t count) {
      std::memcpy(to.data, reinterpret_cast<const char*>(&address) + done, count);
    });
  }
}

void GlobalMemory::add_buffer(size_t index) {
  constexpr uint64_t endless = uint64_t{1} << (semantics::far_shift - 1);
  const Buffer& buffer = workload_.buffers[index];
  Region& region = lasting_[index] = {.name = buffer.name,
                                      .base = starts_[index],
                                      .size = options_.measures_reach ? endless : buffer.size,
                                      .buffer = &buffer};
  bool is_watched = buffer.role != Buffer::Role::input;
  if (is_lazy())
    region.sparse = &sparse_.emplace_back(buffer, options_.checks, granule_shift_);
  else
    allocate(region, is_watched);
  if (region.taints && buffer.is_poisoned &&
      (buffer.role == Buffer::Role::both || buffer.role == Buffer::Role::scratch))
    std::fill_n(region.taints, region.size >> granule_shift_, Taint::of(Taint::Kind::undefined, 0));
  set_contents(region);
}

void GlobalMemory::add_resident(size_t index) {
  const Resident& resident = residents_->at(index);
  const Buffer& buffer = workload_.buffers[index];
  if (resident.address == 0) return;
  Region& region = lasting_[index] = {
      .name = buffer.name, .base = resident.address, .size = buffer.size, .buffer = &buffer, .data = resident.data};
  if (!options_.checks || buffer.size == 0) return;
  region.taints = pages_.take<Taint>(region.size >> granule_shift_);
  for (const ByteRange& range : resident.unwritten) {
    uint64_t first = round_up(range.lower(), 1U << granule_shift_) >> granule_shift_;
    std::fill(region.taints + first, region.taints + std::max(first, range.upper() >> granule_shift_),
              Taint::of(Taint::Kind::undefined, 0));
  }
}

void GlobalMemory::update_residents(const semantics::Program& program) const {
  for (size_t index = 0; index < residents_->size(); ++index) {
    const Taint* taints = lasting_[index].taints;
    auto is_unwritten = [](Taint taint) { return taint.kind() == Taint::Kind::undefined; };
    ByteRanges& unwritten = (*residents_)[index].unwritten;
    for (const ByteRange& range : taints ? std::exchange(unwritten, {}) : ByteRanges{}) {
      const Taint* end = taints + (range.upper() >> granule_shift_);
      for (const Taint* from = taints + (range.lower() >> granule_shift_); from != end;) {
        const Taint* first = std::find_if(from, end, is_unwritten);
        from = std::find_if_not(first, end, is_unwritten);
        unwritten.add(unwritten.end(),
                      ByteRange((first - taints) << granule_shift_, (from - taints) << granule_shift_));
      }
    }
  }
  for (size_t index = 0; index < program.objects.size(); ++index) {
    const semantics::Object& object = program.objects[index];
    if (object.holds_addresses &&
        !std::ranges::equal(object.initial, std::span(regions_[index].data, object.initial.size())))
      throw FaultError({Fault::Kind::unsupported, "it changes a variable that starts out holding an address"});
  }
}

std::optional<Address> GlobalMemory::buffer_at(uint64_t address, const semantics::Program& program) const {
  size_t index = semantics::index_at(address, program.objects.size());
  if (index >= regions_.size() || !regions_[index].buffer) return std::nullopt;
  return Address{static_cast<size_t>(regions_[index].buffer - workload_.buffers.data()),
                 static_cast<int64_t>(address - regions_[index].base)};
}

void GlobalMemory::add_variables(const Side& side, const ModuleRef& module, const semantics::Program& program) {
  for (const auto& object : program.objects) {
    if (!lies_in_module(program, object) || variables_.contains({module, object.symbol})) continue;
    auto binding = std::ranges::find_if(side.variables, [&](const VariableBinding& each) {
      return each.module == module && each.symbol == object.symbol;
    });
    size_t index = binding == side.variables.end() ? lasting_.size() : binding->buffer;
    variables_[{module, object.symbol}] = index;
    if (residents_ && binding != side.variables.end()) {
      lasting_[index].space = object.space;
      continue;
    }
    lasting_.resize(std::max(lasting_.size(), index + 1));
    Region& region = lasting_[index] = {.name = name_of_symbol(object.symbol),
                                        .space = object.space,
                                        .base = semantics::buffer_address(index),
                                        .size = object.size};
    allocate(region, object.space == Space::global);
    std::ranges::copy(object.initial, region.data);
  }
}

void GlobalMemory::start_launch(const Launch& launch, const semantics::Program& program) {
  launch_pages_ = {};
  for (Region& region : lasting_) {
    if (!region.taints) continue;
    region.history = launch_pages_.take<History>(region.size >> granule_shift_);
    region.lines = launch_pages_.take<AccessRecord>((region.size >> granule_shift_) / Region::granules_in_line + 1);
  }
  for (SparseBuffer& buffer : sparse_) buffer.forget_history();
  regions_.clear();
  bool has_own_addresses = has_initial_addresses(program);
  for (const auto& object : program.objects) {
    Region region = lies_in_module(program, object)
                        ? lasting_[variables_.at({launch.kernel->module, object.symbol})]
                        : Region{.name = name_of_symbol(object.symbol), .space = object.space, .size = object.size};
    uint64_t shared_address = std::exchange(region.base, address_of(object.space, regions_.size()) + object.skew);
    region.address = object.space == Space::global && !has_own_addresses ? shared_address : region.base;
    regions_.push_back(std::move(region));
  }
  if (program.grid_workspace) {
    Region& workspace = regions_[*program.grid_workspace];
    workspace.address = workspace.base;
    workspace.data = launch_pages_.take<char>(workspace.size);
    workspace.is_grid_workspace = true;
  }
  regions_.insert(regions_.end(), lasting_.begin(), lasting_.end());
  std::string parameters = launch.parameters;
  set_pointers(parameters, launch.pointers, starts_);
  regions_[0].data = launch_pages_.take<char>(parameters.size());
  std::ranges::copy(parameters, regions_[0].data);
}

void GlobalMemory::copy(const Copy& copy) {
  const Region& from = lasting_[copy.from.buffer];
  Region& to = lasting_[copy.to.buffer];
  if (from.taints && !to.taints && !to.sparse) to.taints = pages_.take<Taint>(to.size >> granule_shift_);
  each_piece(from, copy.from.offset, copy.bytes, [&](const Storage& source, uint64_t start, uint64_t bytes) {
    each_piece(to, copy.to.offset + start, bytes, [&](const Storage& target, uint64_t done, uint64_t count) {
      std::memcpy(target.data, source.data + done, count);
      for (uint64_t at = 0; target.taints && at < count >> granule_shift_; ++at)
        target.taints[at] = source.taints ? source.taints[(done >> granule_shift_) + at] : Taint{};
    });
  });
}

void GlobalMemory::fill(const Fill& fill) {
  each_piece(lasting_[fill.to.buffer], fill.to.offset, fill.bytes, [&](const Storage& to, uint64_t, uint64_t count) {
    std::memset(to.data, fill.value, count);
    if (to.taints) std::fill_n(to.taints, count >> granule_shift_, Taint{});
  });
}

BufferResult GlobalMemory::result_of(const Region& region, uint64_t offset, uint64_t size) const {
  BufferResult result{true};
  each_piece(region, offset, size, [&](const Storage& from, uint64_t done, uint64_t count) {
    result.content.append(from.data, count);
    uint64_t skipped = (offset + done) % (1U << granule_shift_);
    bool has_taints = from.taints && count > 0 &&
                      std::any_of(from.taints, from.taints + ((skipped + count - 1) >> granule_shift_) + 1,
                                  [](Taint taint) { return taint.bits != 0; });
    for (uint64_t at = 0; has_taints && at < count; ++at) {
      Taint::Kind kind = from.taints[(skipped + at) >> granule_shift_].kind();
      if (kind == Taint::Kind::none || kind == Taint::Kind::undefined) continue;
      result.inexactness.resize(size);
      result.inexactness[done + at] = static_cast<char>(kind == Taint::Kind::which_nan     ? Inexactness::which_nan
                                                        : kind == Taint::Kind::approximate ? Inexactness::approximate
                                                                                           : Inexactness::inexact);
    }
  });
  return result;
}

std::vector<BufferResult> GlobalMemory::results() const {
  std::vector<BufferResult> results(workload_.buffers.size());
  for (size_t index = 0; index < results.size(); ++index) {
    const Region& region = lasting_[index];
    if (!region.buffer) continue;
    const Buffer& buffer = *region.buffer;
    BufferResult& result = results[index];
    if (options_.window && options_.window->buffer == index)
      result = result_of(region, options_.window->offset, options_.window->size);
    if (region.sparse) result.reach = region.sparse->reach();
    if (is_lazy() || !options_.wants_contents) continue;
    result = result_of(region, 0, region.size);
    std::string before = buffer.is_variable ? initial_variables_.at(index) : buffer.initial_content();
    set_pointers(before, buffer.pointers, starts_);
    result.changed = result.content != before || !result.inexactness.empty();
    if (!result.changed && !buffer.is_variable && buffer.pointers.empty()) result.content = {};
  }
  return results;
}

}  // namespace ptxlab::cpu
