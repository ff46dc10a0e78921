#pragma once

#include "binary/fatbin.hpp"

namespace ptxlab::binary {

// A cubin, a fatbin, an object file, a library, an executable or an archive.
bool is_container(std::string_view bytes);

// All the device code in it. Nothing is unpacked.
std::vector<Image> images_in(const Bytes& file);

}  // namespace ptxlab::binary
