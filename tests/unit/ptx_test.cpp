#include "analysis/diff/ptx_form.hpp"
#include "check.hpp"
#include "code/ptx/module.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab {
namespace {

std::string module_with(const std::string& body, const std::string& before = "") {
  return ".version 9.0\n.target sm_90\n" + before + "\n.entry k(.param .u64 p, .param .u64 q) {\n.reg .b32 %r<9>;\n" +
         body + "\n}\n";
}

Digest digest_with(const std::string& body, const std::string& before = "") {
  auto module = ptx::parse(module_with(body, before), "k.ptx");
  return diff::ptx_form(module, *module.find_function("k")).digest;
}

TEST(PtxParser, PrintsWhatItRead) {
  for (const char* text :
       {"@!%p1 ld.global.L1::no_allocate.v2.f32 {%f1, %f2}, [%rd1+-8]", "shfl.sync.up.b32 %r1|%p2, %r2, 1, 0, -1",
        "call.uni (r), f, (a, b)", "not.yet.invented %r1, 0f3F800000", "tex.2d.v4.f32.f32 {a, b, c, d}, [t, {x, y}]"})
    EXPECT_EQ(print(ptx::parse(module_with(std::string(text) + ";"), "k.ptx").functions[0].body[0]), text);
}

TEST(PtxParser, ErrorsNameTheLine) {
  EXPECT_EQ(error_of([] { ptx::parse(module_with("mov.u32 %r1 %r2;"), "k.ptx"); }),
            "k.ptx:6: expected ',' or ';', but found '%r2'");
  EXPECT_TRUE(
      contains(error_of([] { ptx::parse(module_with("mov.u32 %r1, " + std::string(100000, '(')), "k.ptx"); }), "deep"));
}

TEST(PtxParser, AnyDamageGivesAModuleOrAnError) {
  std::string text = module_with("{ .reg .pred t; L: setp.lt.s32 t, %r1, 0x10; @t bra L; } st.global.u32 [%r1+4], %r2;",
                                 ".const .b8 c[2] = {1, 2};");
  for_seeds(2000, [&](Random& random) {
    std::string damaged = text;
    damaged[random.below(text.size())] = static_cast<char>(random.next());
    damaged.erase(random.below(text.size()), random.below(4));
    std::string error = error_of([&] { ptx::parse(damaged, "k.ptx"); });
    EXPECT_TRUE(error.empty() || error.starts_with("k.ptx:")) << error;
  });
}

TEST(PtxForm, NamesCommentsAndLinesDoNotCount) {
  EXPECT_EQ(digest_with("A: add.s32 %r1, %r2, 16; bra A;"),
            digest_with(".loc 1 2 3\n// c\nunused: B: add.s32 %r7, %r3, 0x10; bra B;"));
  EXPECT_EQ(digest_with("mov.u32 %r1, s;", ".shared .b8 s[4];"), digest_with("mov.u32 %r1, t;", ".shared .b8 t[4];"));
}

TEST(PtxForm, EverythingElseDoes) {
  std::string first = "mov.u32 %r1, 1; mov.u32 %r2, 2; ";
  EXPECT_NE(digest_with(first + "sub.s32 %r3, %r1, %r2;"), digest_with(first + "sub.s32 %r3, %r2, %r1;"));
  EXPECT_NE(digest_with("ld.param.u32 %r1, [p];"), digest_with("ld.param.u32 %r1, [q];"));
  EXPECT_NE(digest_with("A: ret; bra A;"), digest_with("ret; A: bra A;"));
  EXPECT_NE(digest_with("mov.u32 %r1, %tid.x;"), digest_with("mov.u32 %r1, %tid.y;"));
  EXPECT_NE(digest_with("mov.u32 %r1, s;", ".shared .b8 s[4];"), digest_with("mov.u32 %r1, s;", ".shared .b8 s[8];"));
  EXPECT_NE(digest_with("mov.u32 %r1, g;", ".global .b8 g = 1;"), digest_with("mov.u32 %r1, g;", ".global .b8 g = 2;"));
  EXPECT_NE(digest_with("call f;", ".func f() { ret; }"), digest_with("call f;", ".func f() { trap; }"));
  // The inner %r1 is another register.
  EXPECT_NE(digest_with(first + "{ .reg .b32 %r1; mov.u32 %r1, 5; }"), digest_with(first + "{ mov.u32 %r1, 5; }"));
}

TEST(Step, TakesAnyNumberOfOperands) {
  semantics::Operands operands = {21, 22, 23, 24, 25};
  operands.set(7, 28);
  EXPECT_EQ((std::vector{operands[2], operands[4], operands[5], operands[7], operands[99]}),
            (std::vector<semantics::Slot>{23, 25, semantics::slots::none, 28, semantics::slots::none}));
  EXPECT_TRUE(operands.contains(25) && !operands.contains(26));
}

TEST(Lowering, AMalformedInstructionIsUnsupportedAndNoError) {
  for (const char* text :
       {"add.s32 %r0, %r1;", "add %r0, %r1, %r1;", "testp.odd.f32 %p, %r1;", "add.f32 %r0, %r1, 1e999;",
        "redux.sync.s32 %r0, %r1, -1;", "mov.b64 {%r0, %r1, %r1}, 0;", "prmt.b32.sideways %r0, %r1, %r1, 0;",
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0}, {%r1}, {%r1}, {%r1};"}) {
    auto module = ptx::parse(
        sformat(".version 8.0\n.target sm_90\n.entry k() {{ .reg .b32 %r<2>; .reg .pred %p; {} }}", text), "k.ptx");
    EXPECT_TRUE(semantics::lower(module, module.functions[0]).has(semantics::Step::Kind::unsupported)) << text;
  }
}

}  // namespace
}  // namespace ptxlab
