#include "ptxlab/session.hpp"

#include <dlfcn.h>

#include "api/command/commands.hpp"
#include "api/result.hpp"

namespace ptxlab {
namespace {

// The library lies in PREFIX/lib, and the program in PREFIX/bin.
std::string installed_program() {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&installed_program), &library) != 0)
    if (std::string beside = folder_of(real_path(library.dli_fname)) + "/../bin/ptxlab"; is_file(beside))
      return real_path(beside);
  return find_on_path("ptxlab");
}

SessionOptions with_defaults(SessionOptions options) {
  if (!options.cache_folder) options.cache_folder = Cache::default_folder();
  if (options.program.empty()) options.program = installed_program();
  if (options.temporary_prefix.empty()) options.temporary_prefix = new_temporary_prefix();
  return options;
}

}  // namespace

struct Session::State {
  command::Context context;

  Result::Data call(const std::function<report::Report(command::Context&)>& command) {
    try {
      context.check_stop();
      context.drop_lost_devices();
      Result::Data data{command(context)};
      if (std::string failure = context.tools().cache().failure(); !failure.empty())
        data.report.notes.push_back(
            sformat("nothing could be cached, so the next run is no quicker: {}. PTXLAB_CACHE_DIR names another folder",
                    failure));
      // A tool that died of the same Ctrl-C must not pass for a result.
      context.check_stop();
      return data;
    } catch (...) {
      // A device may be in the middle of a request.
      context.drop_devices();
      context.check_stop();
      throw;
    }
  }

  template <class Settings>
  Result call(report::Report (*command)(command::Context&, const Settings&), const Settings& settings) {
    return Result(std::make_shared<Result::Data>(call([&](command::Context& own) { return command(own, settings); })));
  }
};

Session::Session(SessionOptions options) : state_(new State{command::Context(with_defaults(std::move(options)))}) {}
Session::~Session() = default;

Result Session::compare(const CompareSettings& settings) { return state_->call(command::compare, settings); }
Result Session::expr(const ExprSettings& settings) { return state_->call(command::compare_expressions, settings); }
Result Session::tune(const TuneSettings& settings) { return state_->call(command::tune_kernel, settings); }
Result Session::record(const RecordSettings& settings) { return state_->call(command::record, settings); }
Result Session::explain(const ExplainSettings& settings) { return state_->call(command::explain_kernels, settings); }
Result Session::show(const ShowSettings& settings) { return state_->call(command::show, settings); }
Result Session::diff(const DiffSettings& settings) { return state_->call(command::diff_builds, settings); }
Result Session::probe(const ProbeSettings& settings) { return state_->call(command::probe, settings); }
Result Session::doctor() { return Result(std::make_shared<Result::Data>(state_->call(command::doctor))); }

Result Session::run(const RunSettings& settings) {
  auto data = std::make_shared<Result::Data>(
      state_->call([&](command::Context& context) { return command::run_kernel(context, settings); }));
  data->missed_a_save = !settings.saves.empty() && data->report.run->outcome != report::RunOutcome::finished;
  return Result(data);
}

}  // namespace ptxlab
