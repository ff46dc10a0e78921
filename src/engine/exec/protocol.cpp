#include "engine/exec/protocol.hpp"

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "model/device_fields.hpp"

namespace ptxlab {

// The keys of the worker's messages, for support/json.hpp.

void fields(auto& v, Patch& x) {
  v("offset", x.offset);
  v.blob("bytes", x.bytes);
}

void fields(auto& v, Buffer& x) {
  v("name", x.name);
  v("size", x.size);
  v.blob("pattern", x.pattern);
  v("is_variable", x.is_variable);
  v("is_updated", x.is_updated);
  v("margin", x.margin);
  v("element_size", x.element_size);
  v("is_only_read", x.is_only_read);
  v("patches", x.patches);
}
void fields(auto& v, BufferUse& x) {
  v("buffer", x.buffer);
  v("parameter_offset", x.parameter_offset);
  v("variable", x.variable);
}
void fields(auto& v, Launch& x) {
  v("module", x.module);
  v("symbol", x.symbol);
  v("grid", x.grid);
  v("block", x.block);
  v("shared_bytes", x.shared_bytes);
  v.blob("parameters", x.parameters);
  v("uses", x.uses);
}
void fields(auto& v, Workload& x) {
  v("buffers", x.buffers);
  v("launches", x.launches);
}

}  // namespace ptxlab

namespace ptxlab {

void fields(auto& v, Window& x) {
  v("buffer", x.buffer);
  v("offset", x.offset);
  v("size", x.size);
}

void fields(auto& v, RunRequest& x) {
  v("window", x.window);
  v("workload", x.workload);
  v("guard", x.guard);
  v("wants_contents", x.wants_contents);
  v("checks", x.checks);
  v("measures_reach", x.measures_reach);
  v("only_block", x.only_block);
}
void fields(auto& v, BufferResult& x) {
  v("changed", x.changed);
  v.blob("content", x.content);
  v.blob("inexactness", x.inexactness);
  v("reach", x.reach);
}
void fields(auto& v, RunResult& x) {
  v("buffers", x.buffers);
  v.blob("printed", x.printed);
  v("seconds", x.seconds);
  v.blob("inexact", x.inexact);
  v("is_all_inexact", x.is_all_inexact);
  v("depends_on_order", x.depends_on_order);
}
void fields(auto& v, TimingRequest& x) {
  v("workload", x.workload);
  v("method", x.method);
  v("rounds", x.rounds);
  v("fewest_rounds", x.fewest_rounds);
  v("time_limit", x.time_limit);
  v("batch", x.batch);
  v("seed", x.seed);
  v("copy_bytes", x.copy_bytes);
}
void fields(auto& v, TimingResult& x) {
  v("baseline", x.baseline);
  v("candidate", x.candidate);
  v("batch", x.batch);
  v("empty_seconds", x.empty_seconds);
  v("copy_seconds", x.copy_seconds);
  v("warnings", x.warnings);
}

}  // namespace ptxlab

namespace ptxlab::semantics {

void fields(auto& v, MachineArithmetic& x) {
  v("adds", x.adds);
  v("multiplies", x.multiplies);
  v("fuses", x.fuses);
  v("scales", x.scales);
}

}  // namespace ptxlab::semantics

namespace ptxlab::exec {

void fields(auto& v, PortableProgram& x) {
  v.blob("ptx", x.ptx);
  v("symbol", x.symbol);
  v("machine", x.machine);
}
void fields(auto& v, Handshake& x) {
  v("gpu", x.gpu);
  v("will_run", x.will_run);
  v("timeout_seconds", x.timeout_seconds);
  v("most_steps", x.most_steps);
}

void fields(auto& v, ModuleImage& x) {
  v("id", x.id);
  v.blob("image", x.image);
}
void fields(auto& v, Request& x) {
  v("handshake", x.handshake);
  v("modules", x.modules);
  v("run", x.run);
  v("time", x.time);
}
void fields(auto& v, Reply& x) {
  v("host", x.host);
  v("interpreter", x.interpreter);
  v("devices", x.devices);
  v("failure", x.failure);
  v("run", x.run);
  v("time", x.time);
}

namespace {

template <class Message>
std::string encode_message(const Message& message) {
  std::string body;
  json::Value::to_msgpack(json::write(message), body);
  std::string framed;
  append_raw(framed, uint64_t{body.size()});
  return framed + body;
}

template <class Message>
Message decode_message(std::string_view body) {
  Message message;
  try {
    json::read(json::Value::from_msgpack(body), message, "the worker's message");
  } catch (const json::Value::exception& error) {
    throw Error("a message between ptxlab and its worker is damaged: {}", error.what());
  }
  return message;
}

// Stray text on the stream reads as an enormous length.
std::string room_for(uint64_t length) {
  if (length >> 38 != 0) throw Error("a message between ptxlab and its worker is damaged");
  std::string room(length, '\0');
  return room;
}

}  // namespace

std::string encode(const Request& request) { return encode_message(request); }
std::string encode(const Reply& reply) { return encode_message(reply); }
std::string encode(const PortableProgram& program) { return encode_message(program); }
PortableProgram decode_program(std::string_view image) {
  return decode_message<PortableProgram>(image.substr(sizeof(uint64_t)));
}

std::optional<Request> receive_request() {
  uint64_t length = 0;
  if (std::fread(&length, sizeof length, 1, stdin) != 1) return std::nullopt;
  std::string body = room_for(length);
  if (std::fread(body.data(), 1, length, stdin) != length) return std::nullopt;
  return decode_message<Request>(body);
}

ChildProcess::Transfer receive(const ChildProcess& child, Reply& reply, double patience, double later_patience) {
  std::string length(still_busy);
  while (length == still_busy)
    if (auto status = child.read(length, patience); status != ChildProcess::Transfer::done) return status;
  std::string body = room_for(Bytes("a message", length).read<uint64_t>(0));
  auto status = child.read(body, later_patience);
  if (status == ChildProcess::Transfer::done) reply = decode_message<Reply>(body);
  return status;
}

}  // namespace ptxlab::exec
