#pragma once

#include <set>

#include "code/binary/fatbin.hpp"
#include "code/load/kernel.hpp"

namespace ptxlab::load {

// A module that may still be packed in its file.
struct Unit {
  std::string file;
  binary::Image image;
  std::shared_ptr<Module> compiled;  // of one that was built from source
  std::string place;                 // of its file, within the folder or repository that was given

  binary::Arch arch() const { return image.arch; }
  bool is(binary::Image::Kind kind) const { return image.kind == kind; }
  // Of a cubin. Each call unpacks it anew.
  std::shared_ptr<Module> open() const { return compiled ? compiled : std::make_shared<Module>(image.unpack()); }
};

Unit unit_of(const std::shared_ptr<Module>& compiled, const std::string& file, const std::string& place);

constexpr const char* spare_ptx_note =
    "PTX that is stored beside machine code for its architecture was not compared; --arch compute_NN compares it";
std::string left_out_note(const Strings& archs);

struct Catalogue {
  std::vector<Unit> units;
  Strings sources;  // of a folder that holds nothing built
  Strings notes;    // on what was left out
};

// The device code in a built file, or in all the files of a folder. PTX counts only where no machine code for its
// architecture lies beside it, or where `archs` asks for it as compute_NN. Throws if one of `archs` is missing.
Catalogue read_catalogue(const std::string& path, const std::vector<binary::Arch>& archs);

// The path of a file from the folder that holds it; empty if `input` is that file itself.
std::string place_in(const std::string& input, const std::string& file);

// sm_90 takes in sm_90a; sm_90a only itself.
bool is_wanted(binary::Arch arch, const std::vector<binary::Arch>& archs);

// A PTX file's bytes, however it was saved, as ptxas wants them.
std::string ptx_text(std::string_view bytes, const std::string& name);
binary::Arch target_of(const ptx::Module& module);

struct Occurrence {
  binary::Arch arch;
  std::string_view symbol;
  bool is_linker_input = false;
};

// A linked program also keeps the linker's input, in which its kernels stand a second time. This drops those whose
// linked form is among `kernels` or `others`.
template <class T, class Describe>
void drop_linker_inputs(std::vector<T>& kernels, const std::vector<T>& others, Describe describe) {
  if (std::ranges::none_of(kernels, [&](const T& kernel) { return describe(kernel).is_linker_input; })) return;
  std::set<std::pair<binary::Arch, std::string>> linked;
  for (const auto* list : {&std::as_const(kernels), &others})
    for (const T& kernel : *list)
      if (Occurrence found = describe(kernel); !found.is_linker_input) linked.emplace(found.arch, found.symbol);
  std::erase_if(kernels, [&](const T& kernel) {
    Occurrence found = describe(kernel);
    return found.is_linker_input && linked.contains({found.arch, std::string(found.symbol)});
  });
}

}  // namespace ptxlab::load
