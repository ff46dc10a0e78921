#include "workload/host/function_source.hpp"

#include "base/error.hpp"

namespace ptxlab::host {

FunctionSource::FunctionSource(std::shared_ptr<FunctionPlanner> planner, LaunchOptions options, int calls)
    : planner_(std::move(planner)), options_(std::move(options)), plan_(planner_->plan(options_)) {
  plan_.launches = calls;
}

Workload FunctionSource::workload(const Inputs& inputs) const {
  Workload workload{buffers_for(plan_, inputs)};
  for (size_t side = 0; const Function& function : planner_->functions())
    add_call(workload, function, plan_, side++, inputs, Reading::real);
  return workload;
}

std::vector<KernelRef> FunctionSource::kernels() const {
  std::vector<KernelRef> all;
  for (const Program* last = nullptr; const Function& function : planner_->functions())
    for (size_t kernel = std::exchange(last, function.program.get()) == function.program.get() ? SIZE_MAX : 0;
         kernel < function.program->kernels().size(); ++kernel)
      all.push_back(function.program->device_kernel(kernel));
  return all;
}

std::vector<Variation> FunctionSource::variations() const {
  int64_t n = !plan_.sizes.empty() ? plan_.sizes[0] : plan_.degree == 1 ? 4096 : plan_.degree == 2 ? 128 : 32;
  std::vector<Variation> found;
  auto add = [&](const std::string& argument, int calls) {
    LaunchOptions options = options_;
    options.sizes = {n};
    if (!argument.empty()) options.arguments.push_back(argument);
    found.push_back({.description = calls > 1 ? "in a second call" : sformat("with --size {} --arg '{}'", n, argument),
                     .make = [planner = planner_, options, calls]() -> std::unique_ptr<WorkloadSource> {
                       try {
                         return std::make_unique<FunctionSource>(planner, options, calls);
                       } catch (const Error&) {
                         // A value of ours that does not suit its type.
                         return nullptr;
                       }
                     }});
  };
  add("", 2);
  bool has_sides = std::ranges::count(plan_.arguments, true, &Argument::is_size) > 1 &&
                   std::ranges::none_of(plan_.arguments, [](const Argument& each) {
                     return each.count_is_given && each.name != result_name;
                   });
  for (const Argument& argument : plan_.arguments) {
    if (argument.kind != Argument::Kind::scalar || argument.is_given || argument.is_free) continue;
    const Field& field = argument.element.fields[0];
    Strings values;
    if (argument.is_size && has_sides && argument.name != "n") values = {"2*n"};
    for (int64_t choice : field.choices) values.push_back(std::to_string(choice));
    if (field.type == Scalar::boolean) values = {"0"};
    if (values.empty() && !argument.is_size && parse_integer(argument.value))
      values = argument.value == "256" ? Strings{"128"}
               : argument.value == "1" ? Strings{"0", "2", "3"}
                                       : Strings{"1", "2", "4", "33"};
    for (const std::string& value : values)
      if (value != argument.value) add(argument.name + "=" + value, 1);
  }
  return found;
}

}  // namespace ptxlab::host
