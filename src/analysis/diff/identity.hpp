#pragma once

#include "base/bytes.hpp"
#include "code/load/kernel.hpp"

namespace ptxlab::diff {

// A function or variable that an unlinked (-rdc) module offers to the others of its build.
struct Export {
  Digest digest;
  Strings externs;
};

// By architecture and stable symbol. Inline functions, and separate programs in one folder, repeat a name.
using Exports = std::multimap<std::pair<binary::Arch, std::string>, Export>;

Exports exports_of(const load::Module& module);

// Covers all that these symbols lead to in the build; zero if the build defines none of them.
Digest linked_digest(const Exports& exports, binary::Arch arch, Strings externs);

// All that decides what a kernel does and how it may be launched, in a form that does not depend on the rest of its
// module.
struct Identity {
  struct Body {
    uint32_t section = 0;
    std::vector<sass::Word> words;             // with the offsets into shared constant banks cleared
    std::map<size_t, std::string> references;  // by instruction: what such an offset, or a relocation, stands for
  };

  std::vector<Body> bodies;  // the kernel, then the callees that have sections of their own
  std::map<std::string, std::string> attributes;
  std::map<std::string, Digest> data;
  Strings externs;  // symbols that the module leaves to the linker or the driver
  // False if a bank was taken whole for want of a listing. Equal digests still mean identical kernels, but unequal ones
  // no longer mean a change.
  bool is_precise = true;

  Digest digest() const;
  Digest digest_without_schedule() const;
  // All but the instructions' own bits.
  Digest surroundings() const;
  // Equal for any two kernels that are the same up to register names, scheduling or bank layout, precise or not.
  Digest outline() const;
};

// Stands among the externs of unlinked code that calls through a pointer.
constexpr const char* any_function = "any function, through a pointer";

// Identifies the kernels of one module, sharing the work that does not depend on the kernel.
class Identifier {
 public:
  explicit Identifier(const load::Module& module) : module_(module) {}

  // As precise as the listings decoded so far allow.
  Identity identify(const binary::Function& kernel);
  Identity identify_variable(uint32_t symbol);
  // The sections to decode for a precise identity; with `all`, every code section that the kernel may reach.
  std::vector<uint32_t> sections_to_decode(const binary::Function& kernel, bool all) const;

 private:
  Identity completed(Identity identity);

  const load::Module& module_;
  std::optional<Digest> whole_banks_;
};

}  // namespace ptxlab::diff
