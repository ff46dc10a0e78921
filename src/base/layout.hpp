#pragma once

#include <memory>
#include <vector>

#include "base/scalar.hpp"

namespace ptxlab {

struct Layout;

// A scalar, a pointer, or an array of either, somewhere inside a type.
struct Field {
  std::string path;  // ".position.x"; empty if the type is this field itself
  uint64_t offset = 0;
  Scalar type = Scalar::u8;
  uint64_t count = 1;
  bool is_pointer = false;
  std::shared_ptr<const Layout> target;  // of a pointer; null if it is void or unknown
  std::vector<int64_t> choices;          // of an enum
  bool is_gap = false;                   // bytes that no member covers
};

// A C++ type, flattened to what lies where.
struct Layout {
  std::string name;
  uint64_t size = 0;
  std::vector<Field> fields;

  static Layout of(Scalar type);
  bool holds_pointers() const;
  // With a field for the padding too, so that no byte is left out.
  Layout with_gaps() const;
  // Types with the same shape can be given the same bytes. Names and qualifiers are no part of it.
  std::string shape() const;

  // Calls visit(byte offset, field) for each scalar in `bytes` bytes of such values. Padding is skipped.
  template <class Visit>
  void each_scalar(uint64_t bytes, Visit visit) const {
    for (uint64_t start = 0; size > 0 && start + size <= bytes; start += size)
      for (const Field& field : fields)
        for (uint64_t i = 0, step = size_of(field.type); i < field.count; ++i)
          visit(start + field.offset + i * step, field);
  }
  // "[3].x" for the scalar at this byte of an array.
  std::string path_at(uint64_t offset) const;
};

struct Parameter {
  std::string name;
  uint32_t offset = 0;  // from the first parameter
  Layout type;
  bool is_typed = false;  // false when only the size is known, and the type is a guess
};

}  // namespace ptxlab
