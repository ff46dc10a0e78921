// A host function's calls are not carried out, but gathered, so that any device can run them later. Only when it reads
// the device's memory is the side so far run, on the interpreter. Each call has a process of its own, so that no static
// variable of one reaches the next.
#include "workload/host/function.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/interpreter.hpp"
#include "workload/host/runtime.hpp"

namespace ptxlab::host {
namespace {

// As a float or an index, unlike anything that a kernel would leave.
constexpr char scratch_poison = '\xa9';

class CallTrace : public Target {
 public:
  CallTrace(Workload& workload, const Function& function, Reading reading)
      : workload_(workload),
        side_(workload.sides.emplace_back(Side{function.label})),
        function_(function),
        reading_(reading),
        runtime_(*function.program, *this, {function.card, false, {}, function.limits.seconds, function.stop}) {}

  Runtime::Pause next_pause() {
    if (auto pause = runtime_.serve()) return *pause;
    int status = runtime_.wait();
    std::string output = runtime_.output();
    auto lines = lines_of(trim(output));
    std::string last_words =
        lines.empty() ? ""
                      : sformat(", after it printed \"{}\"",
                                cut_to(replace_all(std::string(lines.back()), function_.program->path(), ""), 200));
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    fail_host(
        signal == SIGABRT || signal == 0 ? Fault::Kind::assertion : Fault::Kind::other,
        sformat("its host code {}{}{}", ending_text(status), last_words,
                signal == SIGSEGV || signal == SIGBUS ? "; every pointer that it is given is to device memory" : ""));
  }

  void call(const Plan& plan, size_t side, const Inputs& inputs) {
    try {
      for (const Binding& binding : plan.kernels[side].bindings)
        if (!binding.variable.empty())
          side_.variables.push_back({binding.argument, function_.program->modules().at(0)->code(), binding.variable});
      Launch packed = make_launch(plan, side, inputs);
      std::vector<uint64_t> starts(plan.arguments.size());
      for (const Pointer& pointer : packed.pointers) starts[pointer.target.buffer] = address_for(pointer.target.buffer);
      set_pointers(packed.parameters, packed.pointers, starts);
      next_pause();
      for (int round = 0; round < plan.launches; ++round) {
        if (round > 0) start_again(plan);
        runtime_.call_function(function_.which, packed.parameters);
        keep_result(plan, next_pause().returned);
      }
      side_.host.fault = runtime_.unseen_failure();
    } catch (const FaultError& error) {
      // What the function made of zeros says nothing about it.
      if (reading_ == Reading::real || side_.host.waits_for_results == 0) side_.host.fault = error.fault;
      if (side_.host.fault) side_.host.fault->is_of_host = true;
    }
    side_.host.bytes_over_bus = runtime_.bytes_over_bus();
  }

  std::string allocate(size_t number, const Allocation& allocation) override {
    auto bound = std::ranges::find(side_.variables, allocation.symbol, &VariableBinding::symbol);
    if (next_argument_) {
      buffers_[number] = *std::exchange(next_argument_, {});
    } else if (!allocation.module) {
      buffers_[number] = add_scratch(
          {.name = allocation.name, .size = allocation.size, .pattern = {scratch_poison}, .is_poisoned = true});
    } else if (bound != side_.variables.end()) {
      buffers_[number] = bound->buffer;
    } else {
      buffers_[number] = add_scratch({.name = allocation.name, .size = allocation.size, .is_variable = true});
      side_.variables.push_back({buffers_[number], allocation.module, allocation.symbol});
    }
    return {};
  }

  // Later launches that are given its address get a buffer of no size.
  void release(size_t number) override { buffers_.erase(number); }

  std::string perform(Operation operation, Submission submission) override {
    if (auto* launch = std::get_if<Launch>(&operation)) {
      runtime_.variables_used_by(launch->kernel);
      const load::Kernel& kernel = function_.program->kernels()[function_.program->number_of(launch->kernel)];
      for (auto [offset, size] : kernel.function->parameters)
        for (const Pointer& pointer : pointers_in(launch->parameters.substr(offset, size), offset))
          launch->pointers.push_back({offset + pointer.position, pointer.target});
    } else if (auto* copy = std::get_if<Copy>(&operation)) {
      *copy = {in_workload(copy->to, copy->bytes), in_workload(copy->from, copy->bytes), copy->bytes};
    } else {
      auto& fill = std::get<Fill>(operation);
      fill.to = in_workload(fill.to, fill.bytes);
    }
    add(std::move(operation), std::move(submission));
    return {};
  }

  void upload(const Address& to, std::string bytes, Submission submission) override {
    uint64_t size = bytes.size();
    side_.host.sends_data |= bytes.find_first_not_of('\0') != std::string::npos;
    std::vector<Pointer> pointers = pointers_in(bytes, to.offset);
    size_t source = add_scratch(
        {.name = "the host's data", .size = size, .pattern = std::move(bytes), .pointers = std::move(pointers)});
    add(Copy{in_workload(to, size), {source}, size}, std::move(submission));
  }

  std::string download(const Address& from, uint64_t bytes, Submission submission) override {
    size_t copy = add_scratch({.name = "the host's copy", .size = bytes, .pattern = {'\0'}});
    add(Copy{{copy}, in_workload(from, bytes), bytes}, std::move(submission));
    last_read_ = {.buffer = copy, .operations = side_.operations.size(), .before = side_.host};
    last_read_.before.submissions.clear();
    ++side_.host.waits_for_results;
    if (side_.host.reads_results_at.empty() && !side_.launches().empty())
      side_.host.reads_results_at = runtime_.place();
    return last_read_.content = reading_ == Reading::zeros ? std::string(bytes, '\0') : work_out(copy, bytes);
  }

 private:
  struct Read {
    size_t buffer = 0;
    size_t operations = 0;  // up to and with its copy
    HostActivity before;
    std::string content;
  };

  size_t add_scratch(Buffer buffer) {
    std::string name = buffer.name;
    int& repeats = repeats_of_name_[name];
    while (std::ranges::count(workload_.buffers, buffer.name, &Buffer::name) > 0)
      buffer.name = ++repeats == 1 ? sformat("{}'s {}", side_.name, name)
                                   : sformat("{}'s {} (number {})", side_.name, name, repeats);
    buffer.role = Buffer::Role::scratch;
    buffer.element = untyped_layout();
    workload_.buffers.push_back(std::move(buffer));
    return workload_.buffers.size() - 1;
  }

  uint64_t address_for(size_t argument) {
    const Buffer& buffer = workload_.buffers[argument];
    next_argument_ = argument;
    return runtime_
        .allocation(
            runtime_.allocate({.name = buffer.name, .size = buffer.size, .size_is_guess = buffer.size_is_guess}))
        .address;
  }

  Address in_workload(const Address& address, uint64_t bytes) {
    Buffer& buffer = workload_.buffers[buffers_.at(address.buffer)];
    buffer.size = std::max(buffer.size, round_up(address.offset + bytes, buffer.element.size));
    return {buffers_.at(address.buffer), address.offset};
  }

  std::vector<Pointer> pointers_in(std::string_view bytes, uint64_t first) {
    auto pointers = find_pointers(bytes, [&](uint64_t value) { return runtime_.locate(value); }, first);
    for (auto& [position, target] : pointers) {
      const Allocation& allocation = runtime_.allocation(target.buffer);
      if (allocation.module)
        fail_host(Fault::Kind::unsupported, sformat("it hands the address of the variable {} to a kernel{}",
                                                    allocation.name, runtime_.at_place()));
      if (!buffers_.contains(target.buffer))
        buffers_[target.buffer] = add_scratch({.name = allocation.name, .is_freed = true});
      target.buffer = buffers_[target.buffer];
    }
    return pointers;
  }

  void add(Operation operation, Submission submission) {
    size_t most_operations = reading_ == Reading::real ? 20'000 : 2'000;
    if (side_.operations.size() == most_operations)
      fail_host(Fault::Kind::timed_out, sformat("it makes more than {} launches and copies", most_operations));
    side_.operations.push_back(std::move(operation));
    side_.host.submissions.push_back(std::move(submission));
  }

  // What ptxlab itself does around a call waits for all else.
  void add_own(Operation operation, const char* what) {
    runtime_.order().finish_all();
    add(std::move(operation), {what, runtime_.order().submit(runtime::default_stream)});
    runtime_.order().finish_all();
  }

  void start_again(const Plan& plan) {
    for (size_t index = 0; index < plan.arguments.size(); ++index)
      if (const Buffer& output = workload_.buffers[index]; output.is_poisoned && !output.is_variable)
        add_own(Fill{{index}, output.size, static_cast<uint8_t>(output.pattern[0])}, "the next call");
    runtime_.order().finish_all();
  }

  std::string work_out(size_t buffer, uint64_t bytes) {
    constexpr uint64_t most_checked_bytes = 8 << 20;
    if (watch_.seconds() > 3 * function_.limits.seconds)
      fail_host(Fault::Kind::timed_out, "what it reads back takes the interpreter too long to work out");
    uint64_t all_bytes = 0;
    for (size_t reached : buffers_reached(workload_, side_)) all_bytes += workload_.buffers[reached].size;
    // Sizes that were guessed too small are made good later.
    auto outcome = cpu::Interpreter(function_.limits, function_.stop)
                       .run(workload_, workload_.sides.size() - 1,
                            {.window = Window{buffer, 0, bytes},
                             .checks = all_bytes <= most_checked_bytes,
                             .measures_reach = true});
    if (outcome.fault) throw FaultError(*outcome.fault);
    const BufferResult& read = outcome.value.buffers[buffer];
    if (side_.host.inexact_cause.empty() && (!read.inexactness.empty() || outcome.value.inexact.affects_all))
      side_.host.inexact_cause = outcome.value.inexact.exists() ? outcome.value.inexact.text() : "the bits of a NaN";
    return read.content;
  }

  // A value that is only read back and returned stays the device's, so that its shadow and its errors are followed.
  void keep_result(const Plan& plan, const std::string& returned) {
    auto result = std::ranges::find(plan.arguments, result_name, &Argument::name);
    if (result == plan.arguments.end()) return;
    bool is_last_read = last_read_.operations == side_.operations.size() && last_read_.content == returned;
    if (is_last_read) {
      side_.host.reads_results_at = last_read_.before.reads_results_at;
      side_.host.inexact_cause = last_read_.before.inexact_cause;
    }
    size_t source = is_last_read
                        ? last_read_.buffer
                        : add_scratch({.name = "the host's data", .size = returned.size(), .pattern = returned});
    add_own(Copy{{static_cast<size_t>(result - plan.arguments.begin())}, {source}, returned.size()}, "the return");
  }

  Workload& workload_;
  Side& side_;
  const Function& function_;
  Reading reading_;
  Stopwatch watch_;
  std::map<size_t, size_t> buffers_;  // by allocation
  std::map<std::string, int> repeats_of_name_;
  std::optional<size_t> next_argument_;
  Read last_read_;
  Runtime runtime_;
};

}  // namespace

void read_signature(Function& function) {
  std::optional<load::DebugFunction> found;
  try {
    Workload unused;
    found = function.program->function_at(
        CallTrace(unused, function, Reading::zeros).next_pause().addresses.at(function.which));
  } catch (const FaultError& error) {
    throw Error("before {} could be called, {}", function.label, error.what());
  }
  if (!found) throw Error("{} has no debug information, so its parameters are not known", function.label);
  function.result = found->result;
  for (uint32_t offset = 0; load::DebugVariable& parameter : found->parameters) {
    bool is_unique = std::ranges::count(found->parameters, parameter.name, &load::DebugVariable::name) == 1;
    function.parameters.push_back(
        {parameter.name.empty() || !is_unique ? sformat("arg{}", function.parameters.size()) : parameter.name, offset,
         parameter.type, true});
    offset += round_up(std::max<uint64_t>(parameter.type.size, 1), runtime::argument_alignment);
  }
}

void add_call(Workload& workload, const Function& function, const Plan& plan, size_t side, const Inputs& inputs,
              Reading reading) {
  CallTrace(workload, function, reading).call(plan, side, inputs);
}

}  // namespace ptxlab::host
