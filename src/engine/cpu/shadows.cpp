#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {

Tags shifted(const Tags& tags, int64_t bytes, int bits) {
  Tags result{};
  for (int64_t to = std::max<int64_t>(bytes, 0); to < (bits + 7) / 8 && to - bytes < std::ssize(tags); ++to)
    result[to] = tags[to - bytes];
  return result;
}

void Shadows::start_block(const semantics::Program& program, const std::vector<Warp>& warps,
                          const std::vector<Region>& /*regions*/) {
  if (std::ranges::any_of(program.routines, &semantics::Routine::is_recursive))
    throw FaultError({Fault::Kind::unsupported, "exact values are not followed through recursive calls"});
  program_ = &program;
  registers_.resize(warps.back().number + 1);
  for (auto& registers : std::span(registers_).last(warps.size())) {
    registers.resize(program.slot_bits.size());
    for (Register& each : registers) each.tagged = 0;
  }
}

void Shadows::exchange(const Warp& warp, uint32_t lanes, const Step& step,
                       const std::array<uint8_t, lane_count>& sources, uint32_t absent) {
  for (int lane : LanesOf(lanes))
    exchanged_[lane] = has_lane(absent, lane) ? undefined_ : in_register(warp, step.operands[0], sources[lane]);
  for (int lane : LanesOf(lanes)) set_register(warp, step.result, lane, exchanged_[lane]);
}

Shadows::Page* Shadows::page_of(const char* data, bool must_exist) {
  const char* start = data - offset_in_page(data);
  if (start == latest_page_.first) return latest_page_.second;
  auto found = pages_.find(start);
  if (found == pages_.end()) {
    std::unique_ptr<Page> page = first_page(start);
    if (!page && !must_exist) return nullptr;
    found = pages_.emplace(start, page ? std::move(page) : std::make_unique<Page>()).first;
  }
  latest_page_ = {start, found->second.get()};
  return latest_page_.second;
}

const Tag* Shadows::tags_at(const char* data) {
  const Page* page = page_of(data, false);
  return page ? &page->tags[offset_in_page(data)] : nullptr;
}

Tag* Shadows::tags_to_write(const char* data, bool has_tags) {
  Page* page = page_of(data, has_tags);
  if (!page) return nullptr;
  page->is_written = true;
  return &page->tags[offset_in_page(data)];
}

bool Shadows::is_written(const char* data) const {
  auto found = pages_.find(data - offset_in_page(data));
  return found != pages_.end() && found->second->is_written;
}

Tags Shadows::in_memory(const char* data, uint64_t bytes) {
  Tags tags{};
  for (uint64_t at = 0, count = 0; at < bytes; at += count) {
    count = std::min(bytes - at, page_bytes - offset_in_page(data + at));
    if (const Tag* held = tags_at(data + at)) std::copy_n(held, count, &tags[at]);
  }
  return tags;
}

void Shadows::set_memory(const char* data, uint64_t bytes, const Tags& tags) {
  for (uint64_t at = 0, count = 0; at < bytes; at += count) {
    count = std::min(bytes - at, page_bytes - offset_in_page(data + at));
    if (Tag* held = tags_to_write(data + at, has_tag(tags))) std::copy_n(&tags[at], count, held);
  }
}

void Shadows::load(const Warp& warp, Slot slot, int lane, const char* data, uint64_t bytes) {
  set_register(warp, slot, lane, in_memory(data, bytes));
}

void Shadows::store(const Warp& warp, Slot slot, int lane, const char* data, uint64_t bytes) {
  set_memory(data, bytes, in_register(warp, slot, lane));
}

void Shadows::copy(const char* to, const char* from, uint64_t bytes) {
  for (uint64_t at = 0, count = 0; at < bytes; at += count) {
    count = std::min<uint64_t>(bytes - at, std::tuple_size_v<Tags>);
    set_memory(to + at, count, in_memory(from + at, count));
  }
}

void Shadows::fill(const char* data, uint64_t bytes, Tag tag) {
  for (uint64_t at = 0, count = 0; at < bytes; at += count) {
    count = std::min(bytes - at, page_bytes - offset_in_page(data + at));
    if (Tag* held = tags_to_write(data + at, tag != 0)) std::fill_n(held, count, tag);
  }
}

}  // namespace ptxlab::cpu
