#include "workload/host/runtime.hpp"

#include <sys/wait.h>

#include <cmath>
#include <set>
#include <span>

#include "base/error.hpp"

namespace ptxlab::host {
namespace {

using runtime::Call;
using runtime::LaunchOutcome;
using Transfer = ChildProcess::Transfer;

static_assert(runtime::window_shift == semantics::far_shift &&
              runtime::first_shared_window == semantics::first_buffer_window);
constexpr size_t most_shared = runtime::last_shared_window - runtime::first_shared_window + 1;
constexpr size_t first_device_number = runtime::first_device_window - runtime::first_shared_window;
// Where an allocation starts in its window: see workload/addresses.hpp.
constexpr uint64_t unlikely_offset = 0x37'5a00'0000;
// The address of freed memory stays out of use for this long, so that a stale pointer is caught.
constexpr size_t quarantine = 512;

Strings command_of(const Program& program, const Strings& arguments) {
  Strings command = arguments;
  command.insert(command.begin(), program.path());
  return command;
}

const binary::Symbol* find_symbol(const load::Module& module, const std::string& name) {
  std::string stable = binary::stable_symbol(name);
  auto found = std::ranges::find_if(module.cubin.symbols(), [&](const binary::Symbol& symbol) {
    return symbol.section != 0 && binary::stable_symbol(symbol.name) == stable;
  });
  return found == module.cubin.symbols().end() ? nullptr : &*found;
}

// Registers are handed out 256 at a time to each warp, from four files of 16,384.
int64_t most_threads_of(const load::Kernel& kernel) {
  auto of_warp = static_cast<int64_t>(round_up(32 * std::max<uint64_t>(kernel.function->registers, 1), 256));
  int64_t most = std::min<int64_t>(1024, 16384 / of_warp * 4 * 32);
  return kernel.function->max_threads == 0 ? most : std::min(most, kernel.function->max_threads);
}

}  // namespace

void fail_host(Fault::Kind kind, const std::string& message) {
  throw FaultError({.kind = kind, .message = message, .is_of_host = true});
}

std::string ending_text(int status) {
  return WIFSIGNALED(status) ? sformat("was killed by signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)))
                             : sformat("ended with status {}", WEXITSTATUS(status));
}

DeviceInfo typical_card(binary::Arch arch) {
  return {.capability = arch.number, .multiprocessors = 132, .l2_bytes = 50 << 20, .memory_bytes = uint64_t{80} << 30};
}

Runtime::Runtime(const Program& program, Target& target, Options options)
    : program_(program),
      target_(target),
      options_(std::move(options)),
      child_(command_of(program, options_.arguments), options_.stop),
      allocations_(first_device_number),
      is_module_taken_(program.modules().size()) {}

int Runtime::wait() { return *child_.wait(HUGE_VAL); }

std::optional<Runtime::Pause> Runtime::serve() {
  for (std::string header(sizeof request_, '\0');;) {
    Transfer status = child_.read(header, options_.patience);
    if (status == Transfer::timed_out)
      fail_host(Fault::Kind::timed_out, sformat("its host code ran for more than {:g} s", options_.patience));
    if (status == Transfer::closed) return std::nullopt;
    request_ = Bytes("a call", header).read<runtime::Request>(0);
    if (request_.payload_bytes > options_.card.memory_bytes)
      fail_host(Fault::Kind::out_of_bounds,
                sformat("a copy{} is of {} bytes, more than the device has", at_place(), request_.payload_bytes));
    payload_.resize(request_.payload_bytes);
    if (child_.read(payload_, options_.patience) != Transfer::done)
      fail_host(Fault::Kind::out_of_bounds, sformat("a copy{} reads memory that the host does not have", at_place()));
    if (request_.call == Call::next_function) return Pause{{request_.values[0], request_.values[1]}, payload_};
    serve_call();
  }
}

void Runtime::reply(const Values& values, std::string_view payload) {
  std::string header;
  append_raw(header, runtime::Reply{values, payload.size()});
  // If the program has gone, the next read says so.
  child_.write(header, options_.patience);
  child_.write(payload, options_.patience);
}

void Runtime::call_function(size_t which, const std::string& arguments) { reply({which + 1}, arguments); }

void Runtime::serve_call() {
  const auto& values = request_.values;
  const DeviceInfo& card = options_.card;
  switch (request_.call) {
    case Call::start:
      reply({static_cast<uint64_t>(card.capability), static_cast<uint64_t>(card.multiprocessors), card.l2_bytes,
             card.memory_bytes, options_.is_whole_program ? 1U : 0U});
      return;
    case Call::find_module: find_module(); return;
    case Call::find_kernel: find_kernel(); return;
    case Call::find_variable: find_variable(); return;
    case Call::allocate: serve_allocation(); return;
    case Call::launch: launch(); return;
    case Call::create_stream: reply({order_.create_stream(values[0] != 0)}); return;
    case Call::finish_stream:
    case Call::finish_event:
    case Call::finish_all: finish(); return;
    case Call::download: {
      Address from = checked(values[1], values[2], "the copy{} reads");
      bytes_over_bus_ += values[2];
      reply({}, target_.download(from, values[2], submit("the copy")));
      return;
    }
    case Call::upload: {
      Address to = checked(values[1], payload_.size(), "the copy{} writes");
      bytes_over_bus_ += payload_.size();
      target_.upload(to, std::exchange(payload_, {}), submit("the copy"));
      break;
    }
    case Call::fill: {
      Fill fill{checked(values[1], values[2], "the memset{} writes"), values[2], static_cast<uint8_t>(values[3])};
      target_.perform(fill, submit("the memset"));
      break;
    }
    case Call::copy: copy(); break;
    case Call::release: release(); break;
    case Call::error_was_seen: unseen_failure_.reset(); break;
    case Call::record_event: order_.record_event(stream(), values[1]); break;
    case Call::wait_for_event: order_.wait_for_event(stream(), values[1]); break;
    case Call::unsupported:
      fail_host(Fault::Kind::unsupported,
                sformat("it {}{}, which ptxlab's stand-in for the CUDA runtime cannot do{}", payload_, at_place(),
                        options_.is_whole_program ? "" : " for a host function"));
    default: fail_host(Fault::Kind::other, "its host code damaged the stand-in runtime");
  }
  reply();
}

std::string Runtime::place() const {
  SourceLine line = program_.place_of(request_.callers);
  return line.line == 0 ? "an unknown line" : line_text(line);
}

uint64_t Runtime::stream() const {
  if (request_.values[0] >= order_.stream_count())
    fail_host(Fault::Kind::undefined, sformat("a call{} names a stream that was never created", at_place()));
  return request_.values[0];
}

Submission Runtime::submit(const std::string& what) { return {what + at_place(), order_.submit(stream())}; }

void Runtime::finish() {
  if (request_.call == Call::finish_stream) order_.finish_stream(stream());
  if (request_.call == Call::finish_event) order_.finish_event(request_.values[0]);
  if (request_.call == Call::finish_all) order_.finish_all();
  reply({failed_assertion_ ? 1U : 0U}, std::exchange(printed_, {}));
}

// Two files may hold instances of one template, so the module is the one that fits best.
void Runtime::find_module() {
  std::set<std::string> names;
  for (std::string_view name : lines_of(payload_)) names.insert(binary::stable_symbol(name));
  std::optional<std::pair<int64_t, int64_t>> best_fit;
  size_t best = 0;
  for (size_t index = 0; index < is_module_taken_.size(); ++index) {
    const binary::Cubin& cubin = program_.modules()[index]->cubin;
    std::pair fit(std::ranges::count_if(
                      cubin.symbols(),
                      [&](const binary::Symbol& symbol) { return names.contains(binary::stable_symbol(symbol.name)); }),
                  -std::ssize(cubin.functions()));
    if (is_module_taken_[index] || fit.first == 0 || fit <= best_fit) continue;
    best_fit = fit;
    best = index;
  }
  if (!best_fit)
    fail_host(Fault::Kind::unsupported,
              sformat("it uses {}, whose source was not given", binary::KernelName(split(payload_, '\n').at(0)).name));
  is_module_taken_[best] = true;
  reply({best});
}

void Runtime::find_kernel() {
  const auto& module = program_.modules().at(request_.values[0]);
  const binary::Symbol* symbol = find_symbol(*module, payload_);
  auto kernel = std::ranges::find_if(program_.kernels(), [&](const load::Kernel& each) {
    return symbol && each.module == module && each.name.symbol == symbol->name;
  });
  if (kernel == program_.kernels().end())
    fail_host(Fault::Kind::unsupported, sformat("there is no device code for {}", binary::KernelName(payload_).name));
  const binary::Function& function = *kernel->function;
  std::string sizes;
  for (const auto& parameter : function.parameters) append_raw(sizes, parameter.size);
  reply({static_cast<uint64_t>(kernel - program_.kernels().begin()), static_cast<uint64_t>(function.registers),
         static_cast<uint64_t>(function.shared_bytes), static_cast<uint64_t>(function.stack_bytes),
         static_cast<uint64_t>(most_threads_of(*kernel))},
        sizes);
}

std::optional<size_t> Runtime::variable(size_t module, const std::string& symbol, bool is_shared) {
  load::Module& owner = *program_.modules().at(module);
  std::pair key(module, binary::stable_symbol(symbol));
  if (auto known = variables_.find(key); known != variables_.end()) return known->second;
  const binary::Symbol* found = find_symbol(owner, symbol);
  if (!found || found->size == 0) return std::nullopt;
  const Bytes& data = owner.cubin.section(found->section).data;
  return variables_[key] = allocate(
             {.name = binary::unqualified_name(symbol),
              .size = found->size,
              .is_shared = is_shared,
              .module = owner.code(),
              .symbol = std::string(found->name),
              .initial = std::string(data.empty() ? "" : data.slice(found->value, found->size, "a variable").view())});
}

void Runtime::find_variable() {
  const load::Module& module = *program_.modules().at(request_.values[0]);
  const binary::Symbol* symbol = find_symbol(module, payload_);
  if (symbol && std::ranges::any_of(module.cubin.relocations(symbol->section), [&](const binary::Relocation& patched) {
        return patched.offset - symbol->value < symbol->size;
      }))
    fail_host(Fault::Kind::unsupported,
              sformat("its host code uses {}{}, a variable that starts out holding an address",
                      binary::unqualified_name(payload_), at_place()));
  auto number = variable(request_.values[0], payload_, request_.values[1] != 0);
  if (number) allocations_[*number].is_known_to_host = true;
  reply(number ? Values{allocations_[*number].address, allocations_[*number].size} : Values{}, file_to_map_);
}

std::vector<size_t> Runtime::variables_used_by(const KernelRef& kernel) {
  auto module = static_cast<size_t>(std::ranges::find(program_.modules(), kernel->module, &load::Module::code) -
                                    program_.modules().begin());
  std::vector<size_t> numbers;
  for (const semantics::Object& object : std::span(kernel->program->objects).subspan(1))
    if ((object.space == semantics::Space::global || object.space == semantics::Space::constant) &&
        !object.holds_addresses)
      if (auto number = variable(module, object.symbol, false)) numbers.push_back(*number);
  return numbers;
}

size_t Runtime::allocate(Allocation allocation) {
  std::deque<size_t>& freed = freed_.at(allocation.is_shared ? 1 : 0);
  bool must_reuse = allocation.is_shared ? shared_count_ == most_shared : freed.size() > quarantine;
  if (must_reuse && freed.empty())
    fail_host(Fault::Kind::unsupported,
              sformat("it has more than {} pinned or managed allocations at once", most_shared));
  size_t number = must_reuse ? freed.front() : allocation.is_shared ? shared_count_++ : allocations_.size();
  if (must_reuse) freed.pop_front();
  allocations_.resize(std::max(allocations_.size(), number + 1));
  allocation.address = semantics::buffer_address(number) + unlikely_offset;
  bytes_allocated_ += allocation.size;
  allocations_[number] = std::move(allocation);
  file_to_map_ = target_.allocate(number, allocations_[number]);
  return number;
}

void Runtime::serve_allocation() {
  uint64_t bytes = request_.values[0];
  if (bytes > options_.card.memory_bytes - std::min(bytes_allocated_, options_.card.memory_bytes)) {
    reply();
    return;
  }
  size_t number = allocate({.name = program_.name_allocated_at(program_.place_of(request_.callers)),
                            .size = bytes,
                            .is_shared = request_.values[1] != 0});
  reply({allocations_[number].address}, file_to_map_);
}

void Runtime::release() {
  auto place = locate(request_.values[0]);
  if (!place || place->offset != 0 || allocations_[place->buffer].module)
    fail_host(Fault::Kind::undefined, sformat("the call{} frees an address that no allocation starts at", at_place()));
  Allocation& allocation = allocations_[place->buffer];
  if (allocation.freed_at)
    fail_host(Fault::Kind::undefined, sformat("the call{} frees {} again, after {} did", at_place(), allocation.name,
                                              line_text(*allocation.freed_at)));
  allocation.freed_at = program_.place_of(request_.callers);
  bytes_allocated_ -= allocation.size;
  freed_.at(allocation.is_shared ? 1 : 0).push_back(place->buffer);
  target_.release(place->buffer);
}

std::optional<Address> Runtime::locate(uint64_t address) const {
  size_t number = (address >> runtime::window_shift) - runtime::first_shared_window;
  if (number >= allocations_.size()) return std::nullopt;
  const Allocation& found = allocations_[number];
  if (found.address == 0 || !points_near(address, found.address, found.size)) return std::nullopt;
  return Address{number, static_cast<int64_t>(address - found.address)};
}

Address Runtime::checked(uint64_t address, uint64_t bytes, const char* use) const {
  auto refuse = [&](const std::string& what) {
    fail_host(Fault::Kind::out_of_bounds, replace_all(use, "{}", at_place()) + " " + what);
  };
  auto place = locate(address);
  if (!place) refuse(sformat("address {:#x}, which is in none of the device's allocations", address));
  const Allocation& allocation = allocations_[place->buffer];
  if (allocation.freed_at)
    refuse(sformat("{}, which was freed at {}", allocation.name, line_text(*allocation.freed_at)));
  uint64_t room = allocation.size_is_guess ? options_.card.memory_bytes : allocation.size;
  if (bytes > room || static_cast<uint64_t>(place->offset) > room - bytes)
    refuse(sformat("{} from byte {} of {}, which holds {}", counted(static_cast<int64_t>(bytes), "byte"), place->offset,
                   allocation.name, allocation.size));
  return *place;
}

void Runtime::copy() {
  uint64_t bytes = request_.values[3];
  Copy copy{checked(request_.values[1], bytes, "the copy{} writes"),
            checked(request_.values[2], bytes, "the copy{} reads"), bytes};
  int64_t distance = std::abs(copy.to.offset - copy.from.offset);
  if (copy.to.buffer == copy.from.buffer && distance == 0) return;
  if (copy.to.buffer == copy.from.buffer && std::cmp_less(distance, bytes))
    fail_host(Fault::Kind::undefined, sformat("the two ends of the copy{} overlap", at_place()));
  if (request_.values[4] != 0) bytes_over_bus_ += bytes;
  target_.perform(copy, submit("the copy"));
}

LaunchOutcome Runtime::refusal(const Launch& launch, const load::Kernel& kernel) {
  auto refuse = [&](LaunchOutcome outcome, const std::string& why) {
    if (!unseen_failure_)
      unseen_failure_ = {.kind = Fault::Kind::rejected,
                         .message = sformat("the launch of {}{} fails, and nothing checks for that: {}",
                                            kernel.name.bare, at_place(), why),
                         .is_of_host = true};
    return outcome;
  };
  if (std::ranges::min(launch.grid) == 0 || std::ranges::min(launch.block) == 0)
    return refuse(LaunchOutcome::bad_shape,
                  std::ranges::min(launch.grid) == 0 ? "its grid has no blocks" : "its blocks have no threads");
  if (std::ranges::min(launch.cluster) == 0 || std::ranges::max(launch.cluster) > 1024 ||
      (volume(launch.cluster) > 1 && launch.cluster != launch.cluster_shape()))
    return refuse(LaunchOutcome::bad_shape, "its kernel cannot run in clusters of that shape");
  if (std::cmp_greater(volume(launch.cluster_shape()), request_.values[13]))
    return refuse(LaunchOutcome::bad_shape,
                  "a cluster holds at most 8 blocks, or 16 if cudaFuncSetAttribute allows it");
  if (request_.values[8] > request_.values[9])
    return refuse(
        LaunchOutcome::too_much_shared_memory,
        sformat("it asks for {} bytes of shared memory, and may have {} unless cudaFuncSetAttribute allows more",
                request_.values[8], request_.values[9]));
  if (std::ranges::max(launch.block) > 1024)
    return refuse(LaunchOutcome::bad_shape, "a block holds at most 1024 threads");
  if (std::string limit = broken_limit(launch); !limit.empty()) return refuse(LaunchOutcome::bad_shape, limit);
  if (volume(launch.block) > most_threads_of(kernel))
    return refuse(LaunchOutcome::too_many_threads,
                  sformat("its registers or its launch bounds allow {} threads a block, and it has {}",
                          most_threads_of(kernel), volume(launch.block)));
  return LaunchOutcome::ran;
}

void Runtime::launch() {
  auto value = [&](size_t index) { return static_cast<int64_t>(request_.values.at(index)); };
  const load::Kernel& kernel = program_.kernels().at(request_.values[1]);
  Launch launch{program_.device_kernel(request_.values[1]),
                {value(2), value(3), value(4)},
                {value(5), value(6), value(7)},
                value(8)};
  launch.cluster = {value(10), value(11), value(12)};
  launch.is_cooperative = value(14) != 0;
  for (size_t axis = 0; axis < 3 && launch.kernel->grid_counts_clusters; ++axis)
    launch.grid.at(axis) *= launch.kernel->cluster.at(axis);
  for (size_t taken = 0; const auto& [offset, size] : kernel.function->parameters) {
    launch.parameters.resize(offset);
    launch.parameters += payload_.substr(std::exchange(taken, taken + size), size);
  }
  LaunchOutcome outcome = refusal(launch, kernel);
  try {
    if (outcome == LaunchOutcome::ran && !failed_assertion_)
      printed_ += target_.perform(std::move(launch), submit("the launch of " + kernel.name.bare));
  } catch (FaultError& error) {
    if (!error.fault.is_of_host)
      error.fault.message = sformat("in the launch of {}{}: {}", kernel.name.bare, at_place(), error.fault.message);
    // As on a GPU, the program learns of that at its next wait, and may go on.
    if (error.fault.kind != Fault::Kind::assertion) throw;
    failed_assertion_ = error.fault;
  }
  reply({static_cast<uint64_t>(outcome)});
}

}  // namespace ptxlab::host
