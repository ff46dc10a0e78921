#include "engine/cpu/block_group.hpp"

namespace ptxlab::cpu {
namespace {

// Where no block can tell that it is in a cluster, each is one of its own.
Shape working_cluster(const RunningLaunch& launched) {
  const semantics::Program& program = launched.program;
  return program.has_cluster_addresses || program.has(Step::Kind::cluster_wait) ? launched.launch.cluster_shape()
                                                                                : Shape{1, 1, 1};
}

}  // namespace

Shape BlockGroup::shape_for(const RunningLaunch& launched) {
  bool may_wait = launched.program.grid_workspace || launched.program.polls;
  return launched.launch.is_cooperative && may_wait ? launched.launch.grid : working_cluster(launched);
}

BlockGroup::BlockGroup(const RunningLaunch& launched) : launched_(launched), shape_(shape_for(launched)) {
  const Shape cluster = working_cluster(launched);
  const Shape counts = divided(shape_, cluster);
  if (launched.program.has_cluster_addresses && launched.program.objects.size() > semantics::most_objects_in_cluster)
    throw FaultError({Fault::Kind::unsupported, "it has too many variables for the interpreter to run in a cluster"});
  common_.has_several_blocks = volume(shape_) > 1;
  for (int64_t number = 0; number < volume(counts); ++number) {
    Cluster& own = clusters_.emplace_back();
    for (int64_t rank = 0; rank < volume(cluster); ++rank) {
      Shape place = position_in(cluster, rank);
      for (size_t axis = 0; axis < 3; ++axis) place.at(axis) += position_in(counts, number).at(axis) * cluster.at(axis);
      own.blocks.push_back(&machines_.emplace_back(launched, common_, own, place, machines_.size()));
    }
  }
}

void BlockGroup::run(const Shape& block, bool shows_others) {
  common_.undefined_use.reset();
  if (!common_.repeats.empty()) common_.repeats = {};
  common_.waits_given_up = 0;
  for (Cluster& cluster : clusters_) cluster.barrier = {};
  for (Machine& machine : machines_) {
    Shape own = machine.place_in_group();
    for (size_t axis = 0; axis < 3; ++axis) own.at(axis) += block.at(axis) - block.at(axis) % shape_.at(axis);
    machine.start_block(own, shows_others || own == block ? launched_.observer : nullptr);
  }
  // A value may be unset only because its store has yet to run. The blocks go on, to show that as the race it is.
  try {
    take_turns();
  } catch (const FaultError& stopped) {
    if (!common_.undefined_use || stopped.fault.kind == Fault::Kind::race) throw;
  }
  if (common_.undefined_use) throw FaultError(*common_.undefined_use);
}

void BlockGroup::take_turns() {
  for (;;) {
    bool has_moved = false;
    for (Machine& machine : machines_) has_moved |= machine.take_turn();
    auto unfinished = std::ranges::find_if_not(machines_, &Machine::has_ended);
    if (unfinished == machines_.end()) return;
    for (Cluster& cluster : clusters_) has_moved |= cluster.pass_barrier();
    if (has_moved) continue;
    for (Machine& machine : machines_) has_moved |= machine.give_up_waiting();
    if (has_moved) continue;
    // One that waits for other blocks is likelier the victim than the cause.
    for (Machine& machine : machines_)
      if (!machine.has_ended() && !machine.waits_for_blocks()) machine.report_deadlock();
    unfinished->report_deadlock();
  }
}

}  // namespace ptxlab::cpu
