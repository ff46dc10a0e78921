#pragma once

#include "engine/cpu/unknown_values.hpp"

namespace ptxlab::cpu {

using Words = std::array<Word, 3>;

// What the float steps make of unknowns, with nothing rounded.
class UnknownFloats {
 public:
  explicit UnknownFloats(UnknownValues& values) : values_(values), reals_(values.reals()) {}

  // Nothing unless the word is one finite float of this format.
  std::optional<algebra::Real> real_in(const Word& word, Format format);
  // `plain` is what the step gives on the bits alone.
  Word apply(const semantics::Program& program, const Step& step, const Words& operands, uint64_t plain);
  // Nothing unless both are finite floats.
  std::optional<Word> choose(const algebra::Real& truth, const Word& first, const Word& second, Format format);
  // A known truth loses its tag.
  Word truth(algebra::Real real);

  // By constant, what it was taken to stand for: "1/3".
  const std::map<std::string, std::string>& readings() const { return readings_; }

 private:
  using Arguments = std::array<algebra::Real, 3>;
  struct Constant {
    algebra::Real value;
    std::optional<algebra::Real> inverse;
    std::pair<std::string, std::string> reading;  // empty if it stands for itself
  };

  Constant& constant(Format format, uint64_t bits);
  Constant read_constant(Format format, uint64_t bits);
  static std::optional<Word> with_infinity(const term::Primitive& primitive, const Words& operands);
  std::optional<algebra::Real> arithmetic(const term::Primitive& primitive, const Words& operands, const Arguments& in);
  std::optional<algebra::Real> quotient(const algebra::Real& a, const Word& divisor, const algebra::Real& b,
                                        Format format);
  std::optional<algebra::Real> call(const term::Primitive& primitive, const Words& operands, const Arguments& in);
  std::optional<algebra::Real> root(const Word& operand, const algebra::Real& a, Format format);
  std::optional<algebra::Real> power(const algebra::Real& base, double exponent);
  algebra::Real exp(const algebra::Real& a) { return reals_.exp2(reals_.multiply(a, reals_.log2_of_e())); }

  UnknownValues& values_;
  algebra::Reals& reals_;
  std::map<std::pair<Format, uint64_t>, Constant> constants_;
  std::map<std::string, std::string> readings_;
};

// Tells apart all primitives that are not the same function.
algebra::Residue name_of_function(const term::Primitive& primitive);

}  // namespace ptxlab::cpu
