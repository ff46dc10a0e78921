#include <unistd.h>

#include "api/command/commands.hpp"
#include "api/report/report.hpp"
#include "app/output.hpp"
#include "app/worker.hpp"
#include "base/cleanup.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"

namespace ptxlab::cli {
namespace {

constexpr int answered = 0;
constexpr int found_something = 1;
constexpr int could_not_answer = 2;

report::Report make_report(const Invocation& invocation) {
  ProgressLine progress;
  command::Settings settings = invocation.settings;
  settings.progress = [&](const std::string& activity) { progress.show(activity); };
  if (invocation.command == "compare") return command::compare(settings);
  if (invocation.command == "explain") return command::explain_kernels(settings);
  if (invocation.command == "show") return command::show(settings);
  if (invocation.command == "diff") return command::diff_builds(settings);
  if (invocation.command == "expr") return command::compare_expressions(settings);
  if (invocation.command == "probe") return command::probe(settings);
  if (invocation.command == "run") return command::run_kernel(settings);
  if (invocation.command == "doctor") return command::doctor(settings);
  return report::from_json(read_text(settings.files.at(0), most_text_bytes), settings.files[0]);
}

int work(const Invocation& invocation) {
  if (!invocation.expected_digest.empty())
    return digest_of(read_file("/proc/self/exe")).hex() == invocation.expected_digest ? answered : could_not_answer;
  if (invocation.is_relay)
    relay();
  else
    serve(invocation.worker_device);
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
  if (invocation.command == "worker") return work(invocation);
  if (invocation.command == "completion") print(completion_script(invocation.settings.files.at(0)));
  if (one_of(invocation.command, {"", "completion"})) return answered;
  clean_up_on_signals();
  check_outputs(invocation);
  report::Report report = make_report(invocation);
  write_outputs(invocation, report);
  bool is_saved = invocation.command == "report";
  if (!is_saved && (!report.unreadable.empty() || !report.unfinished.empty())) return could_not_answer;
  if (!is_saved && report.run && report.run->outcome != report::RunOutcome::finished &&
      (!report.run->hazard || !invocation.settings.saves.empty()))
    return could_not_answer;
  bool has_changes =
      invocation.command == "diff" && std::ranges::any_of(report.comparisons, &report::Comparison::is_change);
  return has_changes || (!is_saved && !report.breaches.empty()) || command::has_finding(report, invocation.fail_on)
             ? found_something
             : answered;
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
