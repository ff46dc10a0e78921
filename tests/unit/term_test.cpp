#include <cmath>

#include "check.hpp"
#include "code/toolchain/toolchain.hpp"
#include "engine/smt/solver.hpp"
#include "model/term/evaluate.hpp"
#include "terms.hpp"

namespace ptxlab::term {
namespace {

Op op_between(Op first, Op last, Random& random) {
  return static_cast<Op>(static_cast<uint64_t>(first) +
                         random.below(static_cast<uint64_t>(last) - static_cast<uint64_t>(first) + 1));
}

// The same seed makes the same expression in any graph. Variable k has the range 0 to highest[k].
Term random_integer(Graph& graph, int bits, int depth, Random& random) {
  if (depth == 0 || random.below(8) == 0) {
    if (random.below(3) == 0)
      return graph.constant(bits, random.below(2) == 0
                                      ? low_bits(static_cast<int>(random.below(bits))) + random.below(2)
                                      : hard_value(std::max(bits, 8), random));
    size_t which = random.below(4);
    return resize(graph.variable(std::to_string(which), 32,
                                 {0, std::array<uint64_t, 4>{255, 1 << 20, UINT32_MAX, UINT32_MAX}.at(which)}),
                  bits, random.below(2) == 0);
  }
  Op op =
      random.below(3) == 0 ? op_between(Op::add, Op::multiply, random) : op_between(Op::add, Op::reverse_bits, random);
  Term made = random_primitive(op, random, [&](int width) { return random_integer(graph, width, depth - 1, random); });
  if (bits == 1 && made.bits() > 1) {
    Term other = random_integer(graph, 1, depth - 1, random);
    return make(op_between(Op::bit_and, Op::bit_xor, random), top_bit(made), other);
  }
  return resize(made, bits, random.below(2) == 0);
}

TEST(Terms, RewritingKeepsValuesAndRanges) {
  for_seeds(6000, [](Random& random) {
    Graph literal(Graph::Form::literal);
    Graph normal(Graph::Form::normal);
    Random same = random;
    Terms terms = {random_integer(literal, 64, 4, random), random_integer(normal, 64, 4, same)};
    for (int trial = 0; trial < 6; ++trial) {
      std::map<std::string, uint64_t> inputs;
      auto input = [&](Term variable, uint64_t) {
        return inputs
            .try_emplace(variable->graph->name_of(variable), std::min(hard_value(32, random), variable->range.high))
            .first->second;
      };
      auto values = values_of(terms, input);
      ASSERT_EQ(values[0], values[1]);
      ASSERT_TRUE(terms[1]->range.low <= values[1] && values[1] <= terms[1]->range.high);
    }
  });
}

TEST(Terms, SumsInAnyOrderAreOneTerm) {
  Graph graph(Graph::Form::normal);
  Term x = graph.variable("x", 32);
  Term y = graph.variable("y", 32);
  Term z = graph.variable("z", 32);
  EXPECT_EQ((x + y) + (z << 1), z + y + x + z);
  EXPECT_EQ((x + 3) * 4 - x * 4, x.like(12));
  EXPECT_EQ(maximum(maximum(x, y), z), maximum(maximum(z, x), maximum(y, x)));
  EXPECT_NE(FloatOps{}.add(FloatOps{}.add(x, y), z), FloatOps{}.add(x, FloatOps{}.add(y, z)));
}

TEST(Terms, WarpsAndTheProcessorAgreeWithTheGeneralRules) {
  for_seeds(1000, [](Random& random) {
    Graph graph(Graph::Form::literal);
    Op op = op_between(Op::add, Op::float_same, random);
    int count = 0;
    Term term = random_primitive(op == Op::approximate ? Op::float_fma : op, random,
                                 [&](int bits) { return graph.variable(std::to_string(count++), bits); });
    if (term.is(Op::variable)) return;
    std::array<Lanes, 4> lanes{};
    for (int i = 0; i < count; ++i)
      for (uint64_t& value : lanes.at(i))
        value = hard_value(std::max(term[i].bits(), 8), random) & low_bits(term[i].bits());
    evaluator_for(*term).lanes(*term, lanes[3], lanes[0], lanes[1], lanes[2]);
    auto* general = term->op > Op::approximate ? evaluate_float : evaluate;
    for (int lane = 0; lane < lane_count; ++lane)
      ASSERT_EQ(lanes[3][lane], general(*term, lanes[0][lane], lanes[1][lane], lanes[2][lane]));
  });
}

// Each primitive exists twice: as the interpreter computes it, and as it is spelt for the solver.
TEST(Terms, EachSolverAgreesWithTheInterpreter) {
  toolchain::Toolchain tools;
  std::array solvers = {smt::Solver(tools, {"cvc5"}), smt::Solver(tools, {"z3"})};
  for (auto op = static_cast<int>(Op::add); op <= static_cast<int>(Op::float_same); ++op) {
    if (op == static_cast<int>(Op::approximate)) continue;
    Graph graph(Graph::Form::literal);
    Random random(op);
    TermMap<uint64_t> inputs;
    Terms conditions = {graph.truth(false)};
    for (int trial = 0; trial < 10; ++trial) {
      Term term = random_primitive(static_cast<Op>(op), random, [&](int bits) {
        Term variable = graph.variable(std::to_string(inputs.size()), bits);
        conditions.push_back(
            equal(variable, inputs[variable] = hard_value(std::max(bits, 8), random) & low_bits(bits)));
        return variable;
      });
      Term expected = term.like(values_of({term}, [&](Term variable, uint64_t) { return inputs.at(variable); })[0]);
      conditions[0] = conditions[0] | ~(term->gives_float() ? FloatOps{term->result_format()}.same(term, expected)
                                                            : equal(term, expected));
    }
    for (auto& solver : solvers)
      EXPECT_EQ(solver.solve(write_script(conditions, smt::Precision::exact), 60).outcome, smt::Outcome::impossible)
          << "primitive " << op << ", solver " << &solver - solvers.data();
  }
}

TEST(Floats, RoundingFollowsTheMode) {
  double just_over_one = 1 + 0x1p-12;
  EXPECT_EQ(from_double(Format::f16, just_over_one), 0x3c00U);
  EXPECT_EQ(from_double(Format::f16, just_over_one, Rounding::up), 0x3c01U);
  EXPECT_EQ(from_double(Format::f16, 1e9, Rounding::zero), 0x7bffU);
  EXPECT_EQ(from_double(Format::f32, -1e-300, Rounding::down), 0x80000001U);
}

}  // namespace
}  // namespace ptxlab::term
