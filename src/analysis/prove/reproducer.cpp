// The program holds the kernels as they were compiled, since their source may need headers, flags and a main() of its
// own, and another compiler might not make the same code of it.

#include <set>

#include "analysis/prove/results.hpp"
#include "base/error.hpp"

namespace ptxlab::prove {
namespace {

constexpr std::string_view first_line = "// Written by ptxlab compare --reproducer.\n";
constexpr std::string_view support = R"(#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

using namespace std::string_literals;

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(2);
}

static void put(char* to, const std::string& bytes) {
  check(cudaMemcpy(to, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
}

// Repeats the pattern over `size` bytes.
static char* fill(char* to, size_t size, const std::string& pattern) {
  put(to, pattern.substr(0, size));
  for (size_t done = pattern.size(); done > 0 && done < size; done *= 2)
    check(cudaMemcpy(to + done, to, std::min(done, size - done), cudaMemcpyDeviceToDevice));
  return to;
}

static char* allocate(size_t size) {
  char* start = nullptr;
  check(cudaMalloc(&start, size));
  return start;
}

inline char* variable(cudaLibrary_t library, const std::string& name) {
  void* start = nullptr;
  check(cudaLibraryGetGlobal(&start, nullptr, library, name.c_str()));
  return static_cast<char*>(start);
}

inline void point(char* from, char* to) { put(from, std::string(reinterpret_cast<char*>(&to), sizeof to)); }

// The machine code that was compared or, on another kind of GPU, its PTX.
static cudaLibrary_t load(const std::string& cubin, const std::string& ptx, const std::string& any_kernel) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  cudaFuncAttributes attributes;
  cudaError_t error = cudaSuccess;
  for (const std::string* code : {&cubin, &ptx}) {
    error = cudaLibraryLoadData(&library, code->c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (error == cudaSuccess) error = cudaLibraryGetKernel(&kernel, library, any_kernel.c_str());
    if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
    if (error == cudaSuccess) break;
  }
  check(error);
  return library;
}

// `pointers` go into the parameters at these bytes, and `starts` says at which byte each parameter starts.
static void launch(cudaLibrary_t library, const std::string& name, dim3 grid, dim3 block, int shared_bytes,
                   dim3 cluster, bool is_cooperative,
                   std::string parameters, std::vector<std::pair<size_t, char*>> pointers, std::vector<size_t> starts) {
  cudaKernel_t kernel;
  check(cudaLibraryGetKernel(&kernel, library, name.c_str()));
  for (auto& pointer : pointers) std::memcpy(&parameters[pointer.first], &pointer.second, sizeof(char*));
  std::vector<void*> arguments;
  for (size_t start : starts) arguments.push_back(&parameters[start]);
  const void* function = kernel;
  if (shared_bytes > 48 * 1024)
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeCooperative}, {cudaLaunchAttributeClusterDimension}};
  attributes[0].val.cooperative = is_cooperative;
  attributes[1].val.clusterDim = {cluster.x, cluster.y, cluster.z};
  cudaLaunchConfig_t config{grid, block, size_t(shared_bytes), nullptr, attributes, cluster.x * cluster.y * cluster.z > 1 ? 2u : 1u};
  check(cudaLaunchKernelExC(&config, function, arguments.data()));
}

extern const std::string cubins[];
extern const std::string ptx_texts[];
)";

// Octal escapes have a fixed length, so no byte can run into the next, or end the literal.
std::string literal(std::string_view bytes) {
  std::string text = "\"";
  size_t line_start = 0;
  for (char byte : bytes) {
    bool is_plain = byte >= ' ' && byte <= '~' && !contains("\"\\?", {&byte, 1});
    text += is_plain       ? std::string(1, byte)
            : byte == '\n' ? "\\n"
            : byte == '\t' ? "\\t"
                           : sformat("\\{:03o}", static_cast<unsigned char>(byte));
    if (text.size() - line_start < 110 && (byte != '\n' || bytes[0] == '\177')) continue;
    text += "\"\n    \"";
    line_start = text.size();
  }
  return text + "\"s";
}

std::string comment(const std::string& text) { return "// " + replace_all(printable(text), "\\", "/") + "\n"; }

std::string shape_text(const Shape& shape) { return sformat("dim3({}, {}, {})", shape[0], shape[1], shape[2]); }

// Trailing zeros are left to the fill.
std::string contents(const Buffer& buffer, const std::string& place) {
  size_t used = buffer.pattern.find_last_not_of('\0') + 1;
  bool is_whole = buffer.pattern.size() >= buffer.size && buffer.pattern.size() > 1;
  std::string text =
      sformat("  fill({}, {}, {});\n", place, buffer.size, literal(is_whole ? std::string(1, '\0') : buffer.pattern));
  if (is_whole && used > 0)
    text += sformat("  put({}, {});\n", place, literal(buffer.pattern.substr(0, std::min<size_t>(used, buffer.size))));
  for (const auto& [offset, bytes] : buffer.patches)
    text += sformat("  put({} + {}, {});\n", place, offset, literal(bytes));
  return text;
}

std::string address_text(const Address& address) {
  return sformat("buffers[{}]{}", address.buffer, address.offset == 0 ? "" : sformat(" + {}", address.offset));
}

class ProgramWriter {
 public:
  explicit ProgramWriter(const Example& example) : example_(example), workload_(example.workload) {
    for (const Side& side : workload_.sides) {
      std::ranges::copy(buffers_reached(workload_, side), std::inserter(allocated_, allocated_.end()));
      for (const Launch* launch : side.launches())
        if (library_of(launch->kernel->module) == kernels_.size()) kernels_.push_back(launch->kernel);
    }
  }

  // Both sides get the same addresses.
  std::string set_up() const {
    std::string text =
        sformat("\nstatic char* buffers[{}];\nstatic cudaLibrary_t libraries[{}];\n\nstatic void load_libraries() {{\n",
                workload_.buffers.size(), kernels_.size());
    for (size_t index = 0; index < kernels_.size(); ++index)
      text += sformat("  libraries[{0}] = load(cubins[{0}], ptx_texts[{0}], {1});\n", index,
                      literal(kernels_[index]->symbol));
    text += "}\n\nstatic void allocate_buffers() {\n";
    for (size_t index : allocated_)
      text += sformat("  buffers[{}] = allocate({});  {}", index, workload_.buffers[index].size,
                      comment(workload_.buffers[index].name));
    return text + "}\n\nstatic void fill_buffers() {\n" + fills(allocated_) + "}\n";
  }

  // Each side runs in modules that are fresh, so that their variables are too.
  std::string run_function(size_t index) const {
    const Side& side = workload_.sides.at(index);
    std::string text =
        "\n" + comment(side.name) + sformat("static unsigned long long run{}() {{\n  load_libraries();\n", index);
    std::set<size_t> variables;
    for (const VariableBinding& variable : side.variables) {
      variables.insert(variable.buffer);
      text += sformat("  buffers[{}] = variable(libraries[{}], {});  {}", variable.buffer, library_of(variable.module),
                      literal(variable.symbol), comment(workload_.buffers[variable.buffer].name));
    }
    text += "  fill_buffers();\n" + fills(variables);
    for (const Operation& operation : side.operations) text += statement(operation);
    const Window& place = example_.place;
    return text + sformat(
                      "  unsigned long long bits = 0;\n  check(cudaMemcpy(&bits, buffers[{}] + {}, {}, "
                      "cudaMemcpyDeviceToHost));\n  return bits;\n}}\n",
                      place.buffer, place.offset, place.size);
  }

  std::string code(const char* name, std::string load::ModuleCode::* part) const {
    Strings literals;
    for (const KernelRef& kernel : kernels_) literals.push_back(literal(*kernel->module.*part));
    return sformat("\nconst std::string {}[] = {{\n    {}}};\n", name, join(literals, ",\n    "));
  }

 private:
  size_t library_of(const ModuleRef& module) const {
    return std::ranges::find(kernels_, module, &DeviceKernel::module) - kernels_.begin();
  }

  std::string fills(const std::set<size_t>& buffers) const {
    std::string text;
    for (size_t index : buffers) {
      text += contents(workload_.buffers[index], address_text({index}));
      for (const auto& [position, target] : workload_.buffers[index].pointers)
        text += sformat("  point(buffers[{}] + {}, {});\n", index, position, address_text(target));
    }
    return text;
  }

  std::string statement(const Operation& operation) const {
    if (const auto* copy = std::get_if<Copy>(&operation))
      return sformat("  check(cudaMemcpy({}, {}, {}, cudaMemcpyDeviceToDevice));\n", address_text(copy->to),
                     address_text(copy->from), copy->bytes);
    if (const auto* fill = std::get_if<Fill>(&operation))
      return sformat("  check(cudaMemset({}, {}, {}));\n", address_text(fill->to), fill->value, fill->bytes);
    const auto& launch = std::get<Launch>(operation);
    Strings pointers;
    for (const auto& [position, target] : launch.pointers)
      pointers.push_back(sformat("{{{}, {}}}", position, address_text(target)));
    Strings starts;
    for (uint32_t offset : launch.kernel->parameter_offsets) starts.push_back(std::to_string(offset));
    return sformat("  launch(libraries[{}], {}, {}, {}, {}, {}, {},\n         {},\n         {{{}}}, {{{}}});\n",
                   library_of(launch.kernel->module), literal(launch.kernel->symbol), shape_text(launch.grid),
                   shape_text(launch.block), launch.shared_bytes, shape_text(launch.cluster), launch.is_cooperative,
                   literal(launch.parameters), join(pointers, ", "), join(starts, ", "));
  }

  const Example& example_;
  const Workload& workload_;
  std::set<size_t> allocated_;
  std::vector<KernelRef> kernels_;  // one of each module
};

}  // namespace

bool is_reproducer(std::string_view text) { return text.starts_with(first_line); }

std::string reproducer(const Results& results) {
  const auto& sides = results.example->workload.sides;
  ProgramWriter writer(*results.example);
  const Witness& witness = *results.witness;
  Strings values;
  for (const auto* list : {&witness.inputs, &witness.scalars})
    for (const auto& value : *list) values.push_back(value.name + " = " + value.value);
  std::string text = std::string(first_line) +
                     comment(sformat("{} and {} differ: {} is {} and {}.", sides[0].name, sides[1].name, witness.output,
                                     witness.baseline.value, witness.candidate.value)) +
                     comment("The input: " + (values.empty() ? "zeros" : listed(values, 24)) + ".") +
                     comment(
                         "Build it with nvcc from CUDA 12.8 or later. It exits with 1 if they differ, 0 if not, and 2 "
                         "if it cannot run.");
  text += std::string(support) + writer.set_up() + writer.run_function(0) + writer.run_function(1);
  text += "\nint main() {\n  allocate_buffers();\n  unsigned long long results[] = {run0(), run1()};\n";
  for (size_t side : {0, 1}) {
    const NamedValue& seen = side == 0 ? witness.baseline : witness.candidate;
    text += sformat(
        "  std::printf(\"%s0x%0{}llx%s\\n\", {}.c_str(), results[{}],\n              results[{}] == {}ULL ? {}.c_str() "
        ": \"\");\n",
        2 * results.example->place.size, literal(sides.at(side).name + ": " + witness.output + " = "), side, side,
        seen.bits, literal(" (" + seen.value + ")"));
  }
  text += "  return results[0] != results[1];\n}\n";
  return text + writer.code("ptx_texts", &load::ModuleCode::ptx) + writer.code("cubins", &load::ModuleCode::cubin);
}

}  // namespace ptxlab::prove
