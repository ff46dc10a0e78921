#pragma once

#include <filesystem>

#include "support/hash.hpp"
#include "support/text.hpp"

namespace ptxlab::toolchain {

// The files that a make rule from `nvcc -MD` lists, as absolute paths.
Strings parse_dependencies(std::string_view rule, const std::string& folder);

// Changes when one of the files does, or when a new file in one of the folders could be included in its place.
Digest dependency_digest(const Strings& files, const Strings& search_folders);

// Code that uses __has_include also depends on files that do not exist, and no list names those.
bool tests_for_headers(const Strings& files);

// False if one was saved while the compiler ran, or cannot be found: what the compiler read is then not known.
bool all_older_than(const Strings& files, std::filesystem::file_time_type start);

}  // namespace ptxlab::toolchain
