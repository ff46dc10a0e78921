#pragma once

#include "load/kernel.hpp"
#include "support/hash.hpp"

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

}  // namespace ptxlab::diff
