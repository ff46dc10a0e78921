// Which accesses happen before which.
//
// Nearly all order comes from __syncthreads() and __syncwarp(), and semantics::Ordering answers for those with a few
// clocks. The rest is a graph. A release, or an arrival at a named barrier, makes an event that stands for all that its
// threads had done and knew of. A store passes the event on through its address, a load that acquires takes it up, and
// a thread's knowledge is one event whose causes lead to all the others. To ask about an access is to search back from
// there, no further than the time of that access. So synchronising costs the same however many blocks have run.
//
// Three idioms that the manual leaves racy count as ordered, since NVIDIA's own guide and libraries use them and every
// card honours them. All have the writer's fence. The flag may be raised by another thread, after a barrier. And the
// reader may leave out its fence, if the flag is a counter that hands out tickets or the data is read as volatile.
#include "engine/cpu/causality.hpp"

#include <ranges>

#include "model/device.hpp"

namespace ptxlab::cpu {
namespace {

bool takes_ticket(const semantics::Step& step) {
  return step.order == semantics::Order::atomic && step.origin->opcode == "atom" &&
         !step.origin->has_modifier("relaxed") && !step.origin->has_modifier("release") &&
         (step.origin->has_modifier("inc") || step.origin->has_modifier("dec") || step.origin->has_modifier("add"));
}

}  // namespace

Causality::Knowledge Causality::add(const Event& event) {
  constexpr size_t most_events = 1 << 22;
  if (graph_.events_.size() == most_events)
    throw FaultError({Fault::Kind::unsupported, "its threads synchronise too often for the race checks to follow"});
  graph_.events_.emplace_back(event).block = block_;
  return static_cast<Knowledge>(graph_.events_.size() - 1);
}

Causality::Knowledge Causality::join(Knowledge first, Knowledge second) {
  auto [older, newer] = std::minmax(first, second);
  if (older == 0 || older == newer || std::ranges::count(graph_.events_[newer].causes, older) > 0) return newer;
  return add({.time = std::max(graph_.events_[older].time, graph_.events_[newer].time), .causes = {older, newer}});
}

Causality::Knowledge Causality::snapshot(uint32_t thread) {
  return add({barriers_.tick(),
              barriers_.block_start(),
              barriers_.barrier_time(),
              0,
              thread / 32,
              barriers_.lanes_before(thread),
              {threads_[thread].known},
              barriers_.loads_before(thread / 32)});
}

template <class Threads>
void Causality::share(const Threads& threads) {
  ThreadState all;
  // Neighbours mostly know the same, and then there is nothing to join.
  const ThreadState* last = &all;
  for (size_t thread : threads) {
    const ThreadState& own = threads_[thread];
    if (last == &all || own.known != last->known) all.known = join(all.known, own.known);
    if (last == &all || own.observed.device != last->observed.device)
      all.observed.device = join(all.observed.device, own.observed.device);
    if (last == &all || own.fenced.device != last->fenced.device)
      all.fenced.device = join(all.fenced.device, own.fenced.device);
    last = &own;
  }
  for (size_t thread : threads) {
    ThreadState& own = threads_[thread];
    own.known = all.known;
    own.observed.device = all.observed.device;
    own.fenced.device = all.fenced.device;
  }
}

bool Causality::has_partial_barriers() const { return graph_.events_.size() > 1 || has_partial_warp_syncs_; }

void Causality::resume() {
  const Causality* before = std::exchange(graph_.running_, this);
  if (before && before != this) barriers_.continue_after(before->barriers_);
}

void Causality::start_block(uint32_t block, size_t threads) {
  resume();
  block_ = block;
  barriers_.start_block(threads);
  size_t count = (threads + 31) / 32 * 32;
  if (graph_.events_.size() > 1 || threads_.size() != count) threads_.assign(count, {});
}

void Causality::sync_warp(size_t warp, uint32_t lanes, bool is_whole_warp, bool orders_stores) {
  barriers_.sync_warp(warp, lanes, is_whole_warp, orders_stores);
  has_partial_warp_syncs_ |= !is_whole_warp;
  if (graph_.events_.size() == 1) return;
  // Even a shuffle hands on what a lane has acquired, which is in memory for all of them.
  std::vector<size_t> threads;
  for (int lane : LanesOf(lanes)) threads.push_back(32 * warp + lane);
  share(threads);
}

void Causality::pass_barrier() {
  barriers_.pass_barrier();
  if (graph_.events_.size() > 1) share(std::views::iota(size_t{0}, threads_.size()));
}

Causality::Knowledge Causality::arrive(Knowledge arrived, size_t warp, uint32_t lanes, bool is_whole_warp) {
  Event event{barriers_.tick(),
              barriers_.block_start(),
              barriers_.barrier_time(),
              is_whole_warp ? 1U << warp : 0,
              static_cast<uint32_t>(warp),
              {},
              {arrived}};
  for (int lane : LanesOf(lanes)) {
    event.lanes.at(lane) = event.time;
    event.causes[1] = join(event.causes[1], threads_[32 * warp + lane].known);
  }
  return add(event);
}

void Causality::leave(Knowledge arrived, size_t warp) {
  for (size_t lane = 0; lane < 32; ++lane) threads_[32 * warp + lane].known = arrived;
}

Causality::Knowledge Causality::land(Knowledge so_far, uint32_t engine) {
  Event event{.block_start = barriers_.now(), .warp = engine / 32, .causes = {so_far}};
  event.lanes.at(engine % 32) = event.time = tick();
  return add(event);
}

Causality::Knowledge Causality::release(Knowledge so_far, uint32_t thread, const semantics::Step& step,
                                        bool stays_in_block) {
  const Scoped& fenced = threads_[thread].fenced;
  return join(so_far, step.synchrony.releases ? snapshot(thread) : stays_in_block ? fenced.block : fenced.device);
}

void Causality::acquire(Knowledge knowledge, uint32_t thread, bool is_relaxed) {
  Knowledge& known = is_relaxed ? threads_[thread].observed.block : threads_[thread].known;
  // Neighbours mostly know the same, and then there is nothing new to join.
  if (acquired_[0] != known || acquired_[1] != knowledge) acquired_ = {known, knowledge, join(known, knowledge)};
  known = acquired_[2];
}

Causality::Knowledge Causality::known_to_any() {
  Knowledge all = 0;
  for (std::array<Knowledge, 2> last{}; const ThreadState& each : threads_)
    if (std::array own = {each.known, each.observed.device}; std::exchange(last, own) != own)
      all = join(all, join(own[0], own[1]));
  return all;
}

bool Causality::has_heard_from(const Causality& other_block, uint32_t thread) const {
  return std::ranges::any_of(std::views::iota(size_t{0}, other_block.threads_.size()), [&](size_t sender) {
    Access start{other_block.block_, static_cast<uint32_t>(sender), other_block.barriers_.block_start()};
    return is_known_to(start, thread) || covers(threads_[thread].observed.device, start);
  });
}

bool Causality::follows_warpgroup(const Access& of_first_thread, uint32_t thread) {
  auto [block, first, time, is_store] = of_first_thread;
  const std::array question = {threads_[thread].known, block, first, time};
  if ((block == block_ && thread / 128 == first / 128) || followed_ == question) return true;
  for (uint32_t member = first; member < first + 128; ++member) {
    if (!is_known_to({block, member, time}, thread)) continue;
    followed_ = question;
    return true;
  }
  return false;
}

void Causality::fence(uint32_t thread, const semantics::Step& step) {
  ThreadState& own = threads_[thread];
  bool is_wide = !step.synchrony.is_block_scoped;
  if (step.synchrony.acquires) {
    own.known = join(own.known, std::exchange(own.observed.block, 0));
    if (is_wide) own.known = join(own.known, std::exchange(own.observed.device, 0));
  }
  if (step.synchrony.releases) own.fenced.block = snapshot(thread);
  if (step.synchrony.releases && is_wide) own.fenced.device = own.fenced.block;
}

void Causality::load(uint32_t thread, const semantics::Step& step, const void* place) {
  auto found = step.order == semantics::Order::plain ? graph_.released_.end() : graph_.released_.find(place);
  if (found == graph_.released_.end() || step.origin->opcode == "red") return;
  ThreadState& own = threads_[thread];
  Knowledge near = found->second.block_start == barriers_.block_start() ? found->second.block : 0;
  Knowledge far = step.synchrony.is_block_scoped ? 0 : found->second.device;
  if (step.synchrony.acquires || takes_ticket(step)) {
    own.known = join(own.known, join(near, far));
    return;
  }
  own.observed = {join(own.observed.block, near), join(own.observed.device, far)};
}

void Causality::store(uint32_t thread, const semantics::Step& step, const void* place) {
  // An atomic carries on what was released before it. Any other store ends that.
  if (step.order != semantics::Order::atomic && !graph_.released_.empty()) graph_.released_.erase(place);
  if (step.order == semantics::Order::plain) return;
  Scoped own = threads_[thread].fenced;
  if (step.synchrony.releases) own.block = own.device = snapshot(thread);
  if (own.block == 0 && own.device == 0) return;
  Released& released = graph_.released_[place];
  if (std::exchange(released.block_start, barriers_.block_start()) != barriers_.block_start()) released.block = 0;
  released.block = join(released.block, own.block);
  if (!step.synchrony.is_block_scoped) released.device = join(released.device, own.device);
}

bool Causality::Event::follows(const Access& access) const {
  return access.block == block && access.time >= block_start && access.time < time &&
         (access.time < barrier_time || (access.thread < 1024 && has_lane(whole_warps, access.thread / 32)) ||
          (access.thread / 32 == warp &&
           access.time < std::max(lanes.at(access.thread % 32), access.is_store ? 0 : loads)));
}

bool Causality::covers(Knowledge knowledge, const Access& access) const {
  if (graph_.events_[knowledge].time <= access.time) return false;
  Graph::Found& latest = graph_.found_.at(access.block % graph_.found_.size());
  if (latest.from == knowledge && graph_.events_[latest.event].follows(access)) return true;
  const uint32_t visit = ++graph_.visits_;
  for (std::vector<Knowledge> open = {knowledge}; !open.empty();) {
    Knowledge number = open.back();
    open.pop_back();
    Event& event = graph_.events_[number];
    if (event.time <= access.time || std::exchange(event.visit, visit) == visit) continue;
    if (event.follows(access)) {
      latest = {knowledge, number};
      return true;
    }
    open.insert(open.end(), event.causes.begin(), event.causes.end());
  }
  return false;
}

bool Causality::precedes(const Access& earlier, uint32_t thread, const semantics::Step& step) const {
  if (is_behind_barrier(earlier, thread) || is_known_to(earlier, thread)) return true;
  const Scoped& observed = threads_[thread].observed;
  return (step.synchrony.is_volatile || step.order == semantics::Order::atomic) &&
         (covers(observed.device, earlier) || covers(observed.block, earlier));
}

}  // namespace ptxlab::cpu
