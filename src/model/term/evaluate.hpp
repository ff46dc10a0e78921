#pragma once

#include "model/term/primitive.hpp"

// What each primitive computes. Operands and results have zeros above their width.
namespace ptxlab::term {

constexpr int lane_count = 32;
struct alignas(64) Lanes : std::array<uint64_t, lane_count> {};

// The result may be one of the operands.
using LaneFunction = void (*)(const Primitive&, Lanes& result, const Lanes& a, const Lanes& b, const Lanes& c);
using ScalarFunction = uint64_t (*)(const Primitive&, uint64_t a, uint64_t b, uint64_t c);

struct Evaluator {
  LaneFunction lanes = nullptr;
  ScalarFunction scalar = nullptr;
};

// For any primitive but `variable` and `read`.
Evaluator evaluator_for(const Primitive& primitive);

inline uint64_t evaluate(const Primitive& primitive, uint64_t a, uint64_t b = 0, uint64_t c = 0) {
  return evaluator_for(primitive).scalar(primitive, a, b, c);
}

// Any primitive that takes or gives floats, and `approximate`.
uint64_t evaluate_float(const Primitive& primitive, uint64_t a, uint64_t b, uint64_t c);

}  // namespace ptxlab::term
