#include "analysis/prove/testing.hpp"
#include "base/error.hpp"
#include "model/term/build.hpp"

namespace ptxlab::prove {
namespace {

using symbolic::Condition;
using Values = std::vector<uint64_t>;  // by reference
constexpr double solver_seconds = 3;

class Conformer {
 public:
  Conformer(const Condition& condition, const InputSpace& space, Inputs& inputs, smt::Solver& solver)
      : condition_(condition), references_(condition.references), space_(space), inputs_(inputs), solver_(solver) {}

  bool run() {
    // Buffers that repeat must do so together.
    uint64_t elements = 1;
    for (const auto& reference : references_)
      elements = std::max({elements, inputs_.contents[reference.argument].size() / size_of_element(reference),
                           reference.offset / size_of_element(reference) + 1});
    auto variables = variables_at(space_, inputs_.n);
    for (const auto& reference : references_) {
      std::string& content = inputs_.contents[reference.argument];
      content = repeat_to(
          content.empty() ? std::string(1, '\0') : content,
          std::min(bytes_of(space_.arguments[reference.argument], variables), elements * size_of_element(reference)));
    }
    for (uint64_t element = 0; element < (condition_.is_for_each() ? elements : 1); ++element)
      if (!mend(element)) return false;
    return true;
  }

 private:
  uint64_t size_of_element(const Condition::Reference& reference) const {
    return space_.arguments[reference.argument].element.size;
  }
  uint64_t offset_of(const Condition::Reference& reference, uint64_t element) const {
    return reference.offset + (reference.is_each ? element * size_of_element(reference) : 0);
  }

  bool may_change(size_t index) const {
    const Argument& argument = space_.arguments[references_[index].argument];
    if (!last_.empty() && !references_[index].is_each) return false;
    return argument.kind == Argument::Kind::scalar ? argument.is_free
                                                   : argument.fill != FillKind::file && argument.fill != FillKind::list;
  }

  bool holds(const Values& values) const {
    return term::values_of({condition_.truth}, [&](term::Term variable, uint64_t) {
             return values[std::ranges::find(references_, variable, &Condition::Reference::variable) -
                           references_.begin()];
           })[0] != 0;
  }

  // Zeros are what a small witness is made of, so they give way to the simplest value that will do.
  uint64_t candidate(size_t index, int attempt, bool wants_simple) {
    Scalar type = references_[index].type;
    int small = (attempt % 2 == 0 ? 1 : -1) * (attempt / 2 + 1);
    if (wants_simple && attempt < 16) return encode(type, attempt > 1 && random_.below(4) == 0 ? 0 : small);
    Field field{.type = type};
    constexpr std::array mixes = {ValueMix::plain, ValueMix::edges, ValueMix::bits};
    return ValueSource(field, mixes.at(attempt % mixes.size())).next(random_);
  }

  bool ask_solver(Values& values) {
    term::Terms wanted = {condition_.truth};
    for (size_t index = 0; index < values.size(); ++index)
      if (!may_change(index)) wanted.push_back(equal(references_[index].variable, values[index]));
    smt::Answer answer = solver_.solve(wanted, solver_seconds);
    for (size_t index = 0; index < values.size(); ++index)
      if (may_change(index)) values[index] = answer.values[references_[index].variable];
    return holds(values);
  }

  bool mend(uint64_t element) {
    Values values;
    for (const auto& reference : references_) {
      const std::string& content = inputs_.contents[reference.argument];
      if (offset_of(reference, element) >= content.size()) return true;
      values.push_back(read_scalar(content, offset_of(reference, element), reference.type));
    }
    bool wants_simple = false;
    for (size_t index = 0; index < values.size(); ++index) wants_simple |= may_change(index) && values[index] == 0;
    int attempts = last_.empty() || failures_ < 64 ? 48 : 0;
    for (int attempt = 0; !holds(values); ++attempt) {
      if (attempt > attempts) {
        if (!last_.empty() || !ask_solver(values)) return false;
        break;
      }
      failures_ += attempt == attempts ? 1 : 0;
      for (size_t index = 0; index < values.size(); ++index)
        if (may_change(index))
          values[index] =
              attempt == attempts && !last_.empty() ? last_[index] : candidate(index, attempt, wants_simple);
    }
    for (size_t index = 0; index < values.size(); ++index)
      write_scalar(inputs_.contents[references_[index].argument], offset_of(references_[index], element),
                   references_[index].type, values[index]);
    last_ = std::move(values);
    return true;
  }

  const Condition& condition_;
  const std::vector<Condition::Reference>& references_;
  const InputSpace& space_;
  Inputs& inputs_;
  smt::Solver& solver_;
  Random random_{1};
  Values last_;
  int failures_ = 0;
};

}  // namespace

Assumed::Assumed(const InputSpace& space, const Strings& texts, smt::Solver& solver) : solver_(solver) {
  for (const auto& text : texts) conditions_.push_back(symbolic::parse_condition(text, space));
  for (const Argument& argument : space.arguments) {
    if (!argument.is_given || argument.fill != FillKind::range) continue;
    try {
      conditions_.push_back(symbolic::parse_condition(
          sformat("{0}[i] >= {1} && {0}[i] <= {2}", argument.name, argument.values[0], argument.values[1]), space));
    } catch (const Error&) {
      // A range that is not C, such as 0..4K, only shapes the tests.
      continue;
    }
  }
  if (conditions_.empty()) return;
  Strings all;
  for (const Condition& condition : conditions_) all.push_back("(" + condition.text + ")");
  together_ = symbolic::parse_condition(join(all, " && "), space);
  if (solver.solve({together_->truth}, solver_seconds).outcome == smt::Outcome::impossible)
    throw Error("--assume: no input satisfies {}", join(all, " and "));
}

bool Assumed::conform(const InputSpace& space, Inputs& inputs) const {
  return !together_ || Conformer(*together_, space, inputs, solver_).run();
}

}  // namespace ptxlab::prove
