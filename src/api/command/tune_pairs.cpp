// Sets each point of `tune` beside the baseline.
#include <future>

#include "analysis/explain/analysis.hpp"
#include "api/command/tune.hpp"
#include "base/error.hpp"
#include "base/expression.hpp"
#include "base/parallel.hpp"
#include "workload/host/function_source.hpp"
#include "workload/host/runtime.hpp"
#include "workload/infer/written_launch.hpp"
#include "workload/recorded.hpp"

namespace ptxlab::command {
namespace {

constexpr std::array shape_options = {&LaunchOptions::grid, &LaunchOptions::block, &LaunchOptions::shared,
                                      &LaunchOptions::cluster};

// A plan would round such a grid up, and the user's own launch would not.
std::string grid_obstacle(const Plan& plan) {
  const KernelPlan& own = plan.kernels.at(1);
  for (int64_t n : own.grid_is_guess ? std::vector<int64_t>{} : plan.sizes) {
    Shape cluster = bare_launch(plan, 1, n).cluster_shape();
    for (size_t axis = 0; axis < own.grid.size(); ++axis)
      if (auto blocks = static_cast<int64_t>(evaluate(own.grid[axis], variables_at(plan, n)));
          blocks < 1 || blocks % cluster.at(axis) != 0)
        return sformat("at n = {} its grid is {}{}", short_count(n), blocks,
                       blocks < 1 ? "" : sformat(", and its cluster {}", cluster.at(axis)));
  }
  return {};
}

// Empty if it can launch, as far as that shows without a run.
std::string launch_obstacle(const Entrant& entrant, uint64_t seed) {
  const InputSpace& space = entrant.pair.source->space();
  if (!space.obstacle.empty() || entrant.program) return space.obstacle;
  const Plan* plan = entrant.pair.source->plan();
  if (std::string obstacle = plan ? grid_obstacle(*plan) : ""; !obstacle.empty()) return obstacle;
  Workload workload =
      entrant.pair.source->workload(make_inputs(space, sweep_sizes(space, 0).front(), ValueMix::timing, seed));
  const Launch& launch = *workload.sides[1].launches().at(0);
  if (std::string limit = broken_limit(launch); !limit.empty()) return limit;
  const load::Resources& resources = *entrant.point->resources;
  int64_t threads = volume(launch.block);
  if (resources.max_threads != 0 && threads > resources.max_threads)
    return sformat("its block has {} threads, and its launch bound is {}", threads, resources.max_threads);
  auto occupancy =
      explain::occupancy_of(entrant.kernel.arch(), resources, static_cast<int>(threads), launch.shared_bytes);
  return occupancy && occupancy->blocks == 0
             ? sformat("an SM has no room for {} threads of {} registers, with {} bytes of shared memory", threads,
                       resources.registers, resources.shared_bytes + launch.shared_bytes)
             : "";
}

class Pairer : public Stage {
 public:
  explicit Pairer(Search& search) : search_(search), options_(search.settings.comparison) {}

  void take(const Wave& wave) override {
    if (search_.settings.files.size() == 2 && !recorded_launch_) find_recorded_launch();
    if (search_.host_function.empty())
      mark_duplicates(wave);
    else
      build_host_code(wave);
    if (search_.tuning().baseline.empty()) choose_baseline(kept_among(wave));
    Wave others = kept_among(wave);
    std::erase(others, search_.baseline);
    if (!first_other_ && !others.empty()) first_other_ = others[0];
    search_.context.progress("working out the launches");
    auto planning = std::async(std::launch::async, [&] {
      parallel_for(others.size(), [&](size_t index) { pair_up(*others[index], search_.baseline); });
    });
    // Meanwhile the GPUs load the code.
    std::string obstacle;
    for (const Entrant* entrant : others) search_.context.devices().gpus_for({&entrant->kernel, 1}, obstacle);
    planning.get();
    for (Entrant* entrant : others) find_gpus(*entrant);
  }

  void finish() override {
    if (search_.tuning().baseline.empty()) report_no_baseline();
    if (search_.kept().empty() && first_other_)
      throw Error("no point launches. At {}: {}", first_other_->point->name, first_other_->point->reason);
  }

 private:
  // Of the launches of that name, the one that took the program longest.
  void find_recorded_launch() {
    const std::string& path = search_.settings.files[0];
    if (!search_.host_function.empty())
      throw Error("a recording holds launches of kernels, and {} is a host function", search_.host_function);
    std::pair<double, int64_t> heaviest{-1, 0};
    int64_t shapes = 0;
    for (const load::Kernel& kernel :
         select(kernels_of(load::load_recording(path), path), {search_.tuning().subject})) {
      for (const load::RecordedLaunch* launch : recorded_launches(kernel)) {
        ++shapes;
        std::pair weight{kernel.module->recording->share_of(*launch).value_or(0), launch->count * volume(launch->grid)};
        if (weight <= heaviest) continue;
        heaviest = weight;
        recorded_kernel_ = kernel;
        recorded_launch_ = launch;
      }
    }
    if (!recorded_launch_) throw Error("{} kept no launch of {}", path, search_.tuning().subject);
    recorded_kernel_.module->read_stored_ptx();
    search_.workspace.decode({recorded_kernel_});
    search_.tuning().baseline = "the recorded kernel";
    recorded_interface_ = infer::interface_of(recorded_kernel_, search_.tuning().baseline);
    recorded_interface_.kernel = device_kernel(recorded_kernel_);
    if (shapes > 1)
      search_.workspace.report().notes.push_back(
          sformat("of the {} launches in the recording, only the heaviest was used; compare the winner in the others.",
                  shapes));
  }

  void mark_duplicates(const Wave& entrants) {
    for (const Entrant* entrant : entrants) interfaces_[entrant];
    parallel_for(entrants.size(), [&](size_t index) {
      const Entrant* entrant = entrants[index];
      interfaces_.at(entrant) = infer::interface_of(entrant->kernel, entrant->point->name);
      interfaces_.at(entrant).kernel = device_kernel(entrant->kernel);
    });
    for (Entrant* entrant : entrants) {
      tune::Point& point = *entrant->point;
      point.resources = resources_of(entrant->kernel);
      infer::KernelInterface& interface = interfaces_.at(entrant);
      interface.origin = point.name;
      infer::check_options({interface}, entrant->launch);
      if (!recorded_launch_) take_written_launch(*entrant, interface);
      const diff::Identity& identity = search_.workspace.identity(entrant->kernel);
      // What an unlinked kernel calls is not part of its code. A type may change with no change to the code.
      Strings key = {identity.digest().hex(), identity.externs.empty() ? "" : point.name,
                     infer::signature_of(entrant->kernel)};
      for (auto option : shape_options) key.push_back(option_for(interface, entrant->launch.*option));
      auto [original, is_new] = originals_.try_emplace(join(key, "\n"), &point);
      if (is_new) {
        search_.workspace.add_kernel(entrant->kernel);
        continue;
      }
      point.status = tune::Status::duplicate;
      point.same_as = original->second->name;
      bool is_guessed = (entrant->launch.block.empty() || entrant->launch.grid.empty()) && !recorded_launch_;
      point.reason = sformat("the same code and {}launch as {}", is_guessed ? "guessed " : "", point.same_as);
    }
  }

  void take_written_launch(Entrant& entrant, const infer::KernelInterface& interface) const {
    std::string remark;
    entrant.launch =
        infer::with_written_launches({entrant.kernel, entrant.kernel}, {interface, interface}, entrant.launch, remark);
    if (!remark.empty()) add_once(search_.workspace.report().notes, remark + ".");
  }

  // Host code is not compared, so no two of these are duplicates.
  void build_host_code(const Wave& entrants) {
    refuse_shape_for_host_functions(entrants[0]->launch);
    card_ = card_for_host_code(search_.context, entrants[0]->kernel.arch());
    search_.context.progress("building the host code");
    parallel_for(entrants.size(), [&](size_t index) {
      const auto& module = entrants[index]->kernel.module;
      try {
        entrants[index]->program =
            std::make_shared<host::Program>(search_.context.tools(), std::vector{*module->job}, load::Modules{module},
                                            Strings(2, with_values(search_.host_function, *entrants[index]->point)));
      } catch (const toolchain::Rejected& error) {
        entrants[index]->reject(sformat("its host code does not compile: {}", error.what()));
      }
    });
  }

  [[noreturn]] void report_no_baseline() const {
    const tune::Point& first = *search_.entrants.front().point;
    throw Error("{}. At {}: {}",
                search_.settings.baseline.empty() ? "no baseline was found" : "--baseline cannot be used", first.name,
                first.reason);
  }

  // The first that launches, and has no hazard when it is held against itself.
  void choose_baseline(const Wave& entrants) {
    for (Entrant* entrant : entrants) {
      bool is_first = entrant == &search_.entrants.front();
      if (slow_tries_left_ == 0 || (!search_.settings.baseline.empty() && !is_first)) report_no_baseline();
      search_.baseline = entrant;
      pair_up(*entrant, entrant);
      find_gpus(*entrant);
      if (entrant->is_kept() && (options_.asks(Question::results) || options_.asks(Question::speed)))
        check_points(search_, {entrant});
      slow_tries_left_ -= entrant->point->results && entrant->point->results->was_too_slow ? 1 : 0;
      if (!entrant->is_kept()) continue;
      search_.tuning().baseline = entrant->point->name;
      if (!is_first)
        search_.workspace.report().notes.push_back(
            sformat("{} is the baseline, since the points before it were rejected.", entrant->point->name));
      return;
    }
  }

  std::unique_ptr<WorkloadSource> source_for(const Entrant& entrant, const Entrant* baseline) const {
    if (entrant.program) {
      std::vector<host::Function> functions;
      for (const Entrant* side : {baseline, &entrant})
        functions.push_back({side->program, functions.size(), side->point->name, card_, options_.limits,
                             search_.context.tools().stop()});
      auto planner = std::make_shared<host::FunctionPlanner>(functions);
      check_options(planner->interfaces(), entrant.launch);
      return std::make_unique<host::FunctionSource>(planner, entrant.launch);
    }
    std::vector interfaces = {baseline ? interfaces_.at(baseline) : recorded_interface_, interfaces_.at(&entrant)};
    if (!baseline)
      return std::make_unique<RecordedSource>(recorded_kernel_, *recorded_launch_, interfaces, entrant.launch);
    LaunchOptions launch = entrant.launch;
    for (auto option : shape_options) std::ranges::copy(baseline->launch.*option, std::back_inserter(launch.*option));
    return guess_source(interfaces, launch);
  }

  void pair_up(Entrant& entrant, const Entrant* baseline) const {
    search_.context.check_stop();
    Pair& pair = entrant.pair;
    pair.kernels = {baseline ? baseline->kernel : recorded_kernel_, entrant.kernel};
    pair.comparison = &entrant.comparison;
    pair.title = entrant.point->name;
    entrant.comparison.code.verdict = CodeVerdict::different;
    if (!baseline) entrant.comparison.ptx = diff::compare_ptx(pair.kernels[0], pair.kernels[1]);
    try {
      entrant.make_source = [this, &entrant, baseline] { return source_for(entrant, baseline); };
      pair.source = entrant.make_source();
      entrant.point->launch = pair.source->space().choices;
      if (std::string obstacle = launch_obstacle(entrant, options_.seed); !obstacle.empty())
        entrant.reject("does not launch: " + obstacle);
    } catch (const Error& error) {
      entrant.reject(sformat("does not launch: {}", error.what()));
    }
  }

  void find_gpus(Entrant& entrant) const {
    if (!entrant.is_kept()) return;
    Pair& pair = entrant.pair;
    pair.gpus = search_.context.devices().gpus_for(pair.kernels, pair.timing_obstacle);
    if (pair.gpus.empty() && search_.baseline && !search_.baseline->pair.gpus.empty())
      entrant.reject("does not launch: " + pair.timing_obstacle);
  }

  Search& search_;
  const ComparisonOptions& options_;
  std::map<const Entrant*, infer::KernelInterface> interfaces_;
  std::map<std::string, const tune::Point*> originals_;  // by code and launch
  const Entrant* first_other_ = nullptr;                 // than the baseline
  int slow_tries_left_ = 4;                              // each baseline that does not finish costs a whole --timeout
  DeviceInfo card_;                                      // that host code is told of
  load::Kernel recorded_kernel_;
  infer::KernelInterface recorded_interface_;
  const load::RecordedLaunch* recorded_launch_ = nullptr;
};

}  // namespace

std::unique_ptr<Stage> start_pairing(Search& search) { return std::make_unique<Pairer>(search); }

}  // namespace ptxlab::command
