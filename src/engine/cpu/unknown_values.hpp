#pragma once

#include "engine/algebra/reals.hpp"
#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {

// What a register holds. The bits of a byte with a tag mean nothing.
struct Word {
  uint64_t bits = 0;
  Tags tags{};

  bool is_known() const { return !has_tag(tags); }
};

// A value that depends on the inputs, or that no float holds exactly. A tag is its number, and which byte of it.
struct Unknown {
  enum class Kind : uint8_t {
    input_float,
    computed_float,  // a real number. Its bits would depend on rounding, so they may not be looked at
    integer,         // any other bits: a function of the inputs of which nothing is known
    truth,
    lost,  // nothing can be said of it, which matters only if it decides something or is an output
  };

  algebra::Real real;
  Kind kind = Kind::lost;
  Format format = Format::none;
  bool is_marked = false;
  uint32_t detail = 0;  // the number of its reason for being lost, or of its slopes if it is an affine integer

  bool is_float() const { return kind == Kind::input_float || kind == Kind::computed_float; }
};

// Owns the unknowns of one run.
class UnknownValues {
 public:
  explicit UnknownValues(algebra::Reals& reals) : reals_(reals) { values_.emplace_back(); }

  algebra::Reals& reals() { return reals_; }
  const Unknown& at(Tag tag) const { return values_[tag / 8]; }
  static int byte_of(Tag tag) { return static_cast<int>(tag % 8); }

  Word make(Unknown value, int bits);
  Word computed(algebra::Real real, Format format) {
    return make({std::move(real), Unknown::Kind::computed_float, format}, bits_of(format));
  }
  // The reason follows the name of a side: "makes a float from bits".
  Tag lose(const char* reason, const semantics::Program* program = nullptr, const Step* step = nullptr);
  // The first such tag, or 0.
  Tag lost_in(const Word& word) const;
  std::string reason_for(Tag lost) const;

  // The float that starts at this byte, if all its bytes follow.
  const Unknown* float_at(const Tags& tags, size_t first) const {
    if (tags[first] == 0 || byte_of(tags[first]) != 0) return nullptr;
    const Unknown& value = at(tags[first]);
    size_t bytes = bits_of(value.format) / 8;
    if (!value.is_float() || first + bytes > tags.size()) return nullptr;
    for (size_t byte = 1; byte < bytes; ++byte)
      if (tags[first + byte] != tags[first] + byte) return nullptr;
    return &value;
  }
  // Whether they are surely the same bits, or the same byte of the same real number.
  bool is_same_byte(const Word& a, const UnknownValues& owner_of_b, const Word& b, size_t byte);

  // A collection: mark all that is still held, then sweep.
  bool needs_collection() const { return values_.size() - free_.size() > next_collection_; }
  void mark(Tag tag) { values_[tag / 8].is_marked = true; }
  void sweep(uint64_t holders);

 private:
  struct Reason {
    const char* text = "";
    const semantics::Program* program = nullptr;
    const Step* step = nullptr;
  };

  algebra::Reals& reals_;
  std::deque<Unknown> values_;
  std::vector<uint32_t> free_;
  uint64_t next_collection_ = 1 << 14;
  std::vector<Reason> reasons_;
  std::map<std::pair<const Step*, const char*>, Tag> lost_;
};

}  // namespace ptxlab::cpu
