// Holds ptxlab's readers against whole libraries: every PTX module must parse, and what we read from an instruction's
// bits must agree with nvdisasm.
//
//   library_checks ptx|bits [--every N] FILE...
#include <atomic>
#include <iostream>

#include "analysis/diff/ptx_form.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "code/binary/fatbin.hpp"
#include "code/load/kernel.hpp"
#include "code/ptx/module.hpp"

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

void check_bits(const std::string& path, size_t step) {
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
      (arguments[0] == "ptx" ? check_ptx : check_bits)(arguments[index], step);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
