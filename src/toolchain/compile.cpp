#include "toolchain/compile.hpp"

#include <unistd.h>

#include <functional>

#include "binary/elf.hpp"
#include "ptx/parser.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/version.hpp"
#include "toolchain/dependencies.hpp"
#include "toolchain/flags.hpp"

namespace ptxlab::toolchain {
namespace {

// nvcc builds shell command lines out of file names.
bool is_safe_for_nvcc(const std::string& path) {
  return std::ranges::all_of(path, [](char c) { return is_word_character(c) || contains("/.-+", {&c, 1}); });
}

// Any other name reaches only the preprocessor, through a file that includes it.
std::string safe_input(const CompileJob& job, const TemporaryFolder& scratch) {
  std::string full = absolute_path(job.path, job.folder);
  if (is_safe_for_nvcc(real_path(full)) && is_safe_for_nvcc(full))
    return job.path.starts_with('-') ? "./" + job.path : job.path;
  // nvcc writes these unescaped into the PTX's line directives, so such a file goes by a link, and loses its name
  // there.
  if (full.find_first_of("\"\n") != std::string::npos) {
    if (::symlink(folder_of(full).c_str(), (scratch / "folder").c_str()) != 0 ||
        ::symlink(full.c_str(), (scratch / "linked.cu").c_str()) != 0)
      throw Error("{}: {}", job.path, last_system_error());
    return scratch / "linked.cu";
  }
  write_file(scratch / "input.cu", sformat("#include \"{}\"\n", full));
  return scratch / "input.cu";
}

[[noreturn]] void fail(const CompileJob& job, std::string_view tool, const ProcessResult& result,
                       const std::string& stand_in) {
  constexpr size_t most_lines = 40;
  Strings lines;
  std::string text = replace_all(result.errors + result.output, stand_in, job.path);
  for (std::string_view line : lines_of(text))
    if (!trim(line).empty() && !line.starts_with("ptxas info") && !contains(line, "bytes stack frame") &&
        lines.size() < most_lines)
      lines.emplace_back(line);
  if (lines.empty()) lines.push_back(sformat("it ended with status {} and said nothing", result.status));
  throw Error("{} failed on {} for {}:{}{}", tool, job.path, job.arch.name(), lines.size() == 1 ? " " : "\n",
              join(lines, "\n"));
}

Hasher job_key(const std::string& purpose, const CompileJob& job, const std::string& program) {
  Hasher key;
  key.add(version()).add(purpose).add(program_identity(program)).add(job.arch.name());
  for (const auto& flag : job.flags) key.add(flag);
  return key;
}

Digest source_key(const std::string& purpose, const CompileJob& job, const std::string& nvcc) {
  Hasher key = job_key(purpose, job, nvcc);
  key.add(job.path).add(absolute_path(".", job.folder));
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

// Runs nvcc, or finds what `collect` made of the same run before. `collect` is given the scratch folder, the path
// that nvcc's kept files start with, and nvcc's messages.
Strings run_nvcc(
    const Toolchain& tools, const CompileJob& job, const Strings& mode,
    const std::function<Strings(const TemporaryFolder&, const std::string&, const std::string&)>& collect) {
  std::string nvcc = Toolchain::require("nvcc");
  Digest key = source_key(join(mode, " "), job, nvcc);
  Strings search_folders = option_values(job.flags, "-I", "--include-path");
  for (const auto& folder : option_values(job.flags, "-isystem", "--system-include")) search_folders.push_back(folder);
  search_folders.push_back(folder_of(job.path));
  for (auto& folder : search_folders) folder = absolute_path(folder.empty() ? "." : folder, job.folder);

  if (auto entry = tools.cache().find(key); entry && entry->size() > 2) {
    Strings files = split(entry->front(), '\0');
    if (dependency_digest(files, search_folders).hex() == entry->at(1)) return {entry->begin() + 2, entry->end()};
  }
  TemporaryFolder scratch;
  std::string input = safe_input(job, scratch);
  write_file(scratch / "started", "");
  Strings command = {nvcc,
                     "-x",
                     "cu",
                     "-arch=" + job.arch.name(),
                     "-MD",
                     "-MF",
                     scratch / "dependencies",
                     "-MT",
                     "output",
                     "-keep",
                     "-keep-dir",
                     scratch.path(),
                     "-o",
                     scratch / "output"};
  for (const Strings* part : {&mode, &job.flags}) command.insert(command.end(), part->begin(), part->end());
  if (is_folder(scratch / "folder")) command.insert(command.begin() + 1, "-I" + scratch / "folder");
  command.push_back(input);
  ProcessResult result = run_process(command, job.folder);
  if (result.status != 0) fail(job, "nvcc", result, input);
  if (!is_file(scratch / "output"))
    throw Error("nvcc wrote no code for {} with the flags {}", job.path, join(job.flags, " "));
  std::string stem = file_name(input);
  Strings products = collect(scratch, scratch / stem.substr(0, stem.rfind('.')), result.errors + result.output);

  Strings files = parse_dependencies(read_file(scratch / "dependencies"), job.folder);
  std::erase(files, scratch / "input.cu");
  files.push_back(absolute_path(job.path, job.folder));
  Strings entry = {join(files, {"\0", 1}), dependency_digest(files, search_folders).hex()};
  entry.insert(entry.end(), products.begin(), products.end());
  if (all_older_than(files, scratch / "started") && !tests_for_headers(files)) tools.cache().store(key, entry);
  return products;
}

}  // namespace

Build compile_source(const Toolchain& tools, const CompileJob& job) {
  Strings mode = {"-cubin", "-Xptxas", "-v"};
  if (!asks_for_debug(job.flags)) mode.emplace_back("-lineinfo");
  Strings parts =
      run_nvcc(tools, job, mode, [](const TemporaryFolder& scratch, const std::string& kept, const std::string& log) {
        return Strings{read_file(kept + ".ptx"), read_file(scratch / "output"), log,
                       read_file(scratch / "dependencies")};
      });
  return {parts.at(0), parts.at(1), parts.at(2), parse_dependencies(parts.at(3), job.folder)};
}

std::string compile_debug_types(const Toolchain& tools, const CompileJob& job) {
  try {
    Strings mode = {"-ptx", "-w"};
    if (!asks_for_debug(job.flags)) mode.emplace_back("-G");
    return run_nvcc(tools, job, mode, [](const TemporaryFolder& scratch, const std::string&, const std::string&) {
      return Strings{binary::make_elf(ptx::parse(read_file(scratch / "output"), "the debug build").sections)};
    })[0];
  } catch (const Error&) {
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
  ProcessResult result = run_process(command, job.folder);
  if (result.status != 0) fail(job, "ptxas", result, scratch / "input.ptx");
  Build build{ptx, read_file(scratch / "output"), result.errors + result.output};
  tools.cache().store(key, {build.cubin, build.log});
  return build;
}

}  // namespace ptxlab::toolchain
