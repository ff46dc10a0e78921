// ptxlab._core, on which python/ptxlab is built. _core.pyi has its types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <future>

#include "analysis/floats/verdicts.hpp"
#include "api/result.hpp"
#include "app/invocation.hpp"
#include "app/python/callables.hpp"
#include "app/python/watcher.hpp"
#include "base/error.hpp"
#include "base/npy.hpp"
#include "base/version.hpp"
#include "calls/arrays.hpp"
#include "calls/compare.hpp"
#include "workload/capture/capture.hpp"

namespace ptxlab::python {
namespace {

namespace nb = nanobind;

template <NamedEnum E>
E enum_named(const std::string& name) {
  auto value = enum_from<E>(name);
  if (!value) throw Error("'{}' is not one of: {}", name, enum_names(E{}));
  return *value;
}

Result result_of(report::Report report) {
  return Result(std::make_shared<Result::Data>(Result::Data{std::move(report)}));
}

// The command runs on a thread of its own, so that this one can look for Ctrl-C.
Result run_command(const Strings& arguments, const std::string& program) {
  cli::Invocation invocation = cli::parse_arguments(arguments);
  if (!invocation.work) throw Error("ptxlab {} has no answer to give", arguments.at(0));
  std::stop_source stop;
  invocation.session.program = program;
  invocation.session.stop = stop.get_token();
  auto answer = std::async(std::launch::async, [&] {
    Session session(invocation.session);
    return invocation.work(session);
  });
  for (;;) {
    {
      nb::gil_scoped_release others_may_run;
      if (answer.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) break;
    }
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    throw nb::python_error();
  }
  return answer.get();
}

ComparisonOptions options_from(const Strings& words) {
  Strings arguments = {"compare", "callables", "--config=none"};
  arguments.insert(arguments.end(), words.begin(), words.end());
  return cli::parse_arguments(arguments).comparison;
}

report::Report report_on(const Strings& names, const ComparisonOptions& options, calls::Findings found) {
  report::Report report{.command = "compare",
                        .version = version(),
                        .device = found.gpu,
                        .seed = options.seed,
                        .questions = options.questions,
                        .notes = found.notes};
  report.comparisons.push_back({.baseline = names.at(0),
                                .candidate = names.at(1),
                                .arch = found.gpu ? binary::Arch{found.gpu->capability}.name() : "",
                                .code = std::move(found.code),
                                .results = std::move(found.results),
                                .speed = std::move(found.speed),
                                .launch = std::move(found.arguments)});
  return report;
}

Result compare_callables(const nb::object& sides, const std::vector<int64_t>& sizes, const Strings& words,
                         const std::string& program) {
  ComparisonOptions options = options_from(words);
  PythonCallables callables(sides);
  CuptiWatcher watcher(capture::find_cupti(toolchain::Toolchain(Cache(), program)));
  return result_of(
      report_on({callables.names[0], callables.names[1]}, options, calls::compare(callables, watcher, sizes, options)));
}

Result ended_comparison(const Strings& names, const Strings& words, const std::string& reason, bool is_of_candidate) {
  calls::Findings found{.results = {is_of_candidate ? ResultsVerdict::unsafe : ResultsVerdict::unknown, reason},
                        .speed = {.reason = "the comparison did not get that far"}};
  floats::follow_bits(found.results);
  found.code.changes = {"their kernels are not known"};
  return result_of(report_on(names, options_from(words), std::move(found)));
}

// Returns its type and its number of elements.
std::tuple<std::string, int64_t> save_array(nb::handle description, const std::string& path) {
  calls::Array array = array_from(description);
  // A kernel takes FP8 as bytes.
  array.fp8 = calls::Fp8::none;
  calls::CallerMemory memory;
  memory.wait();
  calls::Values values = memory.read(array);
  write_file(path, npy_of(Layout::of(values.type), values.view()));
  return {name_of(values.type), values.count()};
}

void load_array(nb::handle description, const std::string& path) {
  calls::Array array = array_from(description);
  array.fp8 = calls::Fp8::none;
  calls::Values values = calls::Values::like(array);
  std::string content = read_npy(Bytes::map_file(path)).content;
  if (!array.is_writable || content.size() != values.view().size())
    throw Error("{} cannot take the kernel's results", array.name);
  std::ranges::copy(content, values.bytes.get());
  calls::CallerMemory memory;
  memory.write(array, values);
  memory.wait();
}

}  // namespace
}  // namespace ptxlab::python

// NOLINTNEXTLINE: the macro is nanobind's.
NB_MODULE(_core, module) {
  using namespace ptxlab;
  using namespace ptxlab::python;
  nanobind::exception<CommandError>(module, "Error");  // NOLINT(bugprone-unused-raii, bugprone-throw-keyword-missing)
  module.attr("version") = version();
  nanobind::class_<Result>(module, "Result")
      .def_static("from_json", [](const std::string& text) { return result_of(report::from_json(text, "a report")); })
      .def("render",
           [](const Result& result, int format, bool is_full) {
             std::string text = result.render(static_cast<OutputFormat>(format), {.is_full = is_full});
             return nanobind::bytes(text.data(), text.size());
           })
      .def("is_complete", &Result::is_complete)
      .def("has_any", [](const Result& result, const Strings& names) {
        std::vector<FailOn> findings(names.size());
        std::ranges::transform(names, findings.begin(), enum_named<FailOn>);
        return result.has_any(findings);
      });
  module.def("run_command", run_command);
  module.def("compare_callables", compare_callables);
  module.def("ended_comparison", ended_comparison);
  module.def("save_array", save_array);
  module.def("load_array", load_array);
}
