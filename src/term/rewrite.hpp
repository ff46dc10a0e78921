#pragma once

#include "term/graph.hpp"

namespace ptxlab::term {

// The normal form of a primitive over operands that are in normal form and not all constant.
Term rewrite(Graph& graph, const Primitive& primitive, Operands operands);

}  // namespace ptxlab::term
