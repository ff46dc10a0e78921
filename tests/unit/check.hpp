#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace ptxlab {

inline std::string test_data(const std::string& name) { return read_file(std::string(PTXLAB_TEST_DATA) + "/" + name); }

// The message of the Error that `action` throws; empty if it throws none.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

// A seeded property test: a failure names the seed that shows it.
inline void for_seeds(uint64_t count, const std::function<void(Random&)>& property) {
  for (uint64_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    property(random);
  }
}

}  // namespace ptxlab
