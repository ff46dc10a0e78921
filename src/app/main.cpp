#include <unistd.h>

#include "app/invocation.hpp"
#include "app/output.hpp"
#include "app/signals.hpp"
#include "app/worker.hpp"
#include "base/bytes.hpp"
#include "base/files.hpp"

namespace ptxlab::cli {
namespace {

constexpr int answered = 0;
constexpr int found_something = 1;
constexpr int could_not_answer = 2;
constexpr const char* own_program = "/proc/self/exe";

Result answer(const Invocation& invocation) {
  SessionOptions options = invocation.session;
  options.program = real_path(own_program);
  options.temporary_prefix = new_temporary_prefix();
  options.stop = clean_up_on_signals(options.temporary_prefix);
  check_outputs(invocation);
  ProgressLine progress;
  options.progress = [&](const std::string& activity) { progress.show(activity); };
  Session session(options);
  return invocation.work(session);
}

int exit_status(const Invocation& invocation, const Result& result) {
  // A saved result is only shown, whatever its own command made of it.
  bool is_fresh = invocation.command != "report";
  if (is_fresh && !result.is_complete()) return could_not_answer;
  bool has_finding = result.has_any(invocation.fail_on) || (is_fresh && result.exceeds_a_budget()) ||
                     (invocation.fails_on_change && result.has_changed_kernels());
  return has_finding ? found_something : answered;
}

int act_as_worker(const WorkerOptions& options) {
  if (!options.expected_digest.empty())
    return digest_of(read_file(own_program)).hex() == options.expected_digest ? answered : could_not_answer;
  if (options.lists_libraries)
    for (const auto& path : own_libraries()) print(path + "\n");
  else if (options.is_relay)
    relay(real_path(own_program));
  else
    serve(options.device);
  // Unloading the driver after a fault can hang.
  ::_exit(answered);
}

int run(const Strings& arguments) {
  survive_failed_writes();
  if (!arguments.empty() && arguments[0] == "__complete") {
    for (const auto& word : completions(outline_of_commands(), {arguments.begin() + 1, arguments.end()}))
      print(word + "\n");
    return answered;
  }
  Invocation invocation = parse_arguments(arguments);
  if (invocation.command == "worker") return act_as_worker(invocation.worker);
  if (invocation.command == "completion") print(completion_script(invocation.files.at(0)));
  if (!invocation.work) return answered;
  Result result = answer(invocation);
  write_outputs(invocation, result);
  unless_interrupted();
  return exit_status(invocation, result);
}

int fail(std::string_view message) {
  unless_interrupted();
  clean_up();
  std::string text = "ptxlab: ";
  for (std::string_view line : lines_of(message)) text += printable(line) + "\n";
  write_all(STDERR_FILENO, text);
  return could_not_answer;
}

}  // namespace
}  // namespace ptxlab::cli

int main(int count, char** arguments) {
  try {
    return ptxlab::cli::run({arguments + 1, arguments + count});
  } catch (const std::bad_alloc&) {
    return ptxlab::cli::fail("out of memory");
  } catch (const std::exception& error) {
    return ptxlab::cli::fail(error.what());
  }
}
