#pragma once

#include "diff/record.hpp"

namespace ptxlab::diff {

// A build as text: a line a kernel, sorted, with its resources and the digests of its identity. The digests are part of
// the format: a change to what an Identity hashes needs a new version.
bool is_baseline(std::string_view text);
// The records must be precise.
std::string write_baseline(const Records& records);
Records read_baseline(std::string_view text, const std::string& name);

}  // namespace ptxlab::diff
