// How large an input may be. docs/files.md lists these.
#pragma once

#include <cstddef>

namespace ptxlab {

constexpr size_t most_settings_bytes = size_t{1} << 20;  // ptxlab.toml, a profile or a response file
constexpr size_t most_source_bytes = size_t{64} << 20;
constexpr size_t most_text_bytes = size_t{512} << 20;  // PTX, JSON, a baseline, or whatever comes through a pipe
constexpr size_t most_array_bytes = size_t{4} << 30;
constexpr int deepest_nesting = 200;

}  // namespace ptxlab
