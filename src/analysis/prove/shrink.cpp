#include <cmath>
#include <span>

#include "analysis/prove/testing.hpp"
#include "base/error.hpp"

namespace ptxlab::prove {
namespace {

constexpr size_t most_listed = 16;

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

std::string whole_content(const Argument& argument, const std::string& pattern, const Variables& variables) {
  return repeat_to(pattern, bytes_of(argument, variables));
}

Cells cells_of(const Plan& plan, const Inputs& inputs) {
  Cells cells;
  auto variables = variables_at(plan, inputs.n);
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    if (!may_shrink(plan.arguments[index])) continue;
    std::string content = whole_content(plan.arguments[index], inputs.contents[index], variables);
    plan.arguments[index].element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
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
  Shrinker(const Plan& plan, Inputs inputs, const std::function<bool(const Inputs&)>& still_fails)
      : plan_(plan), best_(std::move(inputs)), cells_(cells_of(plan, best_)), still_fails_(still_fails) {}

  Inputs run() {
    zero_what_is_not_needed();
    if (cells_.size() > most_listed) return best_;
    move_to_start();
    simplify_values();
    for (int64_t n : plan_.ragged_sizes)
      if (n < best_.n && attempt(cells_, n)) break;
    return best_;
  }

 private:
  bool attempt(Cells cells, int64_t n) {
    constexpr int most_attempts = 400;
    if (++attempts_ > most_attempts) return false;
    Inputs inputs = n == best_.n ? best_ : make_inputs(plan_, n, ValueMix::plain, 0);
    auto variables = variables_at(plan_, n);
    for (size_t index = 0; index < plan_.arguments.size(); ++index)
      if (may_shrink(plan_.arguments[index]))
        inputs.contents[index].assign(bytes_of(plan_.arguments[index], variables), '\0');
    for (const Cell& cell : cells) write_scalar(inputs.contents[cell.argument], cell.offset, cell.type, cell.bits);
    if (!still_fails_(inputs)) return false;
    best_ = std::move(inputs);
    cells_ = std::move(cells);
    return true;
  }

  // Delta debugging: drop ever smaller runs of values, from the back.
  void zero_what_is_not_needed() {
    for (size_t run = cells_.size(); run > 0; run = run == 1 ? 0 : (std::min(run, cells_.size()) + 1) / 2) {
      for (size_t end = cells_.size(); end > 0; end -= std::min(end, run)) {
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
      first.try_emplace(cell.argument, cell.offset - cell.offset % plan_.arguments[cell.argument].element.size);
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

  const Plan& plan_;
  Inputs best_;
  Cells cells_;
  const std::function<bool(const Inputs&)>& still_fails_;
  int attempts_ = 0;
};

}  // namespace

Inputs shrink(const Plan& plan, Inputs inputs, const std::function<bool(const Inputs&)>& still_fails) {
  constexpr uint64_t most_bytes = 8 << 20;
  if (total_bytes(plan, inputs.n) > most_bytes) return inputs;
  return Shrinker(plan, std::move(inputs), still_fails).run();
}

void describe_inputs(const Plan& plan, const Inputs& inputs, Witness& witness) {
  witness.n = inputs.n;
  auto variables = variables_at(plan, inputs.n);
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const Argument& argument = plan.arguments[index];
    if (argument.kind == Argument::Kind::scalar) {
      Scalar type = argument.element.fields[0].type;
      witness.scalars.push_back(named_value(argument.name, type, read_scalar(inputs.contents[index], 0, type)));
    } else if (argument.fill != FillKind::poison) {
      std::string content = whole_content(argument, inputs.contents[index], variables);
      argument.element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
        uint64_t bits = read_scalar(content, offset, field.type);
        if (bits != 0 && witness.inputs.size() < most_listed)
          witness.inputs.push_back(named_value(argument.name + argument.element.path_at(offset), field.type, bits));
        else if (bits != 0)
          ++witness.more_inputs;
      });
    }
  }
}

}  // namespace ptxlab::prove
