#pragma once

#include <optional>
#include <stdexcept>

#include "base/location.hpp"
#include "model/shape.hpp"

namespace ptxlab {

// One thread at one instruction.
struct Site {
  Shape block{};
  Shape thread{};
  SourceLine source;
};

// Why a side did not run to its end.
struct Fault {
  enum class Kind {
    bad_address,
    misaligned,
    assertion,
    rejected,
    out_of_memory,
    timed_out,
    overrun,  // a store just outside a buffer, where no page boundary was close enough to stop it
    other,
    // Only the interpreter finds these.
    out_of_bounds,
    race,
    uninitialised,
    divergent_barrier,
    unsupported,
    undefined,  // by the PTX manual, in some other way
    overflow    // of a 32-bit index
  };

  Kind kind = Kind::other;
  std::string message;
  std::string buffer;  // that was overrun, if that is known
  std::vector<Site> sites;
  std::optional<size_t> operation;  // among the side's
  bool is_of_host = false;          // of the calls that host code made, and not of one kernel

  // Whether a kernel, or the code that launches it, was found doing what none may.
  bool is_hazard() const {
    if (is_of_host && kind == Kind::rejected) return true;
    return (is_of_host || !sites.empty()) &&
           (kind == Kind::misaligned || kind == Kind::out_of_bounds || kind == Kind::race ||
            kind == Kind::uninitialised || kind == Kind::divergent_barrier || kind == Kind::undefined ||
            kind == Kind::overflow);
  }
  bool may_be_overrun() const { return kind == Kind::bad_address || !buffer.empty(); }
};
constexpr const char* enum_names(Fault::Kind /*tag*/) {
  return "bad-address misaligned assertion rejected out-of-memory timed-out overrun other out-of-bounds race "
         "uninitialised divergent-barrier unsupported undefined overflow";
}

// Carries a fault out of the interpreter or the driver, to the device that returns it.
struct FaultError : std::runtime_error {
  Fault fault;

  explicit FaultError(Fault cause) : std::runtime_error(cause.message), fault(std::move(cause)) {}
};

}  // namespace ptxlab
