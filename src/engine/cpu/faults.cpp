// Puts faults into words.
#include "base/error.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {
namespace {

std::string position_text(const Shape& position, const Shape& shape) {
  if (shape[2] > 1) return sformat("({},{},{})", position[0], position[1], position[2]);
  return shape[1] > 1 ? sformat("({},{})", position[0], position[1]) : std::to_string(position[0]);
}

}  // namespace

Site Machine::site_of(const Shape& block, uint32_t thread, const Step& step) const {
  return {block, position_in(launched_.launch.block, thread % first_copy_engine), program_.source_of(step)};
}

std::string Machine::thread_text(const Site& site) const {
  return sformat("thread {} of block {}", position_text(site.thread, launched_.launch.block),
                 position_text(site.block, launched_.launch.grid));
}

std::string Machine::place_in(const Region& region, int64_t offset) {
  if (region.buffer && region.buffer->element.size > 0) return ptxlab::place_in(*region.buffer, offset);
  return sformat("byte {} of {}{}", offset, region.space == semantics::Space::shared ? "the shared " : "", region.name);
}

void Machine::fail(Fault::Kind kind, const Warp& warp, int lane, const Step& step, const std::string& what,
                   Fault details) const {
  details.sites.insert(details.sites.begin(), site_of(block_, warp.first_thread + lane, step));
  details.kind = kind;
  details.message = sformat("at {}, {} {}", program_.place_of(step), thread_text(details.sites[0]), what);
  if (launched_.run.is_path_guessed) {
    details = {Fault::Kind::unsupported, sformat("{}; but that depends on {}, which only a GPU can tell",
                                                 details.message, launched_.run.inexact_cause().text())};
  }
  throw FaultError(std::move(details));
}

void Machine::report_stray(const Warp& warp, int lane, const Step& step, uint64_t address, bool writes) const {
  const char* verb = writes ? "writes" : "reads";
  size_t index = program_.index_at(address);
  const Region* region = index < regions_.size() && regions_[index].base != 0 ? &regions_[index] : nullptr;
  auto offset = static_cast<int64_t>(region ? address - region->base : 0);
  if (region && region->space == semantics::Space::shared) {
    // The two kinds of address differ in bit 31, which lasts when one is cut to 32 bits.
    bool is_generic = (address >> 31 & 1) != 0;
    if (is_generic != (step.space == semantics::Space::generic))
      fail(Fault::Kind::out_of_bounds, warp, lane, step,
           sformat("{} the shared {} through {}; convert it with cvta", verb, region->name,
                   is_generic ? "a generic address, where the instruction takes one within its space"
                              : "an address within shared memory, where the instruction takes another kind"));
    if (is_generic) offset -= static_cast<int64_t>(semantics::generic_shared_bias);
  }
  if (!region || (region->base >> 32 == 0 && std::abs(offset) > 1 << semantics::near_shift))
    fail(Fault::Kind::out_of_bounds, warp, lane, step,
         sformat("{} address {:#x}, which is in no buffer or variable", verb, address));
  if (offset >= 0 && static_cast<uint64_t>(offset) + std::max<uint64_t>(step.bytes, 1) <= region->size)
    fail(Fault::Kind::out_of_bounds, warp, lane, step,
         sformat("{} {}, which is not in the space that this instruction may use", verb, place_in(*region, offset)));
  if (region->buffer && region->buffer->is_freed)
    fail(Fault::Kind::out_of_bounds, warp, lane, step, sformat("{} {}, which has been freed", verb, region->name));
  bool has_buffer = region->buffer != nullptr;
  std::string size = has_buffer && !region->buffer->is_untyped()
                         ? counted(static_cast<int64_t>(region->size / region->buffer->element.size), "element")
                         : counted(static_cast<int64_t>(region->size), "byte");
  fail(Fault::Kind::out_of_bounds, warp, lane, step,
       sformat("{} {}, outside its {}", verb, place_in(*region, offset), size),
       {.buffer = has_buffer && !region->buffer->is_variable && offset >= 0 ? region->name : ""});
}

void Machine::report_misaligned(const Warp& warp, int lane, const Step& step, const Region& region, uint64_t offset,
                                uint64_t alignment) const {
  fail(Fault::Kind::misaligned, warp, lane, step,
       sformat("makes a misaligned access: {} bytes at byte {} of {}{}", alignment, offset, region.name,
               region.base % alignment == 0
                   ? ""
                   : sformat(", which ptxas puts {} bytes past such a boundary; declare it with __align__({})",
                             region.base % alignment, alignment)));
}

}  // namespace ptxlab::cpu
