#pragma once

#include <map>

#include "support/location.hpp"
#include "support/text.hpp"

namespace ptxlab {

// Lines of source files, read when first asked for.
class SourceFiles {
 public:
  // Empty if the line cannot be had.
  std::string line(const SourceLine& place);

 private:
  std::map<std::string, Strings> files_;
};

}  // namespace ptxlab
