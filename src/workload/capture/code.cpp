#include "workload/capture/code.hpp"

#include "base/error.hpp"

namespace ptxlab::capture {
namespace {

using binary::Image;

std::string text_of(const Bytes& bytes) { return std::string(bytes.view().substr(0, bytes.view().find('\0'))); }

const binary::Function* find_kernel(const binary::Cubin& cubin, const std::string& symbol) {
  for (const auto& [section, function] : cubin.functions())
    if (function.is_kernel && function.name == symbol) return &function;
  return nullptr;
}

// Of a fatbin's cubins, the one that the driver takes.
std::optional<Bytes> cubin_for(std::vector<Image> images, int capability, const std::string& symbol) {
  std::ranges::stable_sort(images, std::greater(), &Image::arch);
  for (const Image& image : images)
    if (image.kind == Image::Kind::cubin && image.arch.runs_on(capability))
      if (Bytes cubin = image.unpack(); find_kernel(binary::Cubin(cubin), symbol)) return cubin;
  return std::nullopt;
}

std::string ptx_of(const binary::Cubin& cubin, const Bytes& source, const std::vector<Image>& images) {
  if (std::string text = cubin.embedded_ptx(); !text.empty()) return text;
  if (!source.empty() && !binary::is_container(source.view())) return text_of(source);
  std::vector<Image> fitting;
  // PTX for any other architecture may have taken other branches of an #if.
  std::ranges::copy_if(images, std::back_inserter(fitting), [&](const Image& image) {
    return image.kind == Image::Kind::ptx && image.arch == cubin.ptx_arch();
  });
  return fitting.size() == 1 ? text_of(fitting[0].unpack()) : "";
}

}  // namespace

ProgramModule module_from(Bytes cubin) {
  auto module = std::make_shared<load::Module>(std::move(cubin));
  return {module, ptx_of(module->cubin, {}, {})};
}

load::Kernel ProgramModule::kernel(const std::string& symbol) const {
  const binary::Function* function = find_kernel(module->cubin, symbol);
  if (!function) throw Error("its module does not hold it");
  return {module, function, binary::KernelName(symbol)};
}

Strings ProgramModule::variables() const {
  Strings symbols;
  const binary::Cubin& cubin = module->cubin;
  for (const char* name : {".nv.constant3", ".nv.global", ".nv.global.init"}) {
    uint32_t section = cubin.elf().find(name);
    for (uint32_t index : cubin.variables(section)) {
      const binary::Symbol& symbol = cubin.symbols()[index];
      // The driver fills in the addresses of functions and of other variables, which hold in no other process.
      bool holds_addresses = std::ranges::any_of(cubin.relocations(section), [&](const binary::Relocation& each) {
        return each.offset - symbol.value < symbol.size;
      });
      if (symbol.size > 0 && !holds_addresses && !binary::is_unnamed_data(symbol.name) &&
          !symbol.name.starts_with("__cudart"))
        symbols.emplace_back(symbol.name);
    }
  }
  return symbols;
}

ProgramModule& ProgramCode::module_of(Process& process, const recorder::KernelStep& step, int capability) {
  recorder::Answer answer =
      process.ask({.kind = recorder::Question::Kind::code, .function = step.function, .symbol = step.symbol});
  std::vector<uint64_t> numbers = {answer.source.number, static_cast<uint64_t>(capability)};
  for (const recorder::Image& cubin : answer.cubins) numbers.push_back(cubin.number);
  ProgramModule*& known = known_[&process][numbers];
  if (known && find_kernel(known->module->cubin, step.symbol)) return *known;

  Bytes source("the code of " + step.symbol, process.image(answer.source));
  auto images = binary::is_container(source.view()) ? binary::images_in(source) : std::vector<Image>{};
  std::map<Digest, Bytes> loaded;
  for (const recorder::Image& image : answer.cubins) {
    Bytes cubin("the cubin of " + step.symbol, process.image(image));
    if (binary::Cubin(cubin).arch().runs_on(capability)) loaded[digest_of(cubin.view())] = cubin;
  }
  // What the driver loaded may have been linked or compiled since, so it goes first.
  auto cubin = loaded.size() == 1 ? loaded.begin()->second : cubin_for(images, capability, step.symbol);
  if (!cubin)
    throw Error("{}", loaded.empty() ? "the driver did not show its code"
                                     : "several modules define it, and the driver does not tell which ran");
  auto module = std::make_shared<load::Module>(*cubin);
  auto [entry, is_new] = modules_.try_emplace(digest_of(cubin->view()), ProgramModule{module});
  if (is_new) entry->second.ptx = ptx_of(module->cubin, source, images);
  known = &entry->second;
  return *known;
}

void ProgramCode::forget(const Process& process) { known_.erase(&process); }

}  // namespace ptxlab::capture
