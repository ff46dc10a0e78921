#include <array>

#include "analysis/diff/builds.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace ptxlab::diff {
namespace {

constexpr std::string_view title = "ptxlab baseline ";
constexpr int current_format = 1;
constexpr size_t column_count = 13;

std::string optional_text(std::optional<int64_t> value) { return value ? std::to_string(*value) : "-"; }

int64_t number_from(const std::string& text) {
  auto number = parse_integer(text);
  if (!number || *number < 0 || *number > INT32_MAX) throw Error("'{}' is not a count", text);
  return *number;
}

Digest digest_from(const std::string& text) {
  if (text == "-") return {};
  auto high = text.size() == 32 ? parse_integer("0x" + text.substr(0, 16)) : std::nullopt;
  auto low = high ? parse_integer("0x" + text.substr(16)) : std::nullopt;
  if (!low) throw Error("'{}' is not a digest", text);
  return {static_cast<uint64_t>(*high), static_cast<uint64_t>(*low)};
}

Record record_from(std::string_view line) {
  Strings cells = split(line, '\t');
  if (cells.size() != column_count)
    throw Error("expected {} columns between tabs, but found {}", column_count, cells.size());
  auto optional_number = [](const std::string& text) {
    return text == "-" ? std::nullopt : std::optional(number_from(text));
  };
  return {
      .symbol = cells[0],
      .arch = binary::Arch::parse(cells[1]),
      .resources = {number_from(cells[2]), number_from(cells[3]), number_from(cells[4]), number_from(cells[5]),
                    optional_number(cells[6]), optional_number(cells[7]), number_from(cells[8]), number_from(cells[9])},
      .digest = digest_from(cells[10]),
      .digest_without_schedule = digest_from(cells[11]),
      .linked = digest_from(cells[12])};
}

}  // namespace

// In any encoding, the title is its ASCII bytes among zeros and a byte order mark.
bool is_baseline(std::string_view text) {
  std::string start(text.substr(0, 4 * (title.size() + 1)));
  std::erase_if(start, [](char c) { return c == 0 || (c & 0x80) != 0; });
  return start.starts_with(title);
}

std::string write_baseline(const Records& records) {
  Strings lines;
  for (const Record& record : records) {
    const auto& used = record.resources;
    lines.push_back(sformat("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n",
                            printable(binary::KernelName(record.symbol).demangled), record.arch.name(),
                            used.instructions, used.registers, used.shared_bytes, used.stack_bytes,
                            optional_text(used.spill_store_bytes), optional_text(used.spill_load_bytes),
                            used.max_threads, used.barriers, record.digest.hex(), record.digest_without_schedule.hex(),
                            record.linked == Digest{} ? "-" : record.linked.hex()));
  }
  std::ranges::sort(lines);
  return sformat(
      "{}{}\n# kernel\tarch\tinstructions\tregisters\tshared\tstack\tspill stores\tspill loads\tmax "
      "threads\tbarriers\tcode\tunscheduled code\tlinked code\n{}end\n",
      title, current_format, join(lines, ""));
}

Records read_baseline(std::string_view text, const std::string& name) {
  require_at_most(most_text_bytes, text.size(), name);
  std::string decoded = decode_text(text, name).text;
  auto lines = lines_of(decoded);
  while (!lines.empty() && trim(lines.back()).empty()) lines.pop_back();
  if (lines.empty() || trim(lines[0]) != sformat("{}{}", title, current_format))
    throw Error("{}:1: this ptxlab reads baselines of format {}", name, current_format);
  if (trim(lines.back()) != "end")
    throw Error("{}:{}: the baseline is cut short: its last line should be 'end'", name, lines.size());
  Records records;
  for (size_t index = 1; index + 1 < lines.size(); ++index) {
    try {
      if (!trim(lines[index]).empty() && !lines[index].starts_with('#'))
        records.push_back(record_from(trim(lines[index])));
    } catch (const Error& error) {
      throw Error("{}:{}: {}", name, index + 1, error.what());
    }
  }
  return records;
}

}  // namespace ptxlab::diff
