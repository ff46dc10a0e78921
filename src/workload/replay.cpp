#include "workload/replay.hpp"

namespace ptxlab {

size_t record_compiled(const load::Module& module, load::RecordingWriter& writer, const toolchain::Toolchain& tools) {
  // The float verdicts need that second build, and the source may have changed by the time that they are asked for.
  bool has_floats = contains(module.ptx_text, ".f32") || contains(module.ptx_text, ".f64");
  return writer.add(load::RecordedModule{writer.store(module.cubin.elf().image().view()), writer.store(module.ptx_text),
                                         writer.store(has_floats ? ptx_with_library_calls(tools, *module.job) : ""),
                                         writer.store(module.debug ? module.debug->image : "")});
}

Launch launch_as_recorded(KernelRef kernel, const load::RecordedLaunch& recorded, std::string parameters) {
  Launch launch{std::move(kernel), recorded.grid, recorded.block, recorded.shared_bytes, std::move(parameters)};
  if (volume(launch.kernel->cluster) == 1) launch.cluster = recorded.cluster;
  launch.is_cooperative = recorded.is_cooperative;
  return launch;
}

Replayed::Replayed(const Workload& workload, const RunResult& run, std::vector<uint64_t> addresses)
    : workload_(workload), run_(run), addresses_(std::move(addresses)) {
  for (size_t index = 0; index < addresses_.size(); ++index)
    if (uint64_t placed = run.buffers.at(index).address; !workload.buffers[index].is_variable)
      in_run_.add(index, placed != 0 ? placed : semantics::buffer_address(index), workload.buffers[index].size);
}

uint64_t Replayed::in_program(uint64_t value) const {
  auto target = in_run_.locate(value);
  return target ? addresses_[target->buffer] + static_cast<uint64_t>(target->offset) : value;
}

std::string Replayed::content(size_t buffer) const {
  if (!run_.buffers.at(buffer).changed) return workload_.buffers[buffer].initial_content();
  std::string left = run_.buffers[buffer].content;
  for (const auto& [position, target] : workload_.buffers[buffer].pointers)
    write_scalar(left, position, Scalar::u64, in_program(read_scalar(left, position, Scalar::u64)));
  return left;
}

std::optional<uint64_t> Replayed::first_difference(size_t buffer, std::string_view outcome) const {
  const BufferResult& result = run_.buffers.at(buffer);
  if (!result.changed && outcome.empty()) return std::nullopt;
  std::string left = content(buffer);
  std::string_view expected = outcome.empty() ? workload_.buffers[buffer].pattern : outcome;
  uint64_t size = left == expected ? 0 : std::min(left.size(), expected.size());
  for (uint64_t at = 0; at < size; ++at) {
    if (left[at] == expected[at] || (!result.inexactness.empty() && result.inexactness[at] != 0)) continue;
    // The kernel may have written a pointer.
    uint64_t word = at - at % sizeof(uint64_t);
    if (word + sizeof(uint64_t) > size ||
        in_program(read_scalar(left, word, Scalar::u64)) != read_scalar(expected, word, Scalar::u64))
      return at;
  }
  return std::nullopt;
}

}  // namespace ptxlab
