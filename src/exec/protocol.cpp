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

}  // namespace

std::string encode(const Request& request) { return encode_message(request); }
std::string encode(const Reply& reply) { return encode_message(reply); }
Request decode_request(std::string_view body) { return decode_message<Request>(body); }
Reply decode_reply(std::string_view body) { return decode_message<Reply>(body); }

}  // namespace ptxlab::exec
