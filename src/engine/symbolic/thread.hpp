#pragma once

#include "engine/symbolic/trace.hpp"
#include "model/semantics/ordering.hpp"

namespace ptxlab::symbolic {

// One way through a thread's program, or several that have met.
struct Path : semantics::Position {
  Term guard;
  Terms slots;
};

class Thread;

// The variables of a summarised loop are of a later generation than all before it. 1 is for undefined values.
constexpr uint32_t generation_of(size_t summary) { return static_cast<uint32_t>(summary + 2); }

// Decides what becomes of a loop whose end depends on unknowns. Left as it is, it unrolls it.
class LoopPolicy {
 public:
  explicit LoopPolicy(int most_rounds) : most_rounds_(most_rounds) {}
  LoopPolicy(const LoopPolicy&) = delete;
  LoopPolicy& operator=(const LoopPolicy&) = delete;
  virtual ~LoopPolicy() = default;

  // The summary that stands for the loop, if it is to run just one round that stands for any.
  virtual std::optional<size_t> enter(Thread& /*thread*/, Path& /*path*/, const semantics::Loop& /*loop*/) {
    return std::nullopt;
  }
  virtual void end_round(Thread& /*thread*/, const Path& /*path*/, size_t /*summary*/) {}
  virtual void note_store(Thread& /*thread*/, const Array& /*array*/) {}
  // Whether to go round again, after this many rounds that might have been the last.
  virtual bool repeats(Thread& /*thread*/, const semantics::Position& /*head*/, int rounds) {
    return rounds < most_rounds_;
  }

 private:
  int most_rounds_;
};

// The launch, as one thread sees it.
struct ThreadIndices {
  std::array<Term, 3> thread;
  std::array<Term, 3> block;
  std::array<Term, 3> grid;
  Shape block_size{};
  int64_t shared_bytes = 0;
  uint64_t number = 0;  // of the thread in the launch, and of its block
  uint64_t block_number = 0;
};

// Runs a thread on terms. Both ways of a branch are followed, the one that is further behind first, and they are
// merged where they meet.
class Thread {
 public:
  Thread(Trace& trace, LoopPolicy& loops, const ThreadIndices& indices);

  // Runs to the end, or to a step that needs other threads, and returns that.
  const Step* run();
  // For that step.
  const semantics::Position& position() const { return paths_.back(); }
  Term operand(size_t index) { return value_of(paths_.back(), program_.steps[position().step].operands[index]); }
  void resume(Term result = {});

  Trace& trace() { return trace_; }
  Cells& cells(const Array& array);
  Term value_of(Path& path, Slot slot);
  // Of the loops that it is inside.
  std::vector<size_t> summaries() const;
  // Where the thread gets to its end.
  Term exits() const { return exits_; }

 private:
  struct ActiveLoop {
    semantics::Position latch;
    Term guard;  // at the start of this round
    int rounds = 0;
    std::optional<size_t> summary;
  };

  // A word of a `cp.async` that has not yet landed.
  struct Copy {
    const Step* step = nullptr;
    Term guard;
    Term target;
    Term value;
    uint32_t age = 0;  // in commits
  };

  void add_path(Path path);
  Term compute(Path& path, const Step& step);
  void start_copy(Path& path, const Step& step);
  void advance_copies(const Step& step);
  void track_loops(Path& path);
  // These return whether the path goes on.
  bool branch(Path& path, const Step& step);
  bool repeat(Path& path, const Step& step);
  bool take_step(Path& path, const Step& step);
  void move_values(Path& path, const std::vector<semantics::Move>& moves);
  Term access(const Step& step, Term guard, Term address, Term value);
  Term access_at(Array& array, const Access& access);
  [[noreturn]] void give_up(const Step& step, std::string_view why) const;

  Trace& trace_;
  LoopPolicy& policy_;
  const semantics::Program& program_;
  ThreadIndices indices_;
  std::vector<Path> paths_;  // the one that is furthest behind comes last
  std::vector<ActiveLoop> loops_;
  std::vector<Copy> copies_;
  Memory local_;
  bool has_left_early_ = false;
  uint32_t generation_ = 0;  // of the latest summarised loop
  Term exits_;
};

}  // namespace ptxlab::symbolic
