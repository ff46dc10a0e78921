#include "code/binary/fatbin.hpp"

#include "target.hpp"

void parse_input(const std::string& input) {
  for (const auto& image : ptxlab::binary::images_in({"input", input})) image.unpack();
}
