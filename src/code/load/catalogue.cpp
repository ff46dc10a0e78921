#include "code/load/catalogue.hpp"

#include <filesystem>
#include <set>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pasted_text.hpp"
#include "code/binary/fatbin.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::load {
namespace {

using binary::Image;

// In order, and each once however many links lead to it.
Strings files_under(const std::string& folder, Strings& notes) {
  namespace fs = std::filesystem;
  std::set<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error); !error && entry != fs::recursive_directory_iterator();
       entry.increment(error)) {
    // CMake's test of the compiler is no part of the project.
    if (one_of(entry->path().filename().string(), {".git", "CompilerIdCUDA"})) entry.disable_recursion_pending();
    std::string path = entry->path().string();
    if (is_file(path)) paths.insert(path);
    if (is_folder(path) && !(real_path(path) + "/").starts_with(real_path(folder) + "/"))
      notes.push_back(sformat("{} is a link to a folder elsewhere, so nothing in it was compared", path));
  }
  if (error) throw Error("{}: {}", folder, error.message());
  std::set<std::string> seen;
  Strings files;
  std::ranges::copy_if(paths, std::back_inserter(files),
                       [&](const std::string& path) { return seen.insert(real_path(path)).second; });
  return files;
}

void add_container(const std::string& path, const Bytes& content, Catalogue& catalogue) {
  for (auto& image : binary::images_in(content)) catalogue.units.push_back({path, std::move(image)});
}

void add_ptx_file(const std::string& path, const Bytes& content, Catalogue& catalogue) {
  Image image{.kind = Image::Kind::ptx, .stored = content, .size = content.size()};
  image.arch = target_of(ptx::parse(content.view(), path));
  image.arch.is_ptx = true;
  image.has_cubin_beside = is_file(path.substr(0, path.size() - 4) + ".cubin");
  catalogue.units.push_back({path, std::move(image)});
}

void add_folder(const std::string& folder, Catalogue& catalogue) {
  for (const auto& path : files_under(folder, catalogue.notes)) {
    Bytes content = Bytes::map_file(path);
    std::string extension = extension_of(path);
    bool is_32_bit = binary::Elf::recognises(content.view()) && content.view().substr(4, 1) == "\1";
    if (extension == ".cu")
      catalogue.sources.push_back(path);
    else if (extension == ".ptx")
      add_ptx_file(path, {path, ptx_text(content.view(), path)}, catalogue);
    else if (content.view().starts_with("!<thin>"))
      catalogue.notes.push_back(
          sformat("{} is a thin archive, so its members count only if they lie in {}", path, folder));
    else if ((binary::is_container(content.view()) && !is_32_bit) || one_of(extension, {".cubin", ".fatbin"}))
      add_container(path, content, catalogue);
  }
  if (catalogue.units.empty() || catalogue.sources.empty()) return;
  catalogue.notes.push_back(sformat("{} holds built code such as {}, so its {} not compiled", folder,
                                    file_name(catalogue.units[0].file),
                                    catalogue.sources.size() == 1 ? ".cu file was" : ".cu files were"));
  catalogue.sources.clear();
}

}  // namespace

Unit unit_of(const std::shared_ptr<Module>& compiled, const std::string& file, const std::string& place) {
  Image image{.arch = compiled->job->arch, .stored = compiled->cubin.elf().image()};
  if (compiled->ships_as_ptx)
    image = {Image::Kind::ptx, *compiled->ships_as_ptx, {"the PTX of " + file, compiled->ptx_text}};
  return {file, image, compiled, place};
}

std::string left_out_note(const Strings& archs) { return "--arch left out the code for " + listed(archs, 20); }

std::string ptx_text(std::string_view bytes, const std::string& name) {
  require_at_most(most_text_bytes, bytes.size(), name);
  return tidy_or_refuse(decode_text(bytes, name).text, Syntax::ptx, name);
}

binary::Arch target_of(const ptx::Module& module) {
  auto word = std::ranges::find_if(module.target, [](const std::string& each) { return each.starts_with("sm_"); });
  return word == module.target.end() ? binary::Arch{} : binary::Arch::parse(*word);
}

std::string place_in(const std::string& input, const std::string& file) {
  return is_folder(input) ? std::filesystem::path(real_path(file)).lexically_relative(real_path(input)).string() : "";
}

bool is_wanted(binary::Arch arch, const std::vector<binary::Arch>& archs) {
  return archs.empty() || std::ranges::any_of(archs, [&](binary::Arch wanted) {
           return wanted.number == arch.number && wanted.is_ptx == arch.is_ptx &&
                  (wanted.suffix == 0 || wanted.suffix == arch.suffix);
         });
}

Catalogue read_catalogue(const std::string& path, const std::vector<binary::Arch>& archs) {
  Catalogue catalogue;
  if (is_folder(path))
    add_folder(path, catalogue);
  else
    add_container(path, Bytes::map_file(path), catalogue);
  if (!catalogue.sources.empty()) return catalogue;
  std::set<binary::Arch> held;
  for (const Unit& unit : catalogue.units) held.insert(unit.arch());
  for (size_t index = 0; index < catalogue.units.size(); ++index) {
    Unit& unit = catalogue.units[index];
    unit.place = index > 0 && unit.file == catalogue.units[index - 1].file ? catalogue.units[index - 1].place
                                                                           : place_in(path, unit.file);
  }
  if (held.empty()) throw Error("{} holds no GPU code", path);
  for (auto arch : archs) {
    if (std::ranges::any_of(held, [&](binary::Arch other) { return is_wanted(other, {arch}); })) continue;
    Strings names;
    for (auto other : held) names.push_back(other.name());
    throw Error("{} holds no code for {}, only for {}", path, arch.name(), listed(names, 20));
  }
  Strings left_out;
  std::erase_if(catalogue.units, [&](const Unit& unit) {
    bool is_spare_ptx =
        unit.is(Image::Kind::ptx) && archs.empty() && (unit.image.has_cubin_beside || unit.image.is_linker_input);
    if (is_spare_ptx) add_once(catalogue.notes, spare_ptx_note);
    if (!is_wanted(unit.arch(), archs) && !(unit.is(Image::Kind::ptx) && unit.image.has_cubin_beside))
      add_once(left_out, unit.arch().name());
    // What the linker made of LTO IR is in the same file.
    return is_spare_ptx || !is_wanted(unit.arch(), archs) ||
           (unit.is(Image::Kind::unreadable) && unit.image.is_linker_input);
  });
  if (!left_out.empty()) catalogue.notes.push_back(left_out_note(left_out));
  return catalogue;
}

}  // namespace ptxlab::load
