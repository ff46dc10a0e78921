#pragma once

#include <vector>

#include "support/bytes.hpp"

namespace ptxlab::binary {

// The records of `.nv.info`, `.nv.info.KERNEL` and `.nv.compat`.
enum class AttributeId : uint8_t {
  max_threads = 0x05,
  parameter_bank = 0x0a,
  required_threads = 0x10,
  frame_size = 0x11,
  stack_size = 0x12,
  parameter = 0x17,
  registers = 0x2f,
  cluster_shape = 0x3d,
  large_parameter = 0x45,
  barriers = 0x4c,
  annotations = 0x55,
};

struct Attribute {
  AttributeId id;
  uint32_t value = 0;  // of a record without payload; 1 for a bare flag
  Bytes payload;
};

std::vector<Attribute> read_attributes(const Bytes& section);

// False for what follows from the code, names the toolchain, or is read into a field of its own. An attribute that we
// do not know counts, since ignoring it could hide a change.
bool affects_launch(AttributeId id);
std::string attribute_name(AttributeId id);
// Empty for a value that means the same as the attribute's absence.
std::string attribute_text(const Attribute& attribute);

}  // namespace ptxlab::binary
