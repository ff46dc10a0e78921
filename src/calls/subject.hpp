#pragma once

#include "calls/inputs.hpp"

namespace ptxlab::calls {

// All that one call left behind: first its arguments, and then what it returned.
struct Outcome {
  ValueSet values;
  std::vector<Array> returned;  // with no owner, so only to tell where they lay
  uint8_t poison = 0;
};

// The callables at one size. Every call gets the same arrays, at the same addresses, so that a result that was only
// remembered shows. The user's own values are back in them when this goes.
class Subject {
 public:
  // Throws CallFailure.
  Subject(Callables& callables, CallerMemory& memory, int64_t n);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject();

  int64_t n() const { return n_; }
  const Arguments& arguments() const { return arguments_; }
  const ValueSet& given() const { return given_; }
  // The given values, with the integers of another draw by the user, which are sure to be valid.
  ValueSet with_other_integers();
  uint64_t bytes() const;
  // As the next call will find them. Arrays that overlap, or that cannot be written, may differ from what was set.
  const ValueSet& current() const { return current_; }
  void set(ValueSet values);

  // These throw CallFailure, or FaultError after a kernel's fault. `around` is given the call alone.
  using Around = std::function<void(const std::function<void()>&)>;
  Outcome call(size_t side, const std::string& inputs, const Around& around = {});
  // Only the wanted ones have their bytes.
  ValueSet call_precisely(const std::vector<size_t>& wanted);
  // Writes back what a call changed.
  void restore();
  void note_change() { is_changed_.assign(is_changed_.size(), true); }

 private:
  Callables& callables_;
  CallerMemory& memory_;
  int64_t n_;
  Arguments arguments_;
  ValueSet given_;
  ValueSet current_;
  std::vector<bool> is_changed_;  // by array: it does not hold its current values
  bool is_tangled_ = false;       // so that what is written is not what is read
  int64_t calls_ = 0;
};

}  // namespace ptxlab::calls
