// The program holds the kernels as they were compiled, since their source may need headers, flags and a main() of its
// own, and another compiler might not make the same code of it.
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

// The machine code that was compared or, on another kind of GPU, its PTX.
static cudaLibrary_t load(const std::string& cubin, const std::string& ptx, const std::string& name, cudaKernel_t* kernel) {
  cudaLibrary_t library;
  cudaFuncAttributes attributes;
  cudaError_t error = cudaSuccess;
  for (const std::string* code : {&cubin, &ptx}) {
    error = cudaLibraryLoadData(&library, code->c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (error == cudaSuccess) error = cudaLibraryGetKernel(kernel, library, name.c_str());
    if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(*kernel));
    if (error == cudaSuccess) break;
  }
  check(error);
  return library;
}

extern const std::string cubins[2];
extern const std::string ptx_texts[2];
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

std::string run_function(const Example& example, size_t side, const CompiledKernel& kernel) {
  const Launch& launch = example.workload.launches.at(side);
  std::string text =
      "\n" + comment(kernel.name) + sformat("static unsigned long long run{}() {{\n  cudaKernel_t kernel;\n", side);
  text += sformat("  [[maybe_unused]] cudaLibrary_t library = load(cubins[{0}], ptx_texts[{0}], {1}, &kernel);\n", side,
                  literal(launch.symbol));
  text += sformat("  std::string parameters = {};\n", literal(launch.parameters));
  for (const auto& use : launch.uses) {
    const Buffer& buffer = example.workload.buffers[use.buffer];
    std::string place = sformat("buffer{}", use.buffer);
    text += sformat("  char* {} = {};  {}", place,
                    use.variable.empty() ? sformat("allocate({})", buffer.size)
                                         : sformat("variable(library, {})", literal(use.variable)),
                    comment(buffer.name));
    text += contents(buffer, place);
    if (use.variable.empty())
      text += sformat("  std::memcpy(&parameters[{0}], &{1}, sizeof {1});\n", use.parameter_offset, place);
  }
  Strings starts;
  for (uint32_t offset : kernel.parameter_offsets) starts.push_back(sformat("&parameters[{}]", offset));
  starts.emplace_back("nullptr");
  text += sformat("  void* arguments[] = {{{}}};\n  const void* function = kernel;\n", join(starts, ", "));
  if (launch.shared_bytes > 48 << 10)
    text += sformat("  check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, {}));\n",
                    launch.shared_bytes);
  text += sformat("  check(cudaLaunchKernel(function, {}, {}, arguments, {}, nullptr));\n", shape_text(launch.grid),
                  shape_text(launch.block), launch.shared_bytes);
  return text + sformat(
                    "  unsigned long long bits = 0;\n  check(cudaMemcpy(&bits, buffer{} + {}, {}, "
                    "cudaMemcpyDeviceToHost));\n  return bits;\n}}\n",
                    example.place.buffer, example.place.offset, example.place.size);
}

}  // namespace

bool is_reproducer(std::string_view text) { return text.starts_with(first_line); }

std::string reproducer(const Results& results, const std::array<CompiledKernel, 2>& kernels) {
  const Witness& witness = *results.witness;
  Strings values;
  for (const auto* list : {&witness.inputs, &witness.scalars})
    for (const auto& value : *list) values.push_back(value.name + " = " + value.value);
  std::string text = std::string(first_line) +
                     comment(sformat("{} and {} differ: {} is {} and {}.", kernels[0].name, kernels[1].name,
                                     witness.output, witness.baseline.value, witness.candidate.value)) +
                     comment("The input: " + (values.empty() ? "zeros" : listed(values, 24)) + ".") +
                     comment(
                         "Build it with nvcc from CUDA 12.8 or later. It exits with 1 if they differ, 0 if not, and 2 "
                         "if it cannot run.");
  text += support;
  for (size_t side : {0, 1}) text += run_function(*results.example, side, kernels.at(side));
  text += "\nint main() {\n  unsigned long long results[] = {run0(), run1()};\n";
  for (size_t side : {0, 1}) {
    const NamedValue& seen = side == 0 ? witness.baseline : witness.candidate;
    text += sformat(
        "  std::printf(\"%s0x%0{}llx%s\\n\", {}.c_str(), results[{}],\n              results[{}] == {}ULL ? {}.c_str() "
        ": \"\");\n",
        2 * results.example->place.size, literal(kernels.at(side).name + ": " + witness.output + " = "), side, side,
        seen.bits, literal(" (" + seen.value + ")"));
  }
  text += "  return results[0] != results[1];\n}\n";
  text += sformat("\nconst std::string ptx_texts[2] = {{\n    {},\n    {}}};\n", literal(kernels[0].ptx),
                  literal(kernels[1].ptx));
  return text + sformat("\nconst std::string cubins[2] = {{\n    {},\n    {}}};\n", literal(kernels[0].cubin),
                        literal(kernels[1].cubin));
}

}  // namespace ptxlab::prove
