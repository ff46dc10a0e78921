// Holds ptxlab's readers against whole libraries: every PTX module must parse, and what we read from an instruction's
// bits must agree with nvdisasm, and so must the peak of live registers where we work it out.
//
//   library_checks ptx|bits|live [--every N] FILE...
#include <atomic>
#include <iostream>

#include "analysis/diff/ptx_form.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "code/binary/fatbin.hpp"
#include "code/load/kernel.hpp"
#include "code/ptx/module.hpp"
#include "code/sass/liveness.hpp"

namespace {

using namespace ptxlab;
using binary::Image;

std::vector<Image> every_nth(const std::string& path, Image::Kind kind, size_t step) {
  Bytes file = Bytes::map_file(path);
  if (extension_of(path) == ".ptx") return {{.kind = Image::Kind::ptx, .stored = file}};
  std::map<binary::Arch, size_t> seen;
  auto images = binary::images_in(file);
  std::erase_if(images, [&](const Image& image) { return image.kind != kind || seen[image.arch]++ % step != 0; });
  return images;
}

void check_ptx(const std::string& path, size_t step) {
  auto images = every_nth(path, Image::Kind::ptx, step);
  std::atomic<int64_t> instructions = 0;
  parallel_for(images.size(), [&](size_t index) {
    Bytes text = images[index].unpack();
    auto module = ptx::parse(text.view(), text.place());
    for (const auto& function : module.functions) instructions += std::ssize(function.body);
  });
  std::cout << sformat("{}: {} PTX modules with {} instructions parse\n", file_name(path), images.size(),
                       instructions.load());
}

bool bits_agree(const sass::Instruction& instruction) {
  const sass::Word& word = instruction.word;
  if (instruction.opcode == "STL" || instruction.opcode == "LDL")
    return word.is_local_store() == (instruction.opcode == "STL") &&
           word.local_access_bytes() == instruction.access_bytes();
  bool calls_register = instruction.opcode == "CALL" && !instruction.operands.empty() &&
                        contains("RU", instruction.operands[0].substr(0, 1));
  if (calls_register && !word.is_indirect_call()) return false;
  auto constant = instruction.constant();
  return !constant ||
         (word.may_read_bank(constant->bank) && ((word.constant_offset() - constant->offset) & 0xffff) == 0);
}

// A sample of each cubin's functions, decoded.
struct Sample {
  std::vector<std::shared_ptr<load::Module>> modules;
  std::vector<load::SectionRef> sections;
};

Sample sample_of(const std::string& path, size_t step) {
  constexpr size_t most_bytes_a_cubin = 60'000;
  std::vector<std::shared_ptr<load::Module>> modules;
  std::vector<load::SectionRef> sections;
  for (const Image& image : every_nth(path, Image::Kind::cubin, step)) {
    auto& module = modules.emplace_back(std::make_shared<load::Module>(image.unpack()));
    size_t bytes = 0;
    for (const auto& [section, function] : module->cubin.functions())
      if (size_t size = module->cubin.section(section).size; bytes + size < most_bytes_a_cubin) {
        bytes += size;
        sections.emplace_back(module.get(), section);
      }
  }
  load::decode(toolchain::Toolchain(Cache()), sections);
  return {modules, sections};
}

void check_live(const std::string& path, size_t step) {
  auto [modules, sections] = sample_of(path, step);
  std::vector<toolchain::FunctionRef> functions;
  std::map<const binary::Function*, sass::Liveness> ours;
  for (auto [module, section] : sections) {
    const binary::Function& function = module->cubin.functions().at(section);
    auto own =
        function.is_kernel && module->listing(section) ? sass::liveness_of(*module->listing(section)) : std::nullopt;
    if (!own) continue;
    ours[&function] = std::move(*own);
    functions.emplace_back(&module->cubin, &function);
  }
  auto theirs = live_registers(toolchain::Toolchain(Cache(Cache::default_folder())), functions);
  auto peak = [](const sass::Liveness& all) {
    return all.empty() ? 0 : std::ranges::max(all, {}, &sass::LiveRegisters::count).count;
  };
  size_t wrong = 0;
  for (auto [module, section] : sections) {
    const binary::Function* function = &module->cubin.functions().at(section);
    if (!ours.contains(function) || peak(ours[function]) == peak(theirs[function])) continue;
    ++wrong;
    auto [own, other] = std::ranges::mismatch(ours[function], theirs[function], {}, &sass::LiveRegisters::marks,
                                              &sass::LiveRegisters::marks);
    if (other == theirs[function].end()) continue;
    std::cerr << sformat("{} {}: {} for {}, first at {}\n|{}\n|{}\n", module->cubin.arch().name(), function->name,
                         peak(ours[function]), peak(theirs[function]),
                         module->listing(section)->at(own - ours[function].begin()).text(), own->marks, other->marks);
  }
  if (wrong > 0) throw Error("{}: {} of {} peaks are not nvdisasm's", path, wrong, ours.size());
  std::cout << sformat("{}: the peaks of {} kernels, of {}, agree with nvdisasm\n", file_name(path), ours.size(),
                       sections.size());
}

void check_bits(const std::string& path, size_t step) {
  auto [modules, sections] = sample_of(path, step);
  size_t count = 0;
  for (auto [module, section] : sections) {
    if (!module->listing(section)) throw Error("{}: {}", path, module->decoded[section].problem);
    for (const auto& instruction : *module->listing(section)) {
      if (!bits_agree(instruction))
        throw Error("{}: {}: the bits of {} were misread", path, module->cubin.arch().name(), instruction.text());
      ++count;
    }
  }
  std::cout << sformat("{}: the bits of {} instructions agree with nvdisasm\n", file_name(path), count);
}

}  // namespace

int main(int count, char** words) {
  try {
    Strings arguments(words + 1, words + count);
    bool is_sampled = arguments.size() > 2 && arguments[1] == "--every";
    auto step = static_cast<size_t>(std::max<int64_t>(is_sampled ? parse_integer(arguments[2]).value_or(1) : 1, 1));
    for (size_t index = is_sampled ? 3 : 1; index < arguments.size(); ++index)
      (arguments[0] == "ptx" ? check_ptx : arguments[0] == "live" ? check_live : check_bits)(arguments[index], step);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
