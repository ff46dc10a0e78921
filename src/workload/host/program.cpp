#include "workload/host/program.hpp"

#include "base/error.hpp"
#include "code/toolchain/host_build.hpp"

namespace ptxlab::host {

Program::Program(const toolchain::Toolchain& tools, const std::vector<toolchain::CompileJob>& sources,
                 load::Modules modules, const Strings& functions)
    : folder_(tools.temporary_prefix()),
      path_(build_host_program(tools, sources, functions, folder_)),
      modules_(std::move(modules)),
      debug_(read_file(path_)) {
  for (const auto& module : modules_) std::ranges::copy(kernels_of(module), std::back_inserter(kernels_));
  device_kernels_.resize(kernels_.size());
}

KernelRef Program::device_kernel(size_t kernel) const {
  std::scoped_lock lock(mutex_);
  KernelRef& made = device_kernels_.at(kernel);
  if (!made) made = ptxlab::device_kernel(kernels_[kernel]);
  return made;
}

size_t Program::number_of(const KernelRef& kernel) const {
  std::scoped_lock lock(mutex_);
  auto found = std::ranges::find(device_kernels_, kernel);
  PTXLAB_ASSERT(found != device_kernels_.end());
  return found - device_kernels_.begin();
}

SourceLine Program::place_of(const runtime::Callers& callers) const {
  std::scoped_lock lock(mutex_);
  for (uint64_t address : callers) {
    auto [known, is_new] = places_.try_emplace(address);
    // A return address may already belong to the next line.
    if (is_new) known->second = debug_.line_at(address - 1);
    const SourceLine& place = known->second;
    if (place.line != 0 && !is_system_header(place.file) && !place.file.ends_with(".stub.c") &&
        file_name(place.file) != "--pair")
      return place;
  }
  return {};
}

std::string Program::name_allocated_at(const SourceLine& place) const {
  std::scoped_lock lock(mutex_);
  std::string line = sources_.line(place);
  size_t call = line.find("cudaMalloc");
  size_t start = line.find('&', call);
  if (start != std::string::npos && call == line.rfind("cudaMalloc")) {
    std::string name(trim(line.substr(start + 1, line.find_first_of(",)", start) - start - 1)));
    if (!name.empty()) return name;
  }
  return place.line == 0 ? "an allocation" : "the allocation of " + line_text(place);
}

std::optional<load::DebugFunction> Program::function_at(uint64_t address) const {
  std::scoped_lock lock(mutex_);
  return debug_.function_at(address);
}

}  // namespace ptxlab::host
