#pragma once

#include <map>
#include <vector>

#include "base/location.hpp"
#include "code/binary/cubin.hpp"

namespace ptxlab::binary {

// Which line each instruction came from, as `-lineinfo` records it.
class LineTable {
 public:
  enum class Of { source, ptx };
  explicit LineTable(const Cubin& cubin, Of lines = Of::source);

  // For inlined code, the innermost line that is not in a system header.
  SourceLine find(uint32_t code_section, uint64_t offset) const;

  struct Row {
    uint64_t offset = 0;
    uint32_t file = 0;
    int line = 0;
  };

 private:
  std::vector<std::string> files_{""};
  std::map<uint32_t, std::vector<Row>> rows_;
};

}  // namespace ptxlab::binary
