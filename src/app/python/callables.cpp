#include "app/python/callables.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::python {
namespace {

namespace nb = nanobind;
using calls::Fp8;

// DLPack's codes.
enum TypeCode : uint8_t {
  with_sign = 0,
  without_sign = 1,
  ieee = 2,
  brain = 4,
  complex = 5,
  boolean = 6,
  e4m3 = 10,
  e4m3_fnuz = 11,
  e5m2 = 12,
  e5m2_fnuz = 13
};

void set_type(calls::Array& array, nb::dlpack::dtype type, const std::string& real_name) {
  const std::map<std::string, uint8_t> codes = {{"bfloat16", brain},
                                                {"float8_e4m3fn", e4m3},
                                                {"float8_e4m3fnuz", e4m3_fnuz},
                                                {"float8_e5m2", e5m2},
                                                {"float8_e5m2fnuz", e5m2_fnuz}};
  const std::map<uint8_t, Fp8> small = {
      {e4m3, Fp8::e4m3}, {e4m3_fnuz, Fp8::e4m3_fnuz}, {e5m2, Fp8::e5m2}, {e5m2_fnuz, Fp8::e5m2_fnuz}};
  uint8_t code = codes.contains(real_name) ? codes.at(real_name) : type.code;
  int bits = code == complex ? type.bits / 2 : type.bits;
  if (code == complex) {
    for (int64_t& stride : array.strides) stride *= 2;
    array.shape.push_back(2);
    array.strides.push_back(1);
  }
  if (small.contains(code)) array.fp8 = small.at(code);
  const std::map<uint8_t, std::string> letters = {
      {with_sign, "i"}, {without_sign, "u"}, {ieee, "f"}, {complex, "f"}, {brain, "bf"}};
  auto named = enum_from<Scalar>(code == boolean          ? "bool"
                                 : small.contains(code)   ? "u8"
                                 : letters.contains(code) ? letters.at(code) + std::to_string(bits)
                                                          : "");
  if (!named || type.lanes != 1) throw Error("{} has a type of element that ptxlab does not know", array.name);
  array.type = *named;
}

std::vector<calls::Array> arrays_from(nb::handle descriptions) {
  std::vector<calls::Array> arrays;
  for (nb::handle description : descriptions) arrays.push_back(array_from(description));
  return arrays;
}

// Ctrl-C and an exit are no failures of the user's function, and pass through.
auto or_failure(auto call) {
  try {
    return call();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    std::string text = nb::str(error.value()).c_str();
    throw calls::CallFailure(
        sformat("{}: {}", nb::str(error.type().attr("__name__")).c_str(), cut_to(text.substr(0, text.find('\n')), 200)),
        std::current_exception());
  }
}

const nb::tuple& tuple_of(const calls::Arguments& arguments) {
  return *static_cast<const nb::tuple*>(arguments.owner.get());
}

}  // namespace

calls::Array array_from(nb::handle description) {
  calls::Array array{nb::cast<std::string>(description[0])};
  nb::ndarray<> writable;
  auto view = std::make_shared<nb::ndarray<nb::ro>>();
  array.is_writable = nb::try_cast(description[1], writable, false);
  if (array.is_writable)
    *view = nb::ndarray<nb::ro>(writable);
  else if (!nb::try_cast(description[1], *view, false))
    throw Error("{} cannot be read through DLPack", array.name);
  for (size_t axis = 0; axis < view->ndim(); ++axis) {
    array.shape.push_back(static_cast<int64_t>(view->shape(axis)));
    array.strides.push_back(view->stride(axis));
  }
  set_type(array, view->dtype(), nb::cast<std::string>(description[2]));
  array.address = reinterpret_cast<uint64_t>(view->data());
  int device = view->device_type();
  array.is_on_gpu = device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  if (!array.is_on_gpu && device != nb::device::cpu::value && device != nb::device::cuda_host::value)
    throw Error("{} is on neither the host nor an NVIDIA GPU", array.name);
  std::tie(array.storage.address, array.storage.size) = nb::cast<std::pair<uint64_t, uint64_t>>(description[3]);
  array.owner = view;
  return array;
}

PythonCallables::PythonCallables(nb::object sides) : sides_(std::move(sides)) {
  for (size_t side : {0, 1}) {
    names.at(side) = nb::cast<std::string>(sides_.attr("names")[side]);
    functions_.at(side) = sides_.attr("functions")[side];
  }
  are_one = functions_[0].is(functions_[1]);
  takes_sizes = nb::cast<bool>(sides_.attr("takes_sizes"));
  has_reference = !sides_.attr("reference").is_none();
  is_isolated = nb::cast<bool>(sides_.attr("is_isolated"));
}

calls::Arguments PythonCallables::arguments_at(int64_t n) {
  auto values =
      std::make_shared<nb::tuple>(or_failure([&] { return nb::cast<nb::tuple>(sides_.attr("arguments_at")(n)); }));
  return {arrays_from(sides_.attr("arrays_among")(*values)),
          nb::cast<std::string>(sides_.attr("scalars_among")(*values)), values};
}

calls::Returned PythonCallables::call(size_t side, const calls::Arguments& arguments) {
  last_side = side;
  nb::object returned = or_failure([&] { return functions_.at(side)(*tuple_of(arguments)); });
  return [this, returned] { return arrays_from(sides_.attr("arrays_returned")(returned)); };
}

std::vector<calls::Array> PythonCallables::call_precisely(const calls::Arguments& arguments) {
  last_side = 0;
  return arrays_from(or_failure([&] { return sides_.attr("call_precisely")(tuple_of(arguments)); }));
}

std::vector<calls::Array> PythonCallables::free_memory() {
  auto arrays = arrays_from(sides_.attr("spare_arrays")());
  for (auto [address, size] : nb::cast<std::vector<std::pair<uint64_t, int64_t>>>(sides_.attr("free_blocks")()))
    arrays.push_back({.shape = {size}, .strides = {1}, .address = address, .is_on_gpu = true});
  return arrays;
}

std::string PythonCallables::cubin_of(uint64_t function) {
  auto cubin = nb::cast<nb::bytes>(sides_.attr("cubin_of")(function));
  return {cubin.c_str(), cubin.size()};
}

void PythonCallables::progress(const std::string& activity, std::optional<size_t> side) {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  sides_.attr("progress")(activity, side);
}

}  // namespace ptxlab::python
