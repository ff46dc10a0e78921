#include "calls/subject.hpp"

#include "base/error.hpp"

namespace ptxlab::calls {

Subject::Subject(Callables& callables, CallerMemory& memory, int64_t n)
    : callables_(callables), memory_(memory), n_(n), arguments_(callables.arguments_at(n)) {
  memory.wait();
  for (const Array& array : arguments_.arrays) {
    given_.push_back(memory.read(array));
    recorder::Range span = span_of(array);
    is_tangled_ |=
        !array.is_writable || std::cmp_not_equal(span.size, given_.back().count() * size_of(array.type)) ||
        std::ranges::any_of(arguments_.arrays, [&](const Array& other) {
          return &other != &array && span_of(other).address < span.end() && span.address < span_of(other).end();
        });
  }
  current_ = given_;
  is_changed_.resize(given_.size());
}

Subject::~Subject() {
  try {
    memory_.wait();
    set(given_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): after a fault the arrays are lost anyway.
  }
}

ValueSet Subject::with_other_integers() {
  if (!callables_.takes_sizes || std::ranges::all_of(given_, is_float, &Values::type)) return given_;
  Subject other(callables_, memory_, n_);
  auto form_of = [](const Values& values) { return std::tie(values.type, values.shape); };
  return std::ranges::equal(given_, other.given_, {}, form_of, form_of) &&
                 other.arguments_.scalars == arguments_.scalars
             ? other.given_
             : given_;
}

uint64_t Subject::bytes() const {
  uint64_t total = 0;
  for (const Values& values : given_) total += values.view().size();
  return total;
}

void Subject::set(ValueSet values) {
  // Another size may share their memory.
  note_change();
  current_ = std::move(values);
  restore();
  for (size_t index = 0; is_tangled_ && index < current_.size(); ++index)
    current_[index] = memory_.read(arguments_.arrays[index]);
}

void Subject::restore() {
  bool writes_all = is_tangled_ && std::ranges::count(is_changed_, true) > 0;
  for (size_t index = 0; index < current_.size(); ++index)
    if ((writes_all || is_changed_[index]) && arguments_.arrays[index].is_writable)
      memory_.write(arguments_.arrays[index], current_[index]);
  is_changed_.assign(current_.size(), false);
  memory_.wait();
}

Outcome Subject::call(size_t side, const std::string& inputs, const Around& around) {
  Outcome outcome{.poison = poisons.at(calls_++ / 2 % 2)};
  restore();
  for (const Array& free : callables_.free_memory()) memory_.fill(free, outcome.poison);
  memory_.wait();
  callables_.progress(sformat("calling {}{} on {}", callables_.names.at(side),
                              callables_.takes_sizes ? " at n = " + short_count(n_) : "", inputs),
                      side);
  note_change();
  std::vector<Array> returned;
  auto call = [&] {
    try {
      returned = callables_.call(side, arguments_)();
    } catch (const CallFailure&) {
      // A framework raises an exception for a kernel's fault too.
      memory_.wait();
      throw;
    }
    memory_.wait();
  };
  around ? around(call) : call();
  callables_.progress("comparing results", std::nullopt);
  for (size_t index = 0; index < current_.size(); ++index) {
    Values left = memory_.read(arguments_.arrays[index]);
    is_changed_[index] = left.view() != current_[index].view();
    outcome.values.push_back(is_changed_[index] ? left : current_[index]);
  }
  for (const Array& array : returned) {
    outcome.values.push_back(memory_.read(array));
    outcome.returned.emplace_back(array).owner.reset();
  }
  return outcome;
}

ValueSet Subject::call_precisely(const std::vector<size_t>& wanted) {
  restore();
  // Integer arrays are not copied, and a reference may not have copied the rest.
  note_change();
  std::vector<Array> arrays = callables_.call_precisely(arguments_);
  memory_.wait();
  ValueSet values;
  for (const Array& array : arrays)
    values.push_back(std::ranges::count(wanted, values.size()) > 0 ? memory_.read(array)
                                                                   : Values{.shape = array.shape});
  return values;
}

}  // namespace ptxlab::calls
