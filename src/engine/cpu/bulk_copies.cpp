// Bulk copies, with or without a tensor map, and the reads of shared memory that stay under way after their
// instruction.
#include <cstring>

#include "base/bytes.hpp"
#include "engine/cpu/machine.hpp"
#include "engine/cpu/shadows.hpp"
#include "model/semantics/tensor_map.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Space;
namespace tensor_map = semantics::tensor_map;

// All that a bulk copy moves comes in aligned pieces of this size.
constexpr uint64_t piece_bytes = 16;

// Its first `bytes` are in the tensor, and the rest lie outside.
struct Piece {
  uint64_t shared = 0;
  uint64_t global = 0;
  uint64_t bytes = 0;
};

class TensorMap {
 public:
  explicit TensorMap(const char* data) { std::memcpy(words_.data(), data, tensor_map::bytes); }

  uint64_t operator[](tensor_map::Field field) const {
    return words_.at(field.first / 64) >> field.first % 64 & low_bits(field.bits);
  }
  size_t axes() const { return (*this)[tensor_map::last_axis] + 1; }
  // 0 for a type that a copy converts.
  int64_t element_bytes() const {
    constexpr std::array<int64_t, 16> sizes = {1, 2, 4, 4, 8, 8, 2, 4, 0, 8, 2};
    return (*this)[tensor_map::rounds_to_tf32] != 0 ? 0 : sizes.at((*this)[tensor_map::element_type]);
  }
  int64_t box(size_t axis) const { return static_cast<int64_t>((*this)[tensor_map::last_in_box[axis]]) + 1; }
  int64_t length(size_t axis) const { return static_cast<int64_t>((*this)[tensor_map::last_in_tensor[axis]]) + 1; }
  uint64_t stride(size_t axis) const {
    return ((*this)[tensor_map::high_stride[axis - 1]] << 32 | (*this)[tensor_map::low_stride[axis - 1]]) << 4;
  }
  uint64_t swizzled_bytes() const { return piece_bytes << (*this)[tensor_map::swizzle]; }

  bool is_usual(int64_t first_element) const {
    auto row_bytes = static_cast<uint64_t>(box(0) * element_bytes());
    bool skips = false;
    for (size_t axis = 0; axis < axes(); ++axis) skips |= (*this)[tensor_map::elements_skipped[axis]] != 0;
    return !skips && (*this)[tensor_map::mode] == 0 && (*this)[tensor_map::interleaving] == 0 &&
           (*this)[tensor_map::fills_with_nan] == 0 && row_bytes != 0 && row_bytes % piece_bytes == 0 &&
           (swizzled_bytes() == piece_bytes || swizzled_bytes() == row_bytes) &&
           static_cast<uint64_t>(first_element * element_bytes()) % piece_bytes == 0;
  }

  std::vector<Piece> pieces(uint64_t shared, const std::vector<int64_t>& corner) const {
    int64_t rows = 1;
    for (size_t axis = 1; axis < axes(); ++axis) rows *= box(axis);
    std::vector<Piece> all;
    for (int64_t row = 0; row < rows && all.size() << 4 < 1 << semantics::near_shift; ++row) {
      uint64_t start = (*this)[tensor_map::address];
      bool is_inside = true;
      for (int64_t rest = row, axis = 1; std::cmp_less(axis, axes()); rest /= box(axis++)) {
        int64_t position = corner[axis] + rest % box(axis);
        is_inside &= position >= 0 && position < length(axis);
        start += static_cast<uint64_t>(position) * stride(axis);
      }
      for (int64_t byte = corner[0] * element_bytes(); byte < (corner[0] + box(0)) * element_bytes();
           byte += piece_bytes) {
        int64_t inside = is_inside && byte >= 0 ? length(0) * element_bytes() - byte : 0;
        all.push_back({shared ^ (shared >> 3 & (swizzled_bytes() - piece_bytes)), start + static_cast<uint64_t>(byte),
                       static_cast<uint64_t>(std::clamp<int64_t>(inside, 0, piece_bytes))});
        shared += piece_bytes;
      }
    }
    return all;
  }

 private:
  std::array<uint64_t, tensor_map::bytes / 8> words_{};
};

}  // namespace

// For each piece: its place in shared memory, and its other end, which has no bytes outside the tensor.
std::vector<std::array<Cell, 2>> Machine::cells_of_copy(Warp& warp, int lane, const Step& step, uint64_t shared) {
  auto operand = [&](size_t index) { return warp.values[step.operands[index]][lane]; };
  auto require_aligned = [&](uint64_t value, uint64_t alignment, const char* what) {
    if (value % alignment != 0)
      fail(Fault::Kind::misaligned, warp, lane, step,
           sformat("gives a bulk copy {} that is no multiple of {}", what, alignment));
  };
  std::vector<Piece> pieces;
  require_aligned(shared, step.target == 0 ? piece_bytes : 128, "a shared address");
  if (step.target == 0) {
    require_aligned(operand(3), piece_bytes, "a size");
    for (uint64_t done = 0; done < std::min<uint64_t>(operand(3), 1 << semantics::near_shift); done += piece_bytes)
      pieces.push_back({shared + done, operand(2) + done, piece_bytes});
  } else {
    Cell cell = locate(warp, lane, step, operand(2), tensor_map::bytes, false, Space::generic);
    if (checks_) watch(warp, lane, step, cell, false, false);
    if (shadows_) shadows_->require_known(step, cell.data, cell.bytes);
    TensorMap map(cell.data);
    std::vector<int64_t> corner(step.target);
    for (size_t axis = 0; axis < corner.size(); ++axis) corner[axis] = sign_extend(operand(3 + axis), 32);
    if (map.axes() != corner.size() || !map.is_usual(corner[0]))
      throw FaultError(
          {Fault::Kind::unsupported,
           "the interpreter does not know the kind of tensor map that is given to " + program_.describe(step)});
    pieces = map.pieces(shared, corner);
  }
  bool loads = step.kind == Step::Kind::bulk_load;
  Space far_space = step.origin->has_modifier("global") ? Space::global : Space::shared;
  std::vector<std::array<Cell, 2>> cells;
  for (const Piece& piece : pieces) {
    if (piece.bytes > 0)
      require_aligned(piece.global, piece_bytes, far_space == Space::global ? "a global address" : "a source");
    // A store writes all of a piece that starts in the tensor, and so may pass the end of a row.
    uint64_t far_bytes = loads ? piece.bytes : piece_bytes;
    if (loads || piece.bytes > 0)
      cells.push_back(
          {locate(warp, lane, step, piece.shared, piece_bytes, loads),
           piece.bytes == 0 ? Cell{} : locate(warp, lane, step, piece.global, far_bytes, !loads, far_space)});
  }
  return cells;
}

void Machine::start_bulk_load(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  auto start = [&](int lane, uint64_t shared, uint64_t mbarrier) {
    BulkLoad load{this, &warp, lane, &step, cells_of_copy(warp, lane, step, shared)};
    for (const auto& [to, from] : load.cells) {
      load.bytes += static_cast<int64_t>(to.bytes);
      if (shadows_) shadows_->fill(to.data, to.bytes, shadows_->undefined());
      if (!checks_) continue;
      if (from.bytes > 0) watch(warp, lane, step, from, false, false);
      watch(warp, lane, step, to, true, true);
      taint_cell(warp, lane, step, to, Taint::of(Taint::Kind::undefined, origin_of(step)));
    }
    load.time = checks_ ? causality_.tick() : 0;
    if (&owner_of(warp, lane, step, shared) != &owner_of(warp, lane, step, mbarrier))
      fail(Fault::Kind::undefined, warp, lane, step, "gives a bulk copy an mbarrier in another block than its target");
    mbarrier_at(warp, lane, step, mbarrier).loads.push_back(std::move(load));
  };
  const Slot receivers = step.operands[3 + std::max(step.target, 1U)];
  for (int lane : LanesOf(lanes)) {
    uint64_t shared = warp.values[step.operands[0]][lane];
    uint64_t mbarrier = warp.values[step.operands[1]][lane];
    if (receivers == semantics::slots::none)
      start(lane, shared, mbarrier);
    else
      for (int rank : LanesOf(static_cast<uint32_t>(warp.values[receivers][lane])))
        start(lane, semantics::in_block(shared, rank), semantics::in_block(mbarrier, rank));
  }
}

// Adds its accesses to what is known.
Causality::Knowledge Machine::land(BulkLoad& load, Causality::Knowledge so_far) {
  if (has_ended_ && !load.step->origin->has_modifier("global"))
    fail(Fault::Kind::undefined, *load.warp, load.lane, *load.step,
         "starts a copy from its block's shared memory, and the block may end before the copy does");
  causality_.resume();
  uint32_t engine = load.warp->first_thread + load.lane + first_copy_engine;
  AccessRecord landing{checks_ ? causality_.tick() : 0, block_number_, static_cast<uint32_t>(index_of(*load.step)),
                       static_cast<uint16_t>(engine)};
  for (const auto& [to, from] : std::exchange(load.cells, {})) {
    std::fill(std::copy_n(from.data, from.bytes, to.data), to.data + to.bytes, 0);
    if (shadows_) shadows_->fill(to.data, to.bytes, 0);
    if (shadows_) shadows_->copy(to.data, from.data, from.bytes);
    if (!checks_) continue;
    require_untouched(*load.warp, load.lane, *load.step, to, load.time);
    taint_cell(*load.warp, load.lane, *load.step, to, std::max(load.taint, taint_in(from, *load.step)));
    for (History& history : std::span(to.history, granules_of(to))) history.write = landing;
    if (!from.history) continue;
    require_untouched(*load.warp, load.lane, *load.step, from, load.time);
    for (History& history : std::span(from.history, granules_of(from)))
      keep_reader(history, landing, engine - first_copy_engine, from);
  }
  return checks_ ? causality_.land(so_far, engine) : 0;
}

void Machine::start_bulk_store(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  for (int lane : LanesOf(lanes)) {
    for (const auto& [from, to] : cells_of_copy(warp, lane, step, warp.values[step.operands[0]][lane])) {
      if (shadows_ && (!to.region->buffer || to.region->buffer->is_variable))
        throw FaultError({Fault::Kind::unsupported, "exact values are not followed into a variable by a bulk copy"});
      std::memcpy(to.data, from.data, to.bytes);
      if (shadows_) shadows_->copy(to.data, from.data, to.bytes);
      if (!checks_) continue;
      watch(warp, lane, step, from, false, false);
      warp.reads_under_way.push_back({from, &step, lane, warp.commits_for(step, lane)});
      watch(warp, lane, step, to, true, true);
      taint_cell(warp, lane, step, to, taint_in(from, step));
      if (!to.history) continue;
      // Nothing is ordered after a store at the end of time.
      for (History& history : std::span(to.history, granules_of(to)))
        history.write = {UINT32_MAX, block_number_, history.write.step,
                         static_cast<uint16_t>(history.write.thread + first_copy_engine)};
      warp.writes_under_way.push_back({to, &step, lane, warp.commits_for(step, lane)});
    }
  }
  start_reads(warp);
}

// The descriptor holds only the low bits of an address. Those tell the variable, since each has its true offset.
void Machine::find_matrix(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  for (int lane : LanesOf(lanes)) {
    uint64_t descriptor = warp.values[step.operands[0]][lane];
    uint64_t offset = (descriptor & low_bits(14)) << 4;
    if ((descriptor >> 49 & 7) != 0)
      throw FaultError({Fault::Kind::unsupported,
                        "the interpreter does not know the base offset that is given to " + program_.describe(step)});
    auto within = [&](const Region& region) { return offset - (region.base & low_bits(semantics::near_shift)); };
    auto found = std::ranges::find_if(
        regions_, [&](const Region& region) { return region.space == Space::shared && within(region) < region.size; });
    if (found == regions_.end())
      fail(Fault::Kind::out_of_bounds, warp, lane, step, "describes a matrix that is not in shared memory");
    set_result(warp, lane, step, found->base + within(*found));
  }
}

// Gives the latest reads a time that is after every store so far.
void Machine::start_reads(Warp& warp) {
  if (!checks_) return;
  uint32_t time = causality_.tick();
  for (auto read = warp.reads_under_way.rbegin(); read != warp.reads_under_way.rend() && read->time == 0; ++read)
    read->time = time;
}

void Machine::commit_reads(Warp& warp, uint32_t lanes, const Step& step) {
  for (int lane : LanesOf(lanes)) ++warp.commits_for(step, lane);
}

// They count as made now, so only what follows this wait may touch their bytes.
void Machine::finish_reads(Warp& warp, uint32_t lanes, const Step& step) {
  auto is_awaited = [&](const AccessUnderWay& access) {
    return has_lane(lanes, access.lane) && access.step->synchrony.is_of_warpgroup == step.synchrony.is_of_warpgroup &&
           warp.commits_for(step, access.lane) - access.group > step.target;
  };
  std::erase_if(warp.reads_under_way, [&](const AccessUnderWay& read) {
    if (!is_awaited(read)) return false;
    require_untouched(warp, read.lane, *read.step, read.cell, read.time);
    watch(warp, read.lane, *read.step, read.cell, false, false);
    return true;
  });
  if (!step.is_strict) return;
  std::erase_if(warp.writes_under_way, [&](const AccessUnderWay& write) {
    if (!is_awaited(write)) return false;
    for (History& history : std::span(write.cell.history, granules_of(write.cell))) {
      history.write.time = causality_.barriers().now();
      history.write.thread %= first_copy_engine;
    }
    return true;
  });
}

}  // namespace ptxlab::cpu
