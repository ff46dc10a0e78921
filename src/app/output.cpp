#include "app/output.hpp"
#include "app/signals.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

namespace ptxlab::cli {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

bool is_terminal(int stream) { return ::isatty(stream) != 0 && environment("TERM") != "dumb"; }

size_t columns_of(int stream) {
  winsize size{};
  return ::ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col >= 40 ? size.ws_col : RenderOptions{}.width;
}

RenderOptions render_options(const Invocation& invocation) {
  RenderOptions options = invocation.view;
  options.has_colour = invocation.colour == "always" ||
                       (invocation.colour == "auto" && is_terminal(STDOUT_FILENO) && environment("NO_COLOR").empty());
  options.width = columns_of(STDOUT_FILENO);
  return options;
}

}  // namespace

void check_outputs(const Invocation& invocation) {
  Strings taken;
  for (const auto& file : invocation.files) taken.push_back(real_path(file));

  Strings written = invocation.saves;
  for (const auto& [format, path] : invocation.outputs)
    if (path != "-") written.push_back(path);
  require_separate_files(written);

  for (const auto& [format, path] : invocation.outputs) {
    if (path == "-") continue;
    if (path.empty() || is_folder(path) || !is_folder(folder_of(absolute_path(path))))
      throw Error("cannot write '{}': {}", path, is_folder(path) ? "it is a folder" : "there is no such folder");
    // `--json kernel.cu` is an easy slip, and would cost the user their source.
    if (is_file(path) && (has(taken, real_path(path)) || one_of(extension_of(path), {".cu", ".cuh", ".ptx", ".cubin"})))
      throw Error("will not write over {}; an output option needs a file name of its own, or - for standard output",
                  path);
  }
}

void print(std::string_view text) {
  unless_interrupted();
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE)
    throw Error("cannot write to standard output: {}", last_system_error());
}

void write_outputs(const Invocation& invocation, const Result& result) {
  // One output that fails must not cost the others.
  std::string first_failure;
  for (const auto& [format, path] : invocation.outputs) {
    try {
      std::string text = result.render(format, render_options(invocation));
      unless_interrupted();
      if (path == "-")
        print(text);
      else
        write_file(path, text);
    } catch (const Error& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  if (!first_failure.empty()) throw Error("{}", first_failure);
}

ProgressLine::~ProgressLine() {
  if (is_shown_) write_all(STDERR_FILENO, erase_line);
}

void ProgressLine::show(const std::string& activity) {
  if (!is_terminal(STDERR_FILENO)) return;
  is_shown_ = true;
  write_all(STDERR_FILENO, std::string(erase_line) +
                               std::string(cut_to(printable(sformat("[{:.0f} s] {}", watch_.seconds(), activity)),
                                                  columns_of(STDERR_FILENO) - 1)));
}

}  // namespace ptxlab::cli
