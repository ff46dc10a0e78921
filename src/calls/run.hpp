// What the Judge's two files share.
#pragma once

#include "calls/judge.hpp"

namespace ptxlab::calls {

constexpr double gross_error = 0.25;
// With fewer outputs, an error is mostly luck.
constexpr int64_t enough_samples = 32;

inline bool is_ordinary(const Family& family) { return family.mix == ValueMix::plain; }

inline bool is_usual(const Family& family) { return is_ordinary(family) || family.mix == given_inputs.mix; }
// Anew for each run, so that errors can be gathered.
inline bool is_drawn(const Family& family) {
  return family.mix != given_inputs.mix && std::string_view(family.name) != nearly_the_same.name;
}

inline prove::NamedValue named(const Values& values, int64_t index) {
  return prove::named_value(values.name_at(index), values.type, values.bits(index));
}

// Both sides on one set of values.
struct Judge::Run {
  Subject& subject;
  const Family& family;
  std::array<Outcome, 2> outcomes;
  bool has_precise = false;
  bool loses = false;

  const Values& of(size_t side, size_t output) const { return outcomes.at(side).values.at(output); }

  prove::Witness witness(size_t output, int64_t index) const {
    prove::Witness shown{.n = subject.n(),
                         .output = of(0, output).name_at(index),
                         .baseline = named(of(0, output), index),
                         .candidate = named(of(1, output), index)};
    for (const Values& input : subject.current()) {
      // An input of the output's shape likely matters most at the same place.
      if (input.count() > 0) shown.inputs.push_back(named(input, input.shape == of(0, output).shape ? index : 0));
      shown.more_inputs += std::max<int64_t>(input.count() - 1, 0);
    }
    return shown;
  }
};

}  // namespace ptxlab::calls
