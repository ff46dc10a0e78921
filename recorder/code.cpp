// Which code a function's handle stands for.
//
// CUPTI hands over each cubin that the driver loads, but not with its handle, and a symbol is not enough: Triton gives
// every variant of a kernel the same one. So the handles are also followed back to the image that the program loaded.
// That tells namesakes apart, and may hold the PTX.
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {
namespace {

struct Held {
  uint64_t number = 0;
  std::string copy;
  std::string_view bytes;  // the copy, or the program's own where it keeps them
  uint64_t source = 0;     // of a cubin: the number of the image in whose loading it came, if it did

  Image image() const { return {number, {reinterpret_cast<uint64_t>(bytes.data()), bytes.size()}}; }
};
using HeldRef = std::shared_ptr<Held>;

struct Code {
  std::mutex mutex;  // the driver must not be called under it
  std::atomic<uint64_t> count = 0;
  std::atomic<uint64_t> generation = 0;
  std::map<uint32_t, HeldRef> cubins;      // by CUPTI's number of the module
  std::map<const void*, HeldRef> sources;  // by the handle of a library, a module, a kernel or a function
  std::set<std::string> known_to_host;     // variables
  std::vector<HeldRef> lent;               // to ptxlab, by the last answer
};

Code& code() {
  static auto* const only = new Code;
  return *only;
}

thread_local std::vector<HeldRef> just_loaded;

template <class T>
T read_at(const char* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
  return value;
}

Elf64_Shdr section_at(const char* elf, size_t index) {
  return read_at<Elf64_Shdr>(elf + read_at<Elf64_Ehdr>(elf).e_shoff + index * sizeof(Elf64_Shdr));
}

// The driver takes an image with no size, and has by now accepted this one.
size_t size_of_image(const char* image) {
  constexpr uint32_t fatbin_magic = 0xba55ed50;
  if (read_at<uint32_t>(image) == fatbin_magic) return read_at<uint16_t>(image + 6) + read_at<uint64_t>(image + 8);
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return std::strlen(image);
  auto header = read_at<Elf64_Ehdr>(image);
  return std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                  header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
}

HeldRef hold(std::string copy, std::string_view in_place = {}) {
  auto held = std::make_shared<Held>(Held{++code().count, std::move(copy), in_place});
  if (in_place.empty()) held->bytes = held->copy;
  return held;
}

HeldRef hold_image(const void* given) {
  constexpr uint32_t wrapper_magic = 0x466243b1;
  const auto* image = static_cast<const char*>(given);
  if (read_at<uint32_t>(image) != wrapper_magic) return hold({image, size_of_image(image)});
  // What nvcc put into a program stays there, and may be gigabytes in all.
  image = read_at<const char*>(image + 8);
  return hold({}, {image, size_of_image(image)});
}

HeldRef hold_file(const void* path) {
  std::ifstream file(static_cast<const char*>(path), std::ios::binary);
  return hold({std::istreambuf_iterator<char>(file), {}});
}

// Every call that loads starts with the place for its handle, and then what to load.
void on_load(Handlers& handlers, const char* name, HeldRef (*hold_source)(const void*)) {
  handlers.emplace(name, [hold_source](const Call& call) {
    const auto& given = call.as<cuModuleLoadData_params>();
    if (call.has_returned && call.result == CUDA_SUCCESS) {
      HeldRef source = hold_source(given.image);
      std::scoped_lock lock(code().mutex);
      code().sources[*given.module] = source;
      for (const HeldRef& cubin : just_loaded) cubin->source = source->number;
    }
    just_loaded.clear();
  });
}

void inherit(const void* handle, const void* from) {
  std::scoped_lock lock(code().mutex);
  auto known = code().sources.find(from);
  code().sources[handle] = known == code().sources.end() ? nullptr : known->second;
}

void forget_source(const void* handle) {
  std::scoped_lock lock(code().mutex);
  HeldRef source = code().sources[handle];
  std::erase_if(code().sources, [&](const auto& entry) { return entry.second == source; });
  ++code().generation;
}

bool defines(std::string_view cubin, const std::string& symbol) {
  if (!cubin.starts_with(ELFMAG)) return false;
  const char* elf = &cubin.front();
  size_t index = read_at<Elf64_Ehdr>(elf).e_shstrndx;
  Elf64_Shdr names = section_at(elf, index == SHN_XINDEX ? section_at(elf, 0).sh_link : index);
  return cubin.substr(names.sh_offset, names.sh_size).find(".text." + symbol + '\0') != std::string_view::npos;
}

CUmodule module_of(CUfunction function) {
  CUmodule module = nullptr;
  return RECORDER_DRIVER(cuFuncGetModule)(&module, function) == CUDA_SUCCESS ? module : nullptr;
}

}  // namespace

void watch_code(Handlers& handlers) {
  for (const char* name : {"cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary", "cuLibraryLoadData"})
    on_load(handlers, name, hold_image);
  for (const char* name : {"cuModuleLoad", "cuLibraryLoadFromFile"}) on_load(handlers, name, hold_file);
  // The parameters of each group start alike.
  for (const char* name : {"cuLibraryGetKernel", "cuLibraryGetModule", "cuKernelGetFunction", "cuModuleGetFunction"})
    on_success<cuLibraryGetModule_params>(handlers, name, [](const auto& call) { inherit(*call.pMod, call.library); });
  for (const char* name : {"cuModuleUnload", "cuLibraryUnload"})
    on_success<cuModuleUnload_params>(handlers, name, [](const auto& call) { forget_source(call.hmod); });
  for (const char* name : {"cuModuleGetGlobal_v2", "cuLibraryGetGlobal"})
    on_success<cuModuleGetGlobal_v2_params>(handlers, name, [](const auto& call) {
      std::scoped_lock lock(code().mutex);
      code().known_to_host.insert(call.name);
    });
}

void forget_code() {
  std::scoped_lock lock(code().mutex);
  code().cubins.clear();
  code().sources.clear();
  code().lent.clear();
}

void note_cubin(uint32_t module, std::string_view cubin) {
  HeldRef held = hold(std::string(cubin));
  just_loaded = {held};
  std::scoped_lock lock(code().mutex);
  code().cubins[module] = held;
}

void forget_cubin(uint32_t module) {
  std::scoped_lock lock(code().mutex);
  code().cubins.erase(module);
  ++code().generation;
}

uint64_t code_generation() { return code().generation; }

CUfunction function_of(CUfunction handle) {
  CUfunction function = handle;
  if (!module_of(handle)) RECORDER_DRIVER(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(handle));
  return function;
}

Answer code_of(CUfunction handle, const std::string& symbol) {
  CUmodule module = module_of(function_of(handle));
  std::scoped_lock lock(code().mutex);
  HeldRef source = code().sources[handle] ? code().sources[handle] : code().sources[module];
  Answer answer{.source = source ? source->image() : Image{}};
  code().lent = {source};
  for (const auto& [number, cubin] : code().cubins) {
    if ((source && cubin->source != 0 && cubin->source != source->number) || !defines(cubin->bytes, symbol)) continue;
    answer.cubins.push_back(cubin->image());
    code().lent.push_back(cubin);
  }
  return answer;
}

Answer variable_of(CUfunction handle, const std::string& symbol) {
  CUdeviceptr address = 0;
  size_t size = 0;
  if (RECORDER_DRIVER(cuModuleGetGlobal)(&address, &size, module_of(function_of(handle)), symbol.c_str()) !=
      CUDA_SUCCESS)
    return {};
  std::scoped_lock lock(code().mutex);
  return {.variable = {address, size}, .is_known_to_host = code().known_to_host.contains(symbol)};
}

}  // namespace ptxlab::recorder
