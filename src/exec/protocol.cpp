#include "exec/protocol.hpp"

#include "exec/protocol_fields.hpp"
#include "support/bytes.hpp"
#include "support/json.hpp"

namespace ptxlab::exec {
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
