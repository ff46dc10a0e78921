// The device's printf.
#define FMT_HEADER_ONLY

#include <fmt/printf.h>

#include <bit>
#include <cstring>

#include "base/bytes.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

std::string Machine::text_at(const Warp& warp, int lane, const Step& step, uint64_t address) {
  if (address == 0) return "(null)";
  std::string text;
  while (char next = *locate(warp, lane, step, address++, 1, false).data) text += next;
  return text;
}

void Machine::print(Warp& warp, uint32_t lanes, const Step& step) {
  constexpr size_t most_printed = 64 << 20;
  for (int lane : LanesOf(lanes)) {
    std::string format = text_at(warp, lane, step, warp.values[step.operands[0]][lane]);
    uint64_t address = warp.values[step.operands[1]][lane];
    uint64_t count = 0;
    auto argument = [&](uint64_t bytes) {
      address = round_up(address, bytes) + bytes;
      Cell cell = locate(warp, lane, step, address - bytes, bytes, false);
      if (Taint taint = taint_in(cell, step); taint.bits != 0) launched_.run.note_inexact(taint, true);
      ++count;
      uint64_t value = 0;
      std::memcpy(&value, cell.data, bytes);
      return value;
    };
    for (size_t at = 0; at < format.size() && group_.printed.size() < most_printed; ++at) {
      size_t end = format[at] == '%' ? format.find_first_not_of("-+ #0123456789.*hlz", at + 1) : std::string::npos;
      if (end == std::string::npos || format[end] == '%') {
        group_.printed += format[at];
        if (end != std::string::npos) at = end;
        continue;
      }
      std::string conversion = format.substr(at, end - at + 1);
      at = end;
      for (size_t star = 0; (star = conversion.find('*')) != std::string::npos;)
        conversion.replace(star, 1, std::to_string(static_cast<int>(argument(4)) % 1024));
      bool is_long = conversion.find_first_of("lz") != std::string::npos;
      if (contains("aAeEfFgG", format.substr(end, 1)))
        group_.printed += fmt::sprintf(conversion, std::bit_cast<double>(argument(8)));
      else if (format[end] == 's')
        group_.printed += fmt::sprintf(conversion, text_at(warp, lane, step, argument(8)));
      else if (contains("diouxXc", format.substr(end, 1)))
        group_.printed += is_long ? fmt::sprintf(conversion, argument(8))
                                  : fmt::sprintf(conversion, static_cast<uint32_t>(argument(4)));
      else
        fail(Fault::Kind::unsupported, warp, lane, step,
             "prints with " + conversion + ", which the interpreter cannot");
    }
    warp.values[step.result][lane] = count;
  }
  warp.tainted[step.result] &= ~lanes;
}

}  // namespace ptxlab::cpu
