#include "engine/exec/protocol.hpp"

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "base/bytes.hpp"
#include "base/error.hpp"

// Sends every member of a struct. A structured binding must name them all, so one that is added and not listed here is
// a compile error, and not a field that silently stays behind.
#define SEND_WHOLE(Type, ...)                                           \
  template <class Archive>                                              \
  void serialize(Archive& archive, std::type_identity_t<Type>& whole) { \
    auto& [__VA_ARGS__] = whole;                                        \
    archive(__VA_ARGS__);                                               \
  }

// NOLINTBEGIN(misc-use-internal-linkage): cereal finds these through the namespace of its archives.
namespace cereal {

SEND_WHOLE(ptxlab::SourceLine, file, line)
SEND_WHOLE(ptxlab::Field, path, offset, type, count, is_pointer, target, choices, is_gap)
SEND_WHOLE(ptxlab::Layout, name, size, fields)
SEND_WHOLE(ptxlab::load::ModuleCode, cubin, ptx)
SEND_WHOLE(ptxlab::semantics::MachineArithmetic, adds, multiplies, fuses, scales)
SEND_WHOLE(ptxlab::Address, buffer, offset)
SEND_WHOLE(ptxlab::Pointer, position, target)
SEND_WHOLE(ptxlab::Patch, offset, bytes)
SEND_WHOLE(ptxlab::Buffer, name, size, pattern, patches, pointers, role, element, is_variable, is_poisoned, is_guess,
           is_freed, is_part)
SEND_WHOLE(ptxlab::Launch, kernel, grid, block, shared_bytes, parameters, pointers, is_guess, fits_poorly, cluster,
           is_cooperative)
SEND_WHOLE(ptxlab::Copy, to, from, bytes)
SEND_WHOLE(ptxlab::Fill, to, bytes, value)
SEND_WHOLE(ptxlab::VariableBinding, buffer, module, symbol)
SEND_WHOLE(ptxlab::Submission, what, unordered)
SEND_WHOLE(ptxlab::HostActivity, submissions, fault, reads_results_at, inexact_cause, waits, sends_data, bytes_over_bus)
SEND_WHOLE(ptxlab::Side, name, operations, variables, host)
SEND_WHOLE(ptxlab::Workload, buffers, sides)
SEND_WHOLE(ptxlab::DeviceInfo, index, name, capability, multiprocessors, l2_bytes, memory_bytes, driver, uuid, host)
SEND_WHOLE(ptxlab::Site, block, thread, source)
SEND_WHOLE(ptxlab::Fault, kind, message, buffer, sites, operation, is_of_host)
SEND_WHOLE(ptxlab::Window, buffer, offset, size)
SEND_WHOLE(ptxlab::RunLimits, seconds, steps)
SEND_WHOLE(ptxlab::Tolerance, ulp, relative, absolute)
SEND_WHOLE(ptxlab::Excerpt, offset, bits)
SEND_WHOLE(ptxlab::Scales, of_start, of_baseline)
SEND_WHOLE(ptxlab::Survey, mismatches, gross_gaps, scales, excerpts)
SEND_WHOLE(ptxlab::RunOptions, wants_contents, window, guard, turn, tolerance, surveys_only_failures, margins, checks,
           measures_reach, only_block, noise)
SEND_WHOLE(ptxlab::BufferResult, changed, content, inexactness, reach, address, is_held, survey, first_content)
SEND_WHOLE(ptxlab::InexactCause, what, place, is_thread_order, affects_all, has_error_bound)
SEND_WHOLE(ptxlab::RunResult, buffers, printed, seconds, inexact, queueing_seconds)
SEND_WHOLE(ptxlab::TimingRequest, method, rounds, fewest_rounds, time_limit, batch, seed, copy_bytes)
SEND_WHOLE(ptxlab::TimingResult, baseline, candidate, batch, empty_seconds, copy_seconds, warnings, is_card_shared)
SEND_WHOLE(ptxlab::exec::Handshake, gpu, will_run)
SEND_WHOLE(ptxlab::exec::Request, handshake, modules_to_load, workload, side, run, time, limits)
SEND_WHOLE(ptxlab::exec::Reply, devices, fault, run, time, host, interpreter)

template <class Archive>
void serialize(Archive& archive, ptxlab::DeviceKernel& kernel) {
  auto& [symbol, module, parameter_offsets, machine, cluster, counts_clusters, program_stays, source_stays,
         calls_stay] = kernel;
  archive(symbol, module, parameter_offsets, machine, cluster, counts_clusters);
}

}  // namespace cereal
// NOLINTEND(misc-use-internal-linkage)

namespace ptxlab::exec {
struct Encoder {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive{stream};

  std::string encode(const auto& message) {
    archive(uint64_t{0}, message);
    std::string framed = std::move(stream).str();
    stream.str({});  // NOLINT(bugprone-use-after-move): only its text was taken.
    write_scalar(framed, 0, Scalar::u64, framed.size() - sizeof(uint64_t));
    return framed;
  }
};

struct Decoder {
  std::istringstream stream;
  cereal::BinaryInputArchive archive{stream};

  void decode(std::string body, auto& message) {
    stream.str(std::move(body));
    try {
      archive(message);
    } catch (const std::exception& error) {
      throw Error("a message between ptxlab and its worker is damaged: {}", error.what());
    }
  }
};

namespace {

// Stray text on the stream reads as an enormous length.
std::string room_for(uint64_t length) {
  if (length >> 38 != 0) throw Error("a message between ptxlab and its worker is damaged");
  std::string room(length, '\0');
  return room;
}

}  // namespace

RequestWriter::RequestWriter() : encoder_(std::make_shared<Encoder>()) {}
RequestReader::RequestReader() : decoder_(std::make_shared<Decoder>()) {}

std::string RequestWriter::encode(const Request& request) { return encoder_->encode(request); }
std::string encode(const Reply& reply) { return Encoder().encode(reply); }

std::optional<Request> RequestReader::receive(std::FILE* stream) {
  uint64_t length = 0;
  if (std::fread(&length, sizeof length, 1, stream) != 1) return std::nullopt;
  std::string body = room_for(length);
  if (std::fread(body.data(), 1, length, stream) != length) return std::nullopt;
  Request request;
  decoder_->decode(std::move(body), request);
  return request;
}

ChildProcess::Transfer receive(const ChildProcess& child, Reply& reply, double patience, double later_patience) {
  std::string length(still_busy);
  while (length == still_busy)
    if (auto status = child.read(length, patience); status != ChildProcess::Transfer::done) return status;
  std::string body = room_for(read_scalar(length, 0, Scalar::u64));
  auto status = child.read(body, later_patience);
  if (status == ChildProcess::Transfer::done) Decoder().decode(std::move(body), reply);
  return status;
}

}  // namespace ptxlab::exec
