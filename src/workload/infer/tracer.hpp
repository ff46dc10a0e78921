#pragma once

#include <functional>
#include <map>

#include "model/semantics/program.hpp"
#include "model/term/evaluate.hpp"
#include "model/workload.hpp"

namespace ptxlab::infer {

// The part of a kernel that decides its addresses and branches.
struct AddressProgram {
  const semantics::Program* program = nullptr;  // null for a bare cubin
  std::vector<uint32_t> next_needed;            // by step: the first from there on that belongs to that part
  std::vector<term::ScalarFunction> functions;  // by step; null for a result that we do not work out

  explicit AddressProgram(const semantics::Program* whole);
  // 0 for dynamic shared memory.
  int64_t shared_size(size_t object) const { return static_cast<int64_t>(program->objects[object].size); }
  bool has_dynamic_shared() const;
};

struct Access {
  bool is_shared = false;
  size_t object = 0;  // a buffer, or a shared variable of the program
  int64_t offset = 0;
  int bytes = 0;
  bool is_read = false;
  bool is_written = false;
};

// By bisection along each axis in turn. The test should hold for the first block, and up to some block along each axis.
Shape last_block_that(const Shape& grid, const std::function<bool(const Shape&)>& holds);

// Runs single threads of a launch with no data, to see which addresses they touch. Whatever is loaded is unknown, and
// so is any address made from it.
class Tracer {
 public:
  // Returns false to stop the thread.
  using Visitor = std::function<bool(const Access&)>;
  static constexpr int64_t step_limit = 1'000'000;

  Tracer(const AddressProgram& program, Launch launch);

  const Launch& launch() const { return launch_; }
  // Returns the number of steps taken. A branch on unknown data is followed each way.
  int64_t run(const Shape& block, int64_t thread, const Visitor& visit);
  // Runs every thread of the block if that fits the budget of steps, and else those at the ends of the first and last
  // warp. Returns whether it ran them all.
  bool run_block(const Shape& block, int64_t budget, const std::function<bool(int64_t, const Access&)>& visit);
  bool hit_step_limit() const { return hit_step_limit_; }
  // Whether data decided a branch or an address, so that other data might reach further.
  bool met_unknowns() const { return met_unknowns_; }
  // Whatever the data.
  bool failed_assertion() const { return failed_assertion_; }

  // A 32-bit result that did not fit, and went on to decide an address or a branch.
  struct Overflow {
    const semantics::Step* step = nullptr;
    int64_t exact = 0;
  };
  // Runs the thread for as long as data does not decide its way. Every element of these buffers holds the given value.
  // With `first_way`, it goes on past a branch on data: that way first, and then each in turn.
  std::optional<Overflow> find_overflow(const Shape& block, int64_t thread, const std::map<size_t, int64_t>& contents,
                                        int64_t most_steps, std::optional<bool> first_way = {});

 private:
  struct Value {
    uint64_t bits = 0;
    bool is_known = false;
  };
  // What a value would be had nothing wrapped round.
  struct Exact {
    int64_t value = 0;
    Overflow overflow;
  };
  void start(const Shape& block, int64_t thread);
  Exact exact_result(const semantics::Step& step, const std::vector<Exact>& exact, uint64_t bits) const;
  bool is_taken(uint32_t branch, bool first_way);
  int64_t walk(bool take_unknown_branches, const Visitor& visit);
  Value parameter(uint64_t offset, int bytes) const;
  bool touch(Value address, Access access, const Visitor& visit);
  bool access(const semantics::Step& step, const Visitor& visit);
  void move(const std::vector<semantics::Move>& moves);

  const AddressProgram& program_;
  Launch launch_;
  std::vector<Value> values_;
  std::map<uint64_t, Value> arguments_;  // of calls, by address
  std::vector<int> unknown_visits_;
  bool met_unknown_branch_ = false;
  bool met_unknowns_ = false;
  bool hit_step_limit_ = false;
  bool failed_assertion_ = false;
};

}  // namespace ptxlab::infer
