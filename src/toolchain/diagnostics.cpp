#include "toolchain/diagnostics.hpp"

#include "support/location.hpp"

namespace ptxlab::toolchain {
namespace {

Strings lines_worth_showing(const std::string& text) {
  constexpr size_t most_lines = 40;
  Strings lines;
  for (std::string_view line : lines_of(text))
    if (!trim(line).empty() && !line.starts_with("ptxas info") && !contains(line, "bytes stack frame") &&
        lines.size() < most_lines)
      lines.emplace_back(line);
  return lines;
}

// A step that dies of a signal shows as a shell's status, or in nvcc's or gcc's words.
bool was_killed(const ProcessResult& result) {
  return (result.status > 128 && result.status < 128 + 32) || contains(result.errors, "died due to signal") ||
         contains(result.errors, "signal terminated program");
}

}  // namespace

void fail(const CompileJob& job, std::string_view tool, const ProcessResult& result, const std::string& stand_in,
          const std::vector<Source>& sources) {
  std::string text = without_stand_ins(replace_all(result.errors + result.output, stand_in, job.path));
  Strings lines = lines_worth_showing(text);
  if (lines.empty()) lines.push_back(sformat("it ended with status {} and said nothing", result.status));
  std::string where =
      sformat("on {} for {}:{}{}", job.path, job.arch.name(), lines.size() == 1 ? " " : "\n", join(lines, "\n"));
  if (was_killed(result)) throw Error("a step of {} was killed by a signal {}", tool, where);
  if (contains(text, "No space left on device"))
    throw Error("no space left on the disk for temporary files; free some, or set TMPDIR. {} failed {}", tool, where);

  // A lookalike is harmless under a false condition, so it is the error only on a line that the compiler objects to.
  std::string suspect;
  for (const auto& source : sources) {
    std::string name = file_name(source.name);
    for (const auto& lookalike : source.tidied.lookalikes) {
      std::string message = lookalike.message(source.name);
      int line = lookalike.line;
      if (contains(text, sformat("{}({})", name, line)) || contains(text, sformat("{}:{}:", name, line)))
        throw Rejected("{}", message);
      if (suspect.empty()) suspect = "\nThe cause may be " + message;
    }
  }
  throw Rejected("{} failed {}{}", tool, where, suspect);
}

}  // namespace ptxlab::toolchain
