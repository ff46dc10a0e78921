// What is compiled is cached under all that the compiler reads: the preprocessor's output, the commands that nvcc runs,
// and the programs and files that those name. So no list is kept of the ways in which flags, the environment or a new
// header can change a build.
//
// To look a job up is therefore to preprocess it, which takes a sixth of a small compilation. That is spared while the
// environment and the footprint of the last run are just as they were.
#include "code/toolchain/compile.hpp"

#include <chrono>
#include <functional>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/location.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "code/binary/elf.hpp"
#include "code/ptx/module.hpp"
#include "code/toolchain/flags.hpp"
#include "code/toolchain/footprint.hpp"
#include "code/toolchain/source_tokens.hpp"
#include "code/toolchain/sources.hpp"
#include "code/toolchain/steps.hpp"

namespace ptxlab::toolchain {
namespace {

// Throws for a tool that failed. `stand_in` is the path by which it knew the job's file.
[[noreturn]] void fail(const CompileJob& job, std::string_view tool, const ProcessResult& result,
                       const std::string& stand_in, const std::vector<Source>& sources = {});

Strings lines_worth_showing(const std::string& text) {
  constexpr size_t most_lines = 40;
  Strings lines;
  for (std::string_view line : lines_of(text))
    if (!trim(line).empty() && !line.starts_with("ptxas info") && !contains(line, "bytes stack frame") &&
        lines.size() < most_lines)
      lines.emplace_back(line);
  return lines;
}

// A step that dies of a signal shows as a shell's status, or in nvcc's or gcc's words.
bool was_killed(const ProcessResult& result) {
  return (result.status > 128 && result.status < 128 + 32) || contains(result.errors, "died due to signal") ||
         contains(result.errors, "signal terminated program");
}

void fail(const CompileJob& job, std::string_view tool, const ProcessResult& result, const std::string& stand_in,
          const std::vector<Source>& sources) {
  std::string text = without_stand_ins(replace_all(result.errors + result.output, stand_in, job.path));
  Strings lines = lines_worth_showing(text);
  if (lines.empty()) lines.push_back(sformat("it ended with status {} and said nothing", result.status));
  std::string where =
      sformat("on {} for {}:{}{}", job.path, job.arch.name(), lines.size() == 1 ? " " : "\n", join(lines, "\n"));
  if (was_killed(result)) throw Error("a step of {} was killed by a signal {}", tool, where);
  // gcc's preprocessor sometimes gives another cause for a write that found no room.
  if (contains(text, "No space left on device") || contains(text, "fatal error: when writing output to"))
    throw Error("no space left on the disk for temporary files; free some, or set TMPDIR. {} failed {}", tool, where);

  // A lookalike is harmless under a false condition, so it is the error only on a line that the compiler objects to.
  std::string suspect;
  for (const auto& source : sources) {
    std::string name = file_name(source.name);
    for (const auto& lookalike : source.tidied.lookalikes) {
      std::string message = lookalike.message(source.name);
      int line = lookalike.line;
      if (contains(text, sformat("{}({})", name, line)) || contains(text, sformat("{}:{}:", name, line)))
        throw Rejected("{}", message);
      if (suspect.empty()) suspect = "\nThe cause may be " + message;
    }
  }
  throw Rejected("{} failed {}{}", tool, where, suspect);
}

Hasher job_key(const std::string& purpose, const CompileJob& job, const std::string& program) {
  Hasher key;
  key.add(version()).add(purpose).add(program_identity(program)).add(job.arch.name());
  for (const auto& flag : job.flags) key.add(flag);
  return key;
}

struct Compiled {
  Strings files_read;
  Strings notes;
  Strings products;
};

// Is given the scratch folder, the path that nvcc's kept files start with, and nvcc's messages.
using Collect = std::function<Strings(const TemporaryFolder&, const std::string&, const std::string&)>;

class NvccRun {
 public:
  NvccRun(const Toolchain& tools, const CompileJob& job, Strings mode, const char* language = "cu")
      : tools_(tools),
        job_(job),
        command_(std::move(mode)),
        sources_(read_sources(job)),
        scratch_(tools.temporary_prefix()),
        staging_(job, sources_, scratch_),
        environment_(inherited_flags(job.folder).without_targets) {
    std::string nvcc = tools.require("nvcc");
    require_inert(nvcc);
    Hasher key = job_key(join(command_, " "), job, nvcc).add(job.path).add(absolute_path(".", job.folder));
    for (const auto& source : sources_) key.add(source.name).add(source.tidied.text);
    job_key_ = key.digest();
    environment_.push_back("TMPDIR=" + scratch_.path());
    command_.insert(command_.begin(), nvcc);
    command_.insert(command_.end(), {"-x", language, "-keep", "-keep-dir", scratch_.path(), "-o", scratch_ / "output"});
    if (!has(job.flags, "-gencode")) command_.push_back("-arch=" + job.arch.name());
    std::ranges::copy(staging_.flags(), std::back_inserter(command_));
    command_.push_back(staging_.input());
  }

  std::optional<Compiled> recall() const {
    auto last = tools_.cache().find(surroundings_key());
    if (!last || last->size() != 6) return std::nullopt;
    auto list = [&](size_t index) { return split(last->at(index), '\0'); };
    if (Footprint{list(0), list(1), list(2)}.state().digest.hex() != last->at(3)) return std::nullopt;
    auto products = tools_.cache().find(digest_of(last->at(4)));
    return products ? std::optional(checked(list(5), *products)) : std::nullopt;
  }

  std::optional<Compiled> look_up() const {
    // A job that is new is spared the extra preprocessing.
    if (!tools_.cache().find(job_key_)) return std::nullopt;
    Steps steps(run_nvcc("--dryrun").errors);
    if (steps.preprocessing().empty() || preprocess(steps).status != 0) return std::nullopt;
    Reading reading = reading_of(steps);
    auto products = tools_.cache().find(digest_of(reading.key));
    if (!products) return std::nullopt;
    leave_footprint(steps, reading);
    return checked(reading.headers, *products);
  }

  Compiled compile(const Collect& collect) const {
    ProcessResult result = run_nvcc("--verbose");
    Steps steps(result.errors);
    result.errors = steps.other_messages;
    if (result.status != 0) fail(job_, "nvcc", result, staging_.input(), sources_);
    if (!is_file(scratch_ / "output") || steps.preprocessing().empty())
      throw Rejected("nvcc wrote no code for {} with the flags {}", job_.path, join(job_.flags, " "));
    std::string stem = file_name(staging_.input());
    Reading reading = reading_of(steps);
    Compiled compiled = checked(
        reading.headers, collect(scratch_, scratch_ / stem.substr(0, stem.rfind('.')), result.errors + result.output));
    tools_.cache().store(digest_of(reading.key), compiled.products);
    tools_.cache().store(job_key_, {});
    leave_footprint(steps, reading);
    return compiled;
  }

  // For a command that preprocesses twice, which no key covers.
  std::string compile_uncached() const {
    ProcessResult result = run_nvcc("-w");
    if (result.status != 0) fail(job_, "nvcc", result, staging_.input(), sources_);
    return read_file(scratch_ / "output");
  }

 private:
  struct Reading {
    Strings headers;
    std::string key;
  };

  ProcessResult run_nvcc(const char* how) const {
    Strings command = command_;
    command.insert(command.begin() + 1, how);
    ProcessResult result = tools_.run(command, job_.folder, environment_);
    scratch_.require_room();
    return result;
  }

  ProcessResult preprocess(const Steps& steps, const std::string& more_flags = {}) const {
    Strings environment = environment_;
    // Of two values for one variable, a shell takes the last, as nvcc does.
    std::ranges::copy(steps.environment, std::back_inserter(environment));
    if (!more_flags.empty()) environment.emplace_back("LC_ALL=C");
    return tools_.run({"/bin/sh", "-c", steps.preprocessing() + more_flags}, job_.folder, environment);
  }

  Reading reading_of(const Steps& steps) const {
    std::string text = read_file(absolute_path(word_after(split_words(steps.preprocessing()), "-o"), job_.folder));
    Hasher key = Hasher().add(job_key_);
    for (const std::string& part : {join(steps.environment, "\n"), join(steps.commands, "\n"), text})
      key.add(replace_all(part, file_name(scratch_.path()), "scratch"));
    for (const std::string& command : steps.commands)
      key.add(digest_of_files(steps.inputs_of(command, job_.folder, scratch_.path())));
    return {headers_in(text, job_.folder), key.digest().hex()};
  }

  Digest surroundings_key() const { return Hasher().add(job_key_).add(join(whole_environment(), {"\0", 1})).digest(); }

  void leave_footprint(const Steps& steps, const Reading& reading) const {
    // Among the copies, the way by which a header was reached is lost.
    if (staging_.has_copies() || tools_.cache().folder().empty()) return;
    Strings files = reading.headers;
    files.push_back(absolute_path(job_.path, job_.folder));
    // The file is not there, so the preprocessor stops as soon as it has said where it searches.
    std::string verbose = preprocess(steps, " -v -imacros \"$TMPDIR/missing\"").errors;
    auto footprint = footprint_of(steps, verbose, files, job_.folder, scratch_.path());
    if (!footprint) return;

    Footprint::State state = footprint->state();
    // Of a file that was saved meanwhile, it is not known which version was read.
    if (std::chrono::nanoseconds(state.last_change) > start_.time_since_epoch()) return;
    auto list = [](const Strings& items) { return join(items, {"\0", 1}); };
    tools_.cache().store(surroundings_key(), {list(footprint->folders), list(footprint->names), list(footprint->paths),
                                              state.digest.hex(), reading.key, list(reading.headers)});
  }

  Compiled checked(const Strings& headers, Strings products) const {
    staging_.require_copies_were_read(sources_, headers);
    Compiled compiled{staging_.originals(headers), {}, std::move(products)};
    compiled.files_read.push_back(absolute_path(job_.path, job_.folder));
    check_files_read(sources_, compiled.files_read);
    for (const auto& source : sources_)
      if (!source.note.empty()) compiled.notes.push_back(source.note);
    return compiled;
  }

  std::chrono::system_clock::time_point start_ = std::chrono::system_clock::now();
  const Toolchain& tools_;
  const CompileJob& job_;
  Strings command_;
  std::vector<Source> sources_;
  TemporaryFolder scratch_;
  Staging staging_;
  Strings environment_;
  Digest job_key_;
};

Compiled run_nvcc(const Toolchain& tools, const CompileJob& job, Strings mode, const Collect& collect) {
  NvccRun run(tools, job, std::move(mode));
  auto known = run.recall();
  if (!known) known = run.look_up();
  return known ? std::move(*known) : run.compile(collect);
}

}  // namespace

Build compile_source(const Toolchain& tools, const CompileJob& job) {
  Strings mode = {"-cubin", "-Xptxas", "-v"};
  if (!asks_for_debug(job.flags)) mode.emplace_back("-lineinfo");
  Compiled compiled =
      run_nvcc(tools, job, mode, [](const TemporaryFolder& scratch, const std::string& kept, const std::string& log) {
        return Strings{read_file(kept + ".ptx"), read_file(scratch / "output"), log};
      });
  const Strings& parts = compiled.products;
  return {parts.at(0), parts.at(1), parts.at(2), compiled.files_read, compiled.notes};
}

std::string compile_debug_types(const Toolchain& tools, const CompileJob& job) {
  try {
    Strings mode = {"-ptx", "-w"};
    if (!asks_for_debug(job.flags)) mode.emplace_back("-G");
    return run_nvcc(tools, job, mode,
                    [](const TemporaryFolder& scratch, const std::string&, const std::string&) {
                      try {
                        return Strings{
                            binary::make_elf(ptx::parse(read_file(scratch / "output"), "the debug build").sections)};
                      } catch (const Error&) {
                        return Strings{""};
                      }
                    })
        .products[0];
  } catch (const Rejected&) {
    return {};
  }
}

std::string compile_with_library_calls(const Toolchain& tools, const CompileJob& job, bool optimises) {
  try {
    // At these levels cicc inlines only what it is forced to.
    Strings mode = {"-ptx", "-w", "-Xcicc", optimises ? "-O1" : "-O0"};
    if (!asks_for_debug(job.flags)) mode.emplace_back("-lineinfo");
    return run_nvcc(tools, job, mode,
                    [](const TemporaryFolder& scratch, const std::string&, const std::string&) {
                      return Strings{read_file(scratch / "output")};
                    })
        .products[0];
  } catch (const Rejected&) {
    return {};
  }
}

std::string compile_object(const Toolchain& tools, const CompileJob& job) {
  return NvccRun(tools, job, {"-c", "-lineinfo"}, is_cuda(job) ? "cu" : "c++").compile_uncached();
}

std::string compile_host_code(const Toolchain& tools, const CompileJob& job) {
  return NvccRun(tools, job, {"-c", "-g", "-Xcompiler", "-ffunction-sections", "-Xptxas", "-O0"},
                 is_cuda(job) ? "cu" : "c++")
      .compile_uncached();
}

Build assemble(const Toolchain& tools, const CompileJob& job, const std::string& ptx) {
  std::string ptxas = tools.require("ptxas");
  Digest key = job_key("assemble", job, ptxas)
                   .add(ptx)
                   .add(digest_of_files(named_files(assembler_flags(job.flags), job.folder)))
                   .digest();
  if (auto entry = tools.cache().find(key); entry && entry->size() == 2) return {ptx, entry->at(0), entry->at(1)};
  TemporaryFolder scratch(tools.temporary_prefix());
  write_file(scratch / "input.ptx", ptx);
  Strings command = {ptxas, "-v", "-arch=" + job.arch.name(), "-o", scratch / "output", scratch / "input.ptx"};
  if (!asks_for_debug(job.flags)) command.emplace_back("-lineinfo");
  for (auto& flag : assembler_flags(job.flags)) command.push_back(std::move(flag));
  ProcessResult result = tools.run(command, job.folder, {"TMPDIR=" + scratch.path()});
  scratch.require_room();
  if (result.status != 0) fail(job, "ptxas", result, scratch / "input.ptx");
  Build build{ptx, read_file(scratch / "output"), result.errors + result.output};
  tools.cache().store(key, {build.cubin, build.log});
  return build;
}

}  // namespace ptxlab::toolchain
