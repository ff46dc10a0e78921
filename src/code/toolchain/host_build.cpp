#include "code/toolchain/host_build.hpp"

#include <set>

#include "base/error.hpp"
#include "base/location.hpp"
#include "base/parallel.hpp"
#include "code/binary/elf.hpp"
#include "code/toolchain/flags.hpp"
#include "code/toolchain/runtime_sources.hpp"

namespace ptxlab::toolchain {
namespace {

constexpr auto runtime_files = std::to_array<std::pair<const char*, const char*>>({
    {"calls.hpp", runtime_calls},
    {"functions.hpp", runtime_functions},
    {"connection.hpp", runtime_connection_header},
    {"connection.cpp", runtime_connection},
    {"device.cpp", runtime_device},
    {"graphs.cpp", runtime_graphs},
    {"launches.cpp", runtime_launches},
    {"memory.cpp", runtime_memory},
    {"streams.cpp", runtime_streams},
    {"texture.hpp", runtime_texture},
    {"textures.cpp", runtime_textures},
});

// Of the toolkit's runtime, its driver and its libraries, all of which the stand-in replaces.
bool is_of_toolkit(std::string_view name) {
  return glob_match("__cuda*", name) ||
         (name.size() > 2 && name.starts_with("cu") && name[2] >= 'A' && name[2] <= 'Z') ||
         std::ranges::any_of(std::array{"cuda", "cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl",
                                        "npp", "nvrtc", "nvJitLink"},
                             [&](const char* library) { return name.starts_with(library); });
}

Strings compiler_choice(const CompileJob& job) {
  Strings words;
  for (const Flag& flag : read_flags(job.flags, job.folder))
    if (flag.option == "-ccbin") std::ranges::copy(flag.words, std::back_inserter(words));
  return words;
}

void run_host_step(const Toolchain& tools, const CompileJob& job, const TemporaryFolder& folder, Strings command) {
  command.insert(command.begin(), {tools.require("nvcc"), "-Wno-deprecated-gpu-targets"});
  std::ranges::copy(compiler_choice(job), std::back_inserter(command));
  ProcessResult result = tools.run(command, job.folder,
                                   {"TMPDIR=" + folder.path(), "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "LC_ALL=C"});
  folder.require_room();
  if (result.status != 0)
    throw Error("{} could not be linked into a program:\n{}", job.path,
                cut_to(replace_all(result.errors, folder.path() + "/", ""), 4000));
}

std::string compile_runtime(const Toolchain& tools, const CompileJob& job, const TemporaryFolder& folder) {
  Hasher key = Hasher().add(program_identity(tools.require("nvcc"))).add(join(compiler_choice(job), " "));
  std::string whole;
  for (const auto& [name, text] : runtime_files) {
    key.add(text);
    write_file(folder / name, text);
    if (extension_of(name) == ".cpp") whole += sformat("#include \"{}\"\n", name);
  }
  if (auto known = tools.cache().find(key.digest())) return known->at(0);
  write_file(folder / "runtime.cpp", whole);
  run_host_step(tools, job, folder, {"-std=c++17", "-c", "-w", folder / "runtime.cpp", "-o", folder / "runtime.o"});
  std::string object = read_file(folder / "runtime.o");
  tools.cache().store(key.digest(), {object});
  return object;
}

CompileJob with_function_caller(CompileJob job, const Strings& functions, const TemporaryFolder& folder) {
  std::string path = absolute_path(job.path, job.folder);
  if (name_for_compiler(path) != path)
    throw Error("{}: host functions cannot be taken from a path with a quotation mark or a line break", job.path);
  job.path = folder / "functions.cu";
  write_file(job.path,
             sformat("#include \"{}\"\n#line 1 \"--pair\"\n{}\n#line 1 \"--pair\"\n"
                     "extern \"C\" int __wrap_main() {{ const ptxlab::runtime::Function ptxlab_sides[] = {{"
                     "ptxlab::runtime::function_of(&{}), ptxlab::runtime::function_of(&{})}}; "
                     "return ptxlab::runtime::ptxlab_serve(ptxlab_sides, ptxlab_sides + 1); }}\n",
                     path, replace_all(runtime_functions, "#pragma once", ""), functions.at(0), functions.at(1)));
  return job;
}

// A call that the stand-in lacks stops the program with its name, but only if it is made.
std::string stubs_for(const Strings& objects) {
  std::set<std::string> missing;
  for (const std::string& object : objects) {
    binary::Elf elf(Bytes("a host object", object));
    for (const binary::Symbol& symbol : elf.read_symbols())
      if (symbol.section == 0 && is_of_toolkit(symbol.name) && std::ranges::all_of(symbol.name, is_word_character))
        missing.emplace(symbol.name);
  }
  std::string text = "void ptxlab_lacks(const char*);\n";
  for (const std::string& name : missing)
    text += sformat("__attribute__((weak)) void {0}(void) {{ ptxlab_lacks(\"{0}\"); }}\n", name);
  return text;
}

Strings linker_flags(const CompileJob& job, bool takes_toolkit) {
  Strings words;
  for (size_t index = 0; index < job.flags.size(); ++index) {
    std::string flag = job.flags[index];
    bool is_handed_on = one_of(flag, {"-Xcompiler", "--compiler-options", "-Xlinker", "--linker-options"});
    if (is_handed_on && index + 1 < job.flags.size()) words.insert(words.end(), {flag, job.flags[++index]});
    if (one_of(flag, {"-l", "-L"}) && index + 1 < job.flags.size()) flag += job.flags[++index];
    if (flag.starts_with("-L") || flag.starts_with("-Xlinker=") ||
        (flag.starts_with("-l") && !flag.starts_with("-link") && !flag.starts_with("-lineinfo") &&
         (takes_toolkit || !is_of_toolkit(flag.substr(2)))))
      words.push_back(flag);
  }
  return words;
}

}  // namespace

std::string build_host_program(const Toolchain& tools, std::vector<CompileJob> sources, const Strings& functions,
                               const TemporaryFolder& folder) {
  const CompileJob first = sources.at(0);
  if (has(first.flags, "-rdc=true") || has(first.flags, "--relocatable-device-code=true"))
    throw Error("{}: host code cannot be run with -rdc, since the interpreter does not link device code", first.path);
  if (!functions.empty()) sources[0] = with_function_caller(first, functions, folder);
  Strings objects(sources.size() + 1);
  parallel_for(objects.size(), [&](size_t index) {
    try {
      objects[index] =
          index < sources.size() ? compile_host_code(tools, sources[index]) : compile_runtime(tools, first, folder);
    } catch (const Error& error) {
      throw Rejected("{}", replace_all(error.what(), folder / "functions.cu", first.path));
    }
  });
  write_file(folder / "stubs.c", stubs_for(objects));
  Strings command = {"-o",
                     folder / "program",
                     folder / "stubs.c",
                     "-cudart",
                     "none",
                     "-cudadevrt",
                     "none",
                     "-nodlink",
                     "-Xcompiler",
                     "-no-pie,-pthread",
                     "-Xlinker",
                     functions.empty() ? "--gc-sections" : "--gc-sections,--wrap=main"};
  for (size_t index = 0; index < objects.size(); ++index)
    write_file(command.emplace_back(folder / sformat("{}.o", index)), objects[index]);
  std::ranges::copy(linker_flags(first, false), std::back_inserter(command));
  run_host_step(tools, first, folder, command);
  return folder / "program";
}

std::string build_for_gpu(const Toolchain& tools, const std::vector<CompileJob>& sources,
                          const TemporaryFolder& folder) {
  Strings command = {"-o", folder / "program", "-arch=" + sources.at(0).arch.name()};
  Strings objects(sources.size());
  parallel_for(sources.size(), [&](size_t index) {
    write_file(objects[index] = folder / sformat("{}.o", index), compile_object(tools, sources[index]));
  });
  std::ranges::copy(objects, std::back_inserter(command));
  std::ranges::copy(linker_flags(sources[0], true), std::back_inserter(command));
  run_host_step(tools, sources[0], folder, command);
  return folder / "program";
}

}  // namespace ptxlab::toolchain
