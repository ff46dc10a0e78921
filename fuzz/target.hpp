#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

// Each target defines this. It may throw a located Error, and do nothing else that is bad.
void parse_input(const std::string& input);

// NOLINTNEXTLINE(misc-definitions-in-headers): each program includes this once.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    parse_input({reinterpret_cast<const char*>(data), size});
  } catch (const ptxlab::Error&) {
    return 0;
  }
  return 0;
}
