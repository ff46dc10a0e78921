#include "code/sass/listing.hpp"

#include "code/sass/registers.hpp"
#include "target.hpp"

void parse_input(const std::string& input) {
  using namespace ptxlab::sass;
  parse_liveness(input);
  Listing listing;
  for (std::string_view line : ptxlab::lines_of(input))
    if (auto instruction = parse_line(line)) listing.push_back(*instruction);
  for (size_t position = 0; position < listing.size(); ++position) {
    registers_of(listing[position]);
    if (auto constant = listing[position].constant()) index_range(listing, position, constant->index);
  }
  parse_listing(input, std::string(listing.size() * instruction_bytes, '\1'), 0);
}
