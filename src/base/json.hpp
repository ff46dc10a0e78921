// Structs to and from JSON, from one list of their fields:
//
//   template <class V> void fields(V& v, Point& point) { v("x", point.x); v("y", point.y); }
//
// The function stands in the struct's namespace. A missing key leaves the field as it was, so older documents open.
// This header is slow to compile: keep it out of other headers.
#pragma once

#include <array>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pasted_text.hpp"
#include "base/text.hpp"

namespace ptxlab::json {

using Value = nlohmann::ordered_json;

template <class T>
Value write(const T& value);
template <class T>
void read(const Value& from, T& value, const std::string& path);

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Map = requires { typename T::mapped_type; };
template <class T>
concept List = std::ranges::range<T> && !std::is_same_v<T, std::string>;

struct FieldWriter {
  Value& object;

  template <class T>
  void operator()(const char* key, const T& field) {
    if constexpr (Optional<T>) {
      if (field) object[key] = write(*field);
    } else {
      object[key] = write(field);
    }
  }
  // Left out when empty.
  template <class T>
  void unless_empty(const char* key, const T& field) {
    if (!field.empty()) (*this)(key, field);
  }
};

struct FieldReader {
  const Value& object;
  const std::string& path;

  template <class T>
  void operator()(const char* key, T& field) {
    if (auto found = object.find(key); found != object.end()) read(*found, field, path + "/" + key);
  }
  template <class T>
  void unless_empty(const char* key, T& field) {
    (*this)(key, field);
  }
};

template <class T>
Value write(const T& value) {
  if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (Map<T>) {
    Value object = Value::object();
    for (const auto& [key, item] : value) object[sformat("{}", key)] = write(item);
    return object;
  } else if constexpr (List<T>) {
    Value array = Value::array();
    for (const auto& item : value) array.push_back(write(item));
    return array;
  } else {
    Value object = Value::object();
    FieldWriter writer{object};
    fields(writer, const_cast<T&>(value));
    return object;
  }
}

inline void expect(bool holds, const std::string& path, std::string_view kind) {
  if (!holds) throw Error("{} should be {}", path, kind);
}

template <class T>
void read(const Value& from, T& value, const std::string& path) {
  if constexpr (Optional<T>) {
    if (!from.is_null()) read(from, value.emplace(), path);
  } else if constexpr (NamedEnum<T>) {
    auto named = from.is_string() ? enum_from<T>(from.get<std::string>()) : std::nullopt;
    expect(named.has_value(), path, std::string("one of: ") + enum_names(T{}));
    value = *named;
  } else if constexpr (std::is_same_v<T, bool>) {
    expect(from.is_boolean(), path, "true or false");
    value = from.get<bool>();
  } else if constexpr (std::is_floating_point_v<T>) {
    expect(from.is_number() || from.is_null(), path, "a number");
    // JSON has no infinity: it is written as null.
    value = from.is_null() ? std::numeric_limits<T>::infinity() : from.get<T>();
  } else if constexpr (std::is_integral_v<T>) {
    expect(from.is_number_integer(), path, "a whole number");
    value = from.get<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(from.is_string(), path, "a string");
    value = from.get<std::string>();
  } else if constexpr (Map<T>) {
    expect(from.is_object(), path, "an object");
    for (const auto& item : from.items()) {
      if constexpr (std::is_integral_v<typename T::key_type>)
        read(item.value(), value[std::stoi(item.key())], path + "/" + item.key());
      else
        read(item.value(), value[item.key()], path + "/" + item.key());
    }
  } else if constexpr (List<T>) {
    if constexpr (requires { value.resize(0); }) value.resize(from.size());
    expect(from.is_array() && from.size() == value.size(), path, "a list");
    for (size_t i = 0; i < value.size(); ++i) read(from[i], value[i], sformat("{}/{}", path, i));
  } else {
    expect(from.is_object(), path, "an object");
    FieldReader reader{from, path};
    fields(reader, value);
  }
}

inline Value parse(std::string_view text, const std::string& name) {
  try {
    return Value::parse(tidy_or_refuse(text, Syntax::json, name), [&](int depth, Value::parse_event_t, Value&) {
      if (depth > deepest_nesting) throw Error("{}: it nests more than {} deep", name, deepest_nesting);
      return true;
    });
  } catch (const Value::exception& error) {
    std::string_view message = error.what();
    throw Error("{}: not valid JSON: {}", name, message.substr(message.find("] ") + 2));
  }
}

}  // namespace ptxlab::json
