#pragma once

#include <nanobind/nanobind.h>

#include "calls/callables.hpp"

namespace ptxlab::python {

// Takes (name, anything with DLPack or a buffer, the name of its real type or "", its storage's address and size).
calls::Array array_from(nanobind::handle description);

// Those of a `Sides` of python/ptxlab/_sides.py.
class PythonCallables : public calls::Callables {
 public:
  explicit PythonCallables(nanobind::object sides);

  calls::Arguments arguments_at(int64_t n) override;
  calls::Returned call(size_t side, const calls::Arguments& arguments) override;
  std::vector<calls::Array> call_precisely(const calls::Arguments& arguments) override;
  std::vector<calls::Array> free_memory() override;
  std::string cubin_of(uint64_t function) override;
  void progress(const std::string& activity, std::optional<size_t> side) override;

 private:
  nanobind::object sides_;
  std::array<nanobind::object, 2> functions_;
};

}  // namespace ptxlab::python
