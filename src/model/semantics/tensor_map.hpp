#pragma once

#include <cstddef>

// Where the fields of a tensor map lie among its bits. The manual calls it opaque. This is how `tensormap.replace` and
// the driver lay it out for sm_90.
namespace ptxlab::semantics::tensor_map {

constexpr size_t bytes = 128;
constexpr size_t most_axes = 5;

struct Field {
  int first = 0;
  int bits = 0;

  constexpr Field operator[](size_t axis) const { return {first + static_cast<int>(axis) * bits, bits}; }
};

constexpr Field address{0, 64};
constexpr Field mode{64, 4};  // 0 for tiles
constexpr Field last_axis{68, 3};
constexpr Field element_type{71, 4};  // numbered as `.elemtype` is
constexpr Field interleaving{75, 2};
constexpr Field swizzle{77, 2};
constexpr Field fills_with_nan{79, 1};
constexpr Field rounds_to_tf32{80, 1};
// These have one for each axis. A stride counts 16 bytes, and is that of the next axis.
constexpr Field low_stride{96, 32};
constexpr Field high_stride{224, 4};
constexpr Field last_in_tensor{256, 32};
constexpr Field elements_skipped{416, 3};
constexpr Field last_in_box{440, 8};

}  // namespace ptxlab::semantics::tensor_map
