#pragma once

#include <deque>

#include "base/bytes.hpp"
#include "code/load/kernel.hpp"

namespace ptxlab::diff {

// Collects the functions and data that a kernel can reach, and names each in a way that does not depend on where the
// module happens to keep it.
class Reach {
 public:
  // `kernel` is the symbol whose own static variables go by content alone; it may be empty.
  Reach(const binary::Cubin& cubin, std::string_view kernel) : cubin_(cubin), kernel_(kernel) {}

  std::string function(uint32_t section);
  std::string relocation(const binary::Relocation& relocation);
  // What lies in bytes [begin, end) of a section, placed relative to `origin`.
  std::string range(uint32_t section, int64_t begin, int64_t end, int64_t origin);
  // Just these variables of the section, placed relative to `origin`.
  std::string variables(uint32_t section, const Strings& symbols, int64_t origin);
  void whole_section(uint32_t section, const std::string& label);
  void address_taken_functions();

  // Code sections in the order found. Reading their code may find more.
  const std::vector<uint32_t>& functions() const { return functions_; }
  // Follows the pointers in the variables found so far.
  void follow_pointers();
  const std::map<std::string, Digest>& data() const { return data_; }

  const Strings& externs() const { return externs_; }
  std::string variable(uint32_t symbol);

 private:
  Digest content(uint32_t section, uint64_t begin, uint64_t size);

  const binary::Cubin& cubin_;
  std::string_view kernel_;
  std::vector<uint32_t> functions_;
  std::map<uint32_t, std::string> labels_;  // by symbol
  std::deque<uint32_t> unread_;
  std::map<std::string, Digest> data_;
  Strings externs_;
  int private_count_ = 0;
};

}  // namespace ptxlab::diff
