// Calls a host function on arguments that ptxlab made. It is compiled with the user's file and flags, so it keeps to
// C++14.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(modernize-concat-nested-namespaces, modernize-type-traits, modernize-avoid-c-arrays)
namespace ptxlab {
namespace runtime {

struct Function {
  void* address;
  void (*call)(void* address, char* arguments, char* result);
  size_t argument_bytes;
  size_t result_bytes;
};

extern "C" int ptxlab_serve(const Function* first, const Function* second);

template <class Result>
struct ResultKeeper {
  static constexpr size_t bytes = sizeof(Result);

  template <class Call>
  static void keep(Call call, char* to) {
    auto result = call();
    std::memcpy(to, static_cast<const void*>(&result), bytes);
  }
};

template <>
struct ResultKeeper<void> {
  static constexpr size_t bytes = 0;

  template <class Call>
  static void keep(Call call, char* /*to*/) {
    call();
  }
};

template <class Result, class... Parameters>
struct Caller {
  static size_t offset_of(size_t parameter) {
    const size_t sizes[] = {sizeof(Parameters)..., 0};
    size_t offset = 0;
    for (size_t index = 0; index < parameter; ++index) offset += (sizes[index] + 15) / 16 * 16;
    return offset;
  }

  template <class Parameter>
  static Parameter argument(char* bytes) {
    using Value = std::remove_reference_t<Parameter>;
    static_assert(std::is_trivially_destructible<Value>::value,
                  "ptxlab makes numbers, pointers and plain structs; compare a wrapper that takes only those");
    return static_cast<Parameter>(*reinterpret_cast<Value*>(bytes));
  }

  template <size_t... Index>
  static Result call_with(void* address, __attribute__((unused)) char* arguments,
                          std::index_sequence<Index...> /*indices*/) {
    return reinterpret_cast<Result (*)(Parameters...)>(address)(argument<Parameters>(arguments + offset_of(Index))...);
  }

  static void call(void* address, char* arguments, char* result) {
    ResultKeeper<Result>::keep([&] { return call_with(address, arguments, std::index_sequence_for<Parameters...>()); },
                               result);
  }
};

template <class Result, class... Parameters>
Function function_of(Result (*function)(Parameters...)) {
  using Own = Caller<Result, Parameters...>;
  return {reinterpret_cast<void*>(function), &Own::call, Own::offset_of(sizeof...(Parameters)),
          ResultKeeper<Result>::bytes};
}

}  // namespace runtime
}  // namespace ptxlab
// NOLINTEND(modernize-concat-nested-namespaces, modernize-type-traits, modernize-avoid-c-arrays)
