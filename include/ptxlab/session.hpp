// The way into the library:
//
//   ptxlab::Session session;
//   ptxlab::Result result = session.compare({.files = {"kernels.cu"}});
//   std::cout << result.render(ptxlab::OutputFormat::terminal);
#pragma once

#include <functional>
#include <stop_token>

#include "ptxlab/result.hpp"

namespace ptxlab {

struct SessionOptions {
  std::optional<std::string> cache_folder;  // by default the user's; empty to keep nothing
  std::optional<int> gpu = 0;               // none to use only the interpreter
  bool gpu_is_required = false;
  Strings hosts;  // --on
  // The ptxlab program, of the same build, which does all work on a GPU. By default the one installed with the library.
  std::string program;
  // Temporary folders are named by this and six more characters. By default they go into TMPDIR.
  std::string temporary_prefix;
  // Told what is going on during long work, on the thread that gave the command.
  std::function<void(const std::string&)> progress;
  // Once a stop is requested, the running command and all later ones throw Cancelled.
  std::stop_token stop;
};

// Holds the tools, the cache and the devices, which it starts when first needed and keeps for later commands. A session
// serves one thread at a time, and sessions share nothing but the cache's folder. Commands throw CommandError.
class PTXLAB_PUBLIC Session {
 public:
  explicit Session(SessionOptions options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Result compare(const CompareSettings& settings);
  Result expr(const ExprSettings& settings);
  Result run(const RunSettings& settings);
  Result record(const RecordSettings& settings);
  Result explain(const ExplainSettings& settings);
  Result show(const ShowSettings& settings);
  Result diff(const DiffSettings& settings);
  Result probe(const ProbeSettings& settings);
  Result doctor();
  Result tune(const TuneSettings& settings);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptxlab
