#include <cmath>
#include <numeric>
#include <span>

#include "analysis/prove/testing.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab::prove {
namespace {

constexpr size_t most_listed = 16;
constexpr int most_attempts = 400;

// One input value that is not zero.
struct Cell {
  size_t argument = 0;
  uint64_t offset = 0;
  Scalar type = Scalar::u8;
  uint64_t bits = 0;
  bool is_choice = false;
};
using Cells = std::vector<Cell>;

// Other fills promise something, such as valid indices, that zeroing would break.
bool may_shrink(const Argument& argument) {
  return argument.kind == Argument::Kind::scalar ? argument.is_free : argument.fill == FillKind::data;
}

Cells cells_of(const InputSpace& space, const Inputs& inputs) {
  Cells cells;

  for (size_t index = 0; index < space.arguments.size(); ++index) {
    if (!may_shrink(space.arguments[index])) continue;
    std::string content = repeat_to(inputs.contents[index], inputs.bytes[index]);
    space.arguments[index].element.with_gaps().each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
      if (uint64_t bits = read_scalar(content, offset, field.type); bits != 0)
        cells.push_back({index, offset, field.type, bits, !field.choices.empty()});
    });
  }
  return cells;
}

std::vector<uint64_t> simpler_values(const Cell& cell) {
  std::vector<uint64_t> values;
  if (cell.is_choice || cell.type == Scalar::boolean) return values;
  long double value = decode(cell.type, cell.bits);
  for (int small = 1; small <= 16; ++small) {
    for (int candidate : {small, -small}) {
      if (candidate == value) return values;
      if (candidate > 0 || is_signed(cell.type)) values.push_back(encode(cell.type, candidate));
    }
  }
  if (is_float(cell.type) && std::isfinite(value))
    for (long double scale : {1.0L, 2.0L, 10.0L, 100.0L})
      values.push_back(encode(cell.type, std::round(value * scale) / scale));
  return values;
}

class Shrinker {
 public:
  Shrinker(const InputSpace& space, Inputs inputs, const std::function<bool(const Inputs&)>& still_fails)
      : space_(space), best_(std::move(inputs)), cells_(cells_of(space, best_)), still_fails_(still_fails) {}

  Inputs run() {
    zero_what_is_not_needed();
    if (cells_.size() > most_listed) return best_;
    move_to_start();
    simplify_values();
    for (int64_t n : space_.ragged_sizes)
      if (n < best_.n && attempt(cells_, n)) break;
    return best_;
  }

 private:
  bool attempt(Cells cells, int64_t n) {
    if (++attempts_ > most_attempts) return false;
    Inputs inputs = n == best_.n ? best_ : make_inputs(space_, n, ValueMix::plain, 0);

    for (size_t index = 0; index < space_.arguments.size(); ++index)
      if (may_shrink(space_.arguments[index])) inputs.contents[index].assign(inputs.bytes[index], '\0');
    for (const Cell& cell : cells) {
      if (cell.offset >= inputs.contents[cell.argument].size()) return false;
      write_scalar(inputs.contents[cell.argument], cell.offset, cell.type, cell.bits);
    }
    if (!still_fails_(inputs)) return false;
    best_ = std::move(inputs);
    cells_ = std::move(cells);
    return true;
  }

  // Delta debugging: drop ever smaller runs of values, from the back.
  void zero_what_is_not_needed() {
    for (size_t run = cells_.size(); run > 0; run = run == 1 ? 0 : (std::min(run, cells_.size()) + 1) / 2) {
      for (size_t end = cells_.size(); end > 0 && attempts_ < most_attempts; end -= std::min(end, run)) {
        Cells rest = cells_;
        rest.erase(rest.begin() + static_cast<ptrdiff_t>(end - std::min(end, run)),
                   rest.begin() + static_cast<ptrdiff_t>(end));
        attempt(std::move(rest), best_.n);
      }
    }
  }

  void move_to_start() {
    std::map<size_t, uint64_t> first;
    for (const Cell& cell : cells_)
      first.try_emplace(cell.argument, cell.offset - cell.offset % space_.arguments[cell.argument].element.size);
    Cells moved = cells_;
    for (Cell& cell : moved) cell.offset -= first[cell.argument];
    attempt(std::move(moved), best_.n);
  }

  void simplify_values() {
    for (size_t index = 0; index < cells_.size(); ++index) {
      for (uint64_t bits : simpler_values(cells_[index])) {
        Cells simpler = cells_;
        simpler[index].bits = bits;
        if (attempt(std::move(simpler), best_.n)) break;
      }
    }
  }

  const InputSpace& space_;
  Inputs best_;
  Cells cells_;
  const std::function<bool(const Inputs&)>& still_fails_;
  int attempts_ = 0;
};

}  // namespace

Inputs shrink(const InputSpace& space, Inputs inputs, const std::function<bool(const Inputs&)>& still_fails) {
  constexpr uint64_t most_bytes = 8 << 20;
  if (total_bytes(space, inputs.n) > most_bytes) return inputs;
  return Shrinker(space, std::move(inputs), still_fails).run();
}

void describe_inputs(const InputSpace& space, const Inputs& inputs, Witness& witness) {
  constexpr uint64_t most_read_bytes = 1 << 18;
  witness.n = inputs.n;
  // What has been made small is left only where it matters. Among the rest, an infinity or a NaN is the likeliest to.
  auto weight = [&](const Cell& cell) {
    return std::pair(may_shrink(space.arguments[cell.argument]), !std::isfinite(decode(cell.type, cell.bits)));
  };
  Cells shown;
  for (size_t index = 0; index < space.arguments.size(); ++index) {
    const Argument& argument = space.arguments[index];
    if (argument.kind == Argument::Kind::scalar) {
      Scalar type = argument.element.fields[0].type;
      witness.scalars.push_back(named_value(argument.name, type, read_scalar(inputs.contents[index], 0, type)));
    } else if (argument.fill != FillKind::poison) {
      // A large buffer repeats its pattern, so one stretch of it stands for the rest.
      uint64_t size = inputs.bytes[index];
      uint64_t period = std::lcm(std::max<uint64_t>(inputs.contents[index].size(), 1), argument.element.size);
      std::string content = repeat_to(inputs.contents[index], std::min(size, round_up(most_read_bytes, period)));
      argument.element.with_gaps().each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
        Cell cell{index, offset, field.type, read_scalar(content, offset, field.type)};
        // An address is the device's to choose.
        if (cell.bits == 0 || field.is_pointer) return;
        witness.more_inputs += static_cast<int64_t>((size - 1 - offset) / content.size());
        auto place = shown.end();
        while (place != shown.begin() && weight(*(place - 1)) < weight(cell)) --place;
        shown.insert(place, cell);
        if (shown.size() <= most_listed) return;
        shown.pop_back();
        ++witness.more_inputs;
      });
    }
  }
  for (const Cell& cell : shown) {
    const Argument& argument = space.arguments[cell.argument];
    witness.inputs.push_back(named_value(argument.name + argument.element.path_at(cell.offset), cell.type, cell.bits));
  }
}

}  // namespace ptxlab::prove
