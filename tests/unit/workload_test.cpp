// Sides of several operations, through everything that takes a workload. The worker has the stand-in driver behind it,
// or with PTXLAB_TEST_GPU set, the real one.
#include "analysis/bench/speed.hpp"
#include "analysis/faults.hpp"
#include "analysis/prove/testing.hpp"
#include "check.hpp"
#include "code/load/inputs.hpp"
#include "engine/cpu/interpreter.hpp"
#include "engine/exec/remote_device.hpp"
#include "engine/exec/worker_device.hpp"

namespace ptxlab {
namespace {

bool has_real_gpu() { return !environment("PTXLAB_TEST_GPU").empty(); }

const toolchain::Toolchain& test_tools() {
  static const toolchain::Toolchain tools(Cache(), test_program());
  return tools;
}

KernelRef test_kernel(const std::string& name) {
  static const std::vector<load::Kernel> kernels = [] {
    auto modules = load::load_inputs(test_tools(), {{test_file("driver/kernels.cu")}}, {.wants_types = false})[0];
    return load::kernels_of(modules, "kernels.cu");
  }();
  static std::map<std::string, KernelRef> made;
  if (!made.contains(name)) made[name] = device_kernel(select(kernels, {name}).at(0));
  return made[name];
}

// kernel(pointers..., int n)
Launch launch_of(const std::string& name, const std::vector<Address>& targets, int64_t n) {
  Launch launch{test_kernel(name), {(n + 63) / 64, 1, 1}, {64, 1, 1}};
  for (const Address& target : targets) launch.pointers.push_back({8 * launch.pointers.size(), target});
  launch.parameters.resize(8 * targets.size());
  append_raw(launch.parameters, static_cast<int32_t>(n));
  return launch;
}

constexpr Address in_buffer{0};
constexpr Address out_buffer{1};
constexpr Address middle{2, 64};  // not at the start of its buffer
constexpr Address table{3};
using Operations = std::vector<Operation>;
using MakeSide = std::function<Operations(int64_t)>;

// Has n integers in and n out, scratch for n more, and a table that points to the first two.
class TwoSides : public WorkloadSource {
 public:
  TwoSides(MakeSide baseline, MakeSide candidate) : sides_{std::move(baseline), std::move(candidate)} {
    for (const char* name : {"in", "out"})
      space_.arguments.push_back({.name = name,
                                  .kind = Argument::Kind::buffer,
                                  .element = Layout::of(Scalar::i32),
                                  .count = "n",
                                  .count_is_given = true});
    space_.arguments[0].is_read = true;
    space_.arguments[1].is_written = true;
    space_.arguments[1].fill = FillKind::poison;
  }

  const InputSpace& space() const override { return space_; }
  std::vector<KernelRef> kernels() const override { return {test_kernel("halve")}; }

  Workload workload(const Inputs& inputs) const override {
    Workload made{buffers_for(space_, inputs), {{"two", sides_[0](inputs.n)}, {"one", sides_[1](inputs.n)}}};
    made.buffers.push_back(
        {.name = "scratch", .size = 64 + inputs.bytes[0], .pattern = "?", .role = Buffer::Role::scratch});
    made.buffers.push_back({.name = "table",
                            .size = 16,
                            .pattern = "?",
                            .pointers = {{0, in_buffer}, {8, out_buffer}},
                            .role = Buffer::Role::input});
    return made;
  }

  Workload at(int64_t n) const { return workload(make_inputs(space_, n, ValueMix::plain, 1)); }

 private:
  std::array<MakeSide, 2> sides_;
  InputSpace space_{.sizes = {256}, .ragged_sizes = {1, 65}};
};

MakeSide in_two_launches(const std::string& first, const std::string& second) {
  return [=](int64_t n) {
    return Operations{launch_of(first, {in_buffer, middle}, n), launch_of(second, {middle, out_buffer}, n)};
  };
}

MakeSide in_one_launch(const std::string& name) {
  return [=](int64_t n) { return Operations{launch_of(name, {in_buffer, out_buffer}, n)}; };
}

std::unique_ptr<Device> start_device(const std::string& kind) {
  if (kind == "interpreter") return std::make_unique<cpu::Interpreter>();
  if (!has_real_gpu()) ::setenv("LD_LIBRARY_PATH", (folder_of(test_program()) + "/stand-in").c_str(), 1);
  if (kind == "worker") {
    auto worker = std::make_unique<exec::WorkerDevice>(test_program(), 0);
    worker->devices();
    return worker;
  }
  exec::Handshake handshake{kind == "relayed_worker" ? std::optional(0) : std::nullopt};
  auto relay = std::make_unique<exec::RemoteDevice>(exec::RemoteHost::parse("local"), handshake, test_program());
  Strings hosts;
  relay->connect(hosts, [](const std::string&) {});
  return relay;
}

prove::Results results_on(Device& device, const WorkloadSource& source) {
  return prove::compare_results(source, &device, {}, test_tools());
}

class Workloads : public testing::TestWithParam<const char*> {
 protected:
  std::unique_ptr<Device> device = start_device(GetParam());
};

INSTANTIATE_TEST_SUITE_P(OnEachDevice, Workloads,
                         testing::Values("interpreter", "worker", "relayed_interpreter", "relayed_worker"),
                         [](const auto& each) { return each.param; });

TEST_P(Workloads, ALaunchSeesWhatTheOneBeforeLeft) {
  Workload workload = TwoSides(in_two_launches("halve", "halve"), in_one_launch("quarter")).at(100);
  auto outcome = device->run(workload, 0, {});
  ASSERT_FALSE(outcome.fault) << outcome.fault->message;
  const auto& buffers = outcome.value.buffers;
  for (uint64_t offset = 0; offset < 400; offset += 4)
    ASSERT_EQ(static_cast<int32_t>(read_scalar(buffers[out_buffer.buffer].content, offset, Scalar::i32)),
              static_cast<int32_t>(read_scalar(workload.buffers[in_buffer.buffer].pattern, offset, Scalar::i32)) / 4);
  EXPECT_FALSE(buffers[in_buffer.buffer].changed);
  EXPECT_EQ(buffers[middle.buffer].content.substr(0, 64), std::string(64, '?'));
}

TEST_P(Workloads, TwoLaunchesAgreeWithOne) {
  auto results = results_on(*device, TwoSides(in_two_launches("halve", "halve"), in_one_launch("quarter")));
  EXPECT_EQ(results.verdict, ResultsVerdict::tested) << results.reason;
  EXPECT_EQ(results.sizes, (std::vector<int64_t>{1, 65, 256}));
  EXPECT_EQ(results.device, device->kind());
}

TEST_P(Workloads, CopiesFillsAndPointersInBuffers) {
  MakeSide roundabout = [](int64_t n) {
    auto bytes = static_cast<uint64_t>(4 * n);
    return Operations{launch_of("quarter_by_table", {table}, n), Copy{middle, out_buffer, bytes},
                      Fill{out_buffer, bytes, 0xff}, Copy{out_buffer, middle, bytes},
                      Fill{{out_buffer.buffer, 1}, 2, 7}};
  };
  auto direct = [](uint8_t value) {
    return [=](int64_t n) {
      return Operations{launch_of("quarter", {in_buffer, out_buffer}, n), Fill{{out_buffer.buffer, 1}, 2, value}};
    };
  };
  EXPECT_EQ(results_on(*device, TwoSides(roundabout, direct(7))).verdict, ResultsVerdict::tested);
  auto witness = results_on(*device, TwoSides(roundabout, direct(8))).witness.value();
  EXPECT_EQ(witness.baseline.bits + " " + witness.candidate.bits, "0x00070700 0x00080800");
}

TEST_P(Workloads, AWitnessIsMadeSmall) {
  auto results = results_on(*device, TwoSides(in_two_launches("halve", "halve"), in_one_launch("shift_twice")));
  ASSERT_EQ(results.verdict, ResultsVerdict::differ) << results.reason;
  const prove::Witness& witness = *results.witness;
  ASSERT_EQ(witness.inputs.size(), 1U);
  EXPECT_EQ(witness.inputs[0].name + " = " + witness.inputs[0].value, "in[0] = -1");
  EXPECT_EQ(witness.output + ": " + witness.baseline.value + " " + witness.candidate.value, "out[0]: 0 -1");
}

TEST_P(Workloads, AFaultNamesItsLaunch) {
  Workload workload = TwoSides(in_two_launches("halve", "read_far"), in_one_launch("quarter")).at(256);
  for (Buffer& buffer : workload.buffers) buffer.size_is_guess = true;
  auto fault = device->run(workload, 0, {}).fault;
  ASSERT_TRUE(fault);
  std::string text = explain_fault(with_buffer_named(*fault, *device, workload, 0, {}), workload, 0, 256);
  EXPECT_TRUE(text.starts_with("at n = 256, two (launch 2, of read_far)")) << text;
  EXPECT_TRUE(contains(text, "--arg scratch=")) << text;
}

TEST_P(Workloads, BuffersHaveTheSameAddressOnEveryDevice) {
  Workload workload = TwoSides(in_one_launch("tell_address"), in_one_launch("tell_address_too")).at(1);
  for (size_t side : {0, 1}) {
    auto result = device->run(workload, side, {.guard = Guard::before}).value;
    EXPECT_EQ(read_scalar(result.buffers.at(out_buffer.buffer).content, 0, Scalar::u32),
              semantics::buffer_address(0) >> 40);
  }
}

TEST(LargeBuffers, AreComparedWhereTheyLie) {
  constexpr int64_t n = (4 << 20) + 1;
  constexpr uint64_t bytes = 4 * n;
  auto device = start_device("relayed_worker");
  const Operations copy = {Copy{out_buffer, in_buffer, bytes}};
  auto with_byte_set = [&](Address at) { return Operations{copy[0], Fill{at, 1, 0x55}}; };
  auto compare = [&](const Operations& first, const Operations& second, prove::Contents wanted) {
    Workload workload = TwoSides([&](int64_t) { return first; }, [&](int64_t) { return second; }).at(n);
    auto [a, b] = prove::run_sides(*device, workload, {0, 1}, {}, wanted);
    EXPECT_FALSE(a.fault || b.fault);
    bool has_come_back = !a.value.buffers[out_buffer.buffer].is_held;
    auto found = prove::compare_outputs(workload, {{std::move(a.value), std::move(b.value)}}, {});
    return std::pair(sformat("{} of {} {} {} {}", found.mismatches.count, found.mismatches.compared, found.output,
                             found.baseline.value, found.candidate.value),
                     has_come_back);
  };
  EXPECT_EQ(compare(copy, copy, prove::Contents::differing), std::pair(sformat("0 of {}   ", n), false));
  const Address last_byte{out_buffer.buffer, bytes - 1};
  const Operations one_byte = {Fill{last_byte, 1, 0x55}};
  const Operations elsewhere = {Fill{middle, 1, 0x55}};
  const std::vector<std::pair<Operations, Operations>> unlike = {
      {copy, with_byte_set(last_byte)}, {with_byte_set(in_buffer), copy}, {one_byte, elsewhere}, {elsewhere, one_byte}};
  for (const auto& [first, second] : unlike) {
    std::string found = compare(first, second, prove::Contents::differing).first;
    EXPECT_TRUE(found.starts_with("1 of ")) << found;
    EXPECT_EQ(found, compare(first, second, prove::Contents::all).first);
  }
  EXPECT_FALSE(compare(copy, with_byte_set(last_byte), prove::Contents::differing).second);
}

TEST(Timing, TwoLaunchesTakeLongerThanOneInEveryMethod) {
  auto device = start_device("worker");
  TwoSides source(in_two_launches("halve", "halve"), in_one_launch("quarter"));
  for (TimingMethod method : {TimingMethod::graph, TimingMethod::cold, TimingMethod::loop}) {
    bench::Sweep sweep(source, {method}, 1, device->info());
    sweep.measure(256, *device);
    Strings missing;
    bench::Speed speed = sweep.result(missing);
    ASSERT_EQ(speed.verdict, SpeedVerdict::faster) << name_of(method) << ": " << speed.reason;
    // The stand-in's launches all take as long.
    EXPECT_NEAR(speed.points[0].ratio.estimate, 0.5, has_real_gpu() ? 0.4 : 0.01) << name_of(method);
  }
}

TEST(Reproducer, RunsEveryOperationOfBothSides) {
  MakeSide baseline = [](int64_t n) {
    return Operations{Fill{out_buffer, 4, 1}, launch_of("halve", {in_buffer, middle}, n),
                      launch_of("halve", {middle, out_buffer}, n), Copy{middle, out_buffer, 4},
                      launch_of("quarter_by_table", {table}, n)};
  };
  cpu::Interpreter interpreter;
  std::string text = prove::reproducer(results_on(interpreter, TwoSides(baseline, in_one_launch("shift_twice"))));
  EXPECT_EQ(std::ranges::count_if(lines_of(text), [](auto line) { return line.starts_with("  launch("); }), 4);
  TemporaryFolder folder(new_temporary_prefix());
  write_file(folder / "show.cu", text);
  auto built = test_tools().run(
      {test_tools().require("nvcc"), "-x", "c++", has_real_gpu() ? "-link" : "-c", "show.cu", "-o", "show"},
      folder.path());
  ASSERT_EQ(built.status, 0) << built.errors;
  if (!has_real_gpu()) return;
  auto shown = test_tools().run({folder / "show"});
  EXPECT_EQ(shown.status, 1) << shown.errors;
  EXPECT_EQ(shown.output, "two: out[0] = 0x00000000 (0)\none: out[0] = 0xffffffff (-1)\n");
}

TEST(Interpreter, ALaunchOrdersItsAccessesBeforeTheNext) {
  cpu::Interpreter interpreter;
  auto results =
      results_on(interpreter, TwoSides(in_two_launches("halve", "reverse"), in_two_launches("reverse", "halve")));
  EXPECT_EQ(results.verdict, ResultsVerdict::tested) << results.reason;
  MakeSide in_place = [](int64_t n) {
    return Operations{launch_of("halve", {in_buffer, out_buffer}, n),
                      launch_of("reverse", {out_buffer, out_buffer}, n)};
  };
  auto fault = interpreter.run(TwoSides(in_place, in_place).at(256), 0, {}).fault.value();
  EXPECT_EQ(fault.kind, Fault::Kind::race);
  EXPECT_EQ(fault.operation, 1U);
}

TEST(Interpreter, AnInexactValueStaysSoThroughLaunchesAndCopies) {
  cpu::Interpreter interpreter;
  MakeSide copied = [](int64_t n) {
    return Operations{launch_of("halve", {in_buffer, out_buffer}, n), launch_of("approximate", {in_buffer, middle}, n),
                      Copy{out_buffer, middle, static_cast<uint64_t>(4 * n)}};
  };
  for (const MakeSide& side : {in_two_launches("approximate", "halve"), copied}) {
    auto results = results_on(interpreter, TwoSides(side, in_one_launch("quarter")));
    EXPECT_TRUE(contains(results.reason, "a GPU's last digits may differ")) << results.reason;
    RunResult run = interpreter.run(TwoSides(side, side).at(256), 0, {}).value;
    EXPECT_TRUE(contains(run.inexact.what, "the exact result of sin.approx")) << run.inexact.what;
    EXPECT_TRUE(run.buffers.at(out_buffer.buffer).is(Inexactness::approximate, 4, Scalar::f32));
  }
}

TEST(Invariants, ACopyOutOfBoundsIsRefused) {
  MakeSide side = [](int64_t n) {
    return Operations{launch_of("halve", {in_buffer, out_buffer}, n), Copy{out_buffer, {in_buffer.buffer, 4}, 400}};
  };
  EXPECT_THROW(check_invariants(TwoSides(side, side).at(100)), std::logic_error);
}

}  // namespace
}  // namespace ptxlab
