#include "toolchain/compile.hpp"

#include <functional>

#include "binary/elf.hpp"
#include "ptx/parser.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/version.hpp"
#include "toolchain/dependencies.hpp"
#include "toolchain/diagnostics.hpp"
#include "toolchain/flags.hpp"
#include "toolchain/staging.hpp"

namespace ptxlab::toolchain {
namespace {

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

Compiled compile_in(const TemporaryFolder& scratch, Strings command, const CompileJob& job,
                    const std::vector<Source>& sources, const Collect& collect) {
  Staging staging(job, sources, scratch);
  command.insert(command.end(), {"-x", "cu", "-arch=" + job.arch.name(), "-MD", "-MF", scratch / "dependencies", "-MT",
                                 "output", "-keep", "-keep-dir", scratch.path(), "-o", scratch / "output"});
  std::ranges::copy(staging.flags(), std::back_inserter(command));
  command.push_back(staging.input());
  ProcessResult result = run_process(command, job.folder, {"TMPDIR=" + scratch.path()});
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
  std::string nvcc = Toolchain::require("nvcc");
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
  TemporaryFolder scratch;

  mode.insert(mode.begin(), nvcc);
  Compiled compiled = compile_in(scratch, mode, job, sources, collect);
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
  std::string ptxas = Toolchain::require("ptxas");
  Digest key = job_key("assemble", job, ptxas).add(ptx).digest();
  if (auto entry = tools.cache().find(key); entry && entry->size() == 2) return {ptx, entry->at(0), entry->at(1)};
  TemporaryFolder scratch;
  write_file(scratch / "input.ptx", ptx);
  Strings command = {ptxas, "-v", "-arch=" + job.arch.name(), "-o", scratch / "output", scratch / "input.ptx"};
  if (!asks_for_debug(job.flags)) command.emplace_back("-lineinfo");
  for (auto& flag : assembler_flags(job.flags)) command.push_back(std::move(flag));
  ProcessResult result = run_process(command, job.folder, {"TMPDIR=" + scratch.path()});
  scratch.require_room();
  if (result.status != 0) fail(job, "ptxas", result, scratch / "input.ptx");
  Build build{ptx, read_file(scratch / "output"), result.errors + result.output};
  tools.cache().store(key, {build.cubin, build.log});
  return build;
}

}  // namespace ptxlab::toolchain
