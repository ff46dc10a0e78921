#pragma once

#include <memory>

#include "launch/formats.hpp"
#include "launch/plan.hpp"
#include "term/graph.hpp"

namespace ptxlab::symbolic {

// What --assume states of the inputs: a C expression over scalars, `in[i]` for every element, and `in[3]` for one.
struct Condition {
  struct Reference {
    term::Term variable;
    size_t argument = 0;
    bool is_each = false;  // element i
    uint64_t offset = 0;   // from the start of that element, or else of the argument
    launch::Scalar type = launch::Scalar::u8;
  };

  std::string text;
  std::shared_ptr<term::Graph> graph;
  term::Term truth;
  std::vector<Reference> references;

  bool is_for_each() const { return std::ranges::any_of(references, &Reference::is_each); }
};

// Throws if the text is no such expression over the plan's arguments.
Condition parse_condition(const std::string& text, const launch::Plan& plan);

}  // namespace ptxlab::symbolic
