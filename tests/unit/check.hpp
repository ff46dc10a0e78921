#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace ptxlab {

// The tests are built into build/bin, and find the rest from there, so that they can be carried to a machine with a
// GPU.
inline std::string test_program() { return folder_of(real_path("/proc/self/exe")) + "/ptxlab"; }
inline std::string test_file(const std::string& name) {
  std::string beside = real_path(folder_of(test_program()) + "/../../tests/" + name);
  return is_file(beside) ? beside : folder_of(folder_of(__FILE__)) + "/" + name;
}
inline std::string test_data(const std::string& name) { return read_file(test_file("data/" + name)); }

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
