#include "code/toolchain/compile.hpp"

#include <filesystem>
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
#include "code/toolchain/sources.hpp"

namespace ptxlab::toolchain {
namespace {

// The files that a make rule from `nvcc -MD` lists, as absolute paths.
Strings parse_dependencies(std::string_view rule, const std::string& folder) {
  Strings files;
  // nvcc writes one file a line.
  for (std::string_view line : lines_of(rule.substr(rule.find(':') + 1))) {
    if (line.ends_with('\\')) line.remove_suffix(1);
    if (!trim(line).empty()) files.push_back(absolute_path(replace_all(std::string(trim(line)), "\\ ", " "), folder));
  }
  return files;
}

// Changes when one of the files does, or when a new file in one of the folders could be included in its place.
Digest dependency_digest(const Strings& files, const Strings& search_folders) {
  // A quoted name is looked for first beside the file that includes it.
  Strings folders = search_folders;
  for (const auto& file : files)
    if (!is_system_header(file)) add_once(folders, folder_of(file));
  Hasher hasher;
  for (const auto& file : files) {
    hasher.add(is_file(file) ? digest_of(read_file(file)) : Digest{});
    // It may have been included as "name", "folder/name" or "two/folders/name".
    size_t slash = file.size();
    for (int depth = 0; depth < 3 && slash > 0; ++depth) {
      slash = file.rfind('/', slash - 1);
      for (const auto& folder : folders) hasher.add(is_file(folder + file.substr(slash)) ? 1 : 0);
    }
  }
  return hasher.digest();
}

// Code that uses __has_include also depends on files that do not exist, and no list names those.
bool tests_for_headers(const Strings& files) {
  return std::ranges::any_of(files, [](const std::string& file) {
    return !is_system_header(file) && is_file(file) && contains(read_file(file), "__has_include");
  });
}

// False if one was saved while the compiler ran, or cannot be found: what the compiler read is then not known.
bool all_older_than(const Strings& files, std::filesystem::file_time_type start) {
  return std::ranges::all_of(files, [&](const std::string& file) {
    std::error_code error;
    return std::filesystem::last_write_time(file, error) <= start && !error;
  });
}

// The compiler ran to its end, and rejected the code or the flags.
struct Rejected : Error {
  using Error::Error;
};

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

Digest source_key(const std::string& purpose, const CompileJob& job, const std::string& nvcc,
                  const std::vector<Source>& sources) {
  Hasher key = job_key(purpose, job, nvcc);
  key.add(job.path).add(absolute_path(".", job.folder));
  for (const auto& source : sources) key.add(source.name).add(source.tidied.text);
  std::string bin = folder_of(real_path(nvcc));
  for (const auto& program : {bin + "/ptxas", bin + "/../nvvm/bin/cicc", bin + "/nvcc.profile", find_on_path("gcc")})
    key.add(program_identity(program));
  for (const auto& compiler : option_values(job.flags, "-ccbin", "--compiler-bindir"))
    key.add(program_identity(contains(compiler, "/") ? compiler : find_on_path(compiler)));
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH",
                           "PTXAS_FLAGS", "CUDAFE_FLAGS", "INCLUDES"})
    key.add(environment(name));
  return key.digest();
}

struct Compiled {
  Strings files_read;
  Strings notes;
  Strings products;
  bool may_be_kept = true;
};

// Is given the scratch folder, the path that nvcc's kept files start with, and nvcc's messages.
using Collect = std::function<Strings(const TemporaryFolder&, const std::string&, const std::string&)>;

Compiled compile_in(const Toolchain& tools, const TemporaryFolder& scratch, Strings command, const CompileJob& job,
                    const std::vector<Source>& sources, const Collect& collect) {
  Staging staging(job, sources, scratch);
  command.insert(command.end(), {"-x", "cu", "-arch=" + job.arch.name(), "-MD", "-MF", scratch / "dependencies", "-MT",
                                 "output", "-keep", "-keep-dir", scratch.path(), "-o", scratch / "output"});
  std::ranges::copy(staging.flags(), std::back_inserter(command));
  command.push_back(staging.input());
  ProcessResult result = tools.run(command, job.folder, {"TMPDIR=" + scratch.path()});
  scratch.require_room();
  if (result.status != 0) fail(job, "nvcc", result, staging.input(), sources);
  if (!is_file(scratch / "output"))
    throw Rejected("nvcc wrote no code for {} with the flags {}", job.path, join(job.flags, " "));

  Strings files_read = parse_dependencies(read_file(scratch / "dependencies"), job.folder);
  staging.require_copies_were_read(sources, files_read);
  Compiled compiled{staging.originals(files_read)};
  compiled.files_read.push_back(absolute_path(job.path, job.folder));
  // Among the copies, the way by which any other header was reached is lost.
  compiled.may_be_kept = check_files_read(sources, compiled.files_read) || !staging.has_copies();
  for (const auto& source : sources)
    if (!source.note.empty()) compiled.notes.push_back(source.note);
  std::string stem = file_name(staging.input());
  compiled.products = collect(scratch, scratch / stem.substr(0, stem.rfind('.')), result.errors + result.output);
  return compiled;
}

// Runs nvcc, or finds what `collect` made of the same run before.
Compiled run_nvcc(const Toolchain& tools, const CompileJob& job, Strings mode, const Collect& collect) {
  std::string nvcc = tools.require("nvcc");
  require_inert(nvcc);
  auto start = std::filesystem::file_time_type::clock::now();
  std::vector<Source> sources = read_sources(job);
  Digest key = source_key(join(mode, " "), job, nvcc, sources);
  Strings folders = search_folders(job);
  folders.push_back(folder_of(job.path));
  for (auto& folder : folders) folder = absolute_path(folder.empty() ? "." : folder, job.folder);

  if (auto entry = tools.cache().find(key); entry && entry->size() > 3) {
    Compiled known{split(entry->at(0), '\0'), split(entry->at(2), '\0'), {entry->begin() + 3, entry->end()}};
    std::erase(known.notes, "");
    if (dependency_digest(known.files_read, folders).hex() == entry->at(1)) return known;
  }
  TemporaryFolder scratch(tools.temporary_prefix());

  mode.insert(mode.begin(), nvcc);
  Compiled compiled = compile_in(tools, scratch, mode, job, sources, collect);
  const Strings& files = compiled.files_read;
  Strings entry = {join(files, {"\0", 1}), dependency_digest(files, folders).hex(), join(compiled.notes, {"\0", 1})};
  entry.insert(entry.end(), compiled.products.begin(), compiled.products.end());
  if (compiled.may_be_kept && all_older_than(files, start) && !tests_for_headers(files))
    tools.cache().store(key, entry);
  return compiled;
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

Build assemble(const Toolchain& tools, const CompileJob& job, const std::string& ptx) {
  std::string ptxas = tools.require("ptxas");
  Digest key = job_key("assemble", job, ptxas).add(ptx).digest();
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
