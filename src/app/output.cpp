#include "app/output.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/diff/builds.hpp"
#include "analysis/prove/results.hpp"
#include "api/report/document.hpp"
#include "api/report/report.hpp"
#include "api/report/views.hpp"
#include "base/cleanup.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace ptxlab::cli {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

bool is_terminal(int stream) { return ::isatty(stream) != 0 && environment("TERM") != "dumb"; }

size_t columns_of(int stream) {
  winsize size{};
  return ::ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col >= 40 ? size.ws_col : report::Terminal{}.width;
}

std::string page_title(const report::Report& report) {
  Strings words = {"ptxlab", report.command};
  for (const auto& input : report.inputs) add_once(words, file_name(input.path));
  return join(words, " ");
}

std::string render(const Invocation& invocation, const report::Report& report, OutputFormat format) {
  if (format == OutputFormat::json) return to_json(report);
  if (format == OutputFormat::csv) return to_csv(report);
  report::ViewOptions options = invocation.view;
  options.is_page = format == OutputFormat::html;
  report::Document document = view(report, options);
  if (format == OutputFormat::html) return to_html(document, page_title(report));
  // GitHub takes a comment of up to 65,536 characters.
  if (format == OutputFormat::markdown)
    return to_markdown(document, report.command == "diff" && !options.is_full ? 60'000 : SIZE_MAX);
  bool has_colour = invocation.colour == "always" ||
                    (invocation.colour == "auto" && is_terminal(STDOUT_FILENO) && environment("NO_COLOR").empty());
  return to_terminal(document, {has_colour, columns_of(STDOUT_FILENO)});
}

}  // namespace

void check_outputs(const Invocation& invocation) {
  Strings taken;
  for (const auto& file : invocation.settings.files) taken.push_back(real_path(file));
  const std::string& baseline = invocation.settings.baseline_to_save;
  if (is_file(baseline) && !Bytes::map_file(baseline).empty() && !diff::is_baseline(Bytes::map_file(baseline).view()))
    throw Error("will not write over {}, which is not a baseline", baseline);
  const std::string& profile = invocation.settings.profile_path;
  if (invocation.command == "probe" && !profile.empty() && extension_of(profile) != ".json")
    throw Error("--save {}: the file's name should end in .json", profile);
  const std::string& reproducer = invocation.settings.reproducer_path;
  if (is_file(reproducer) && !prove::is_reproducer(read_file(reproducer)))
    throw Error("will not write over {}, which is not a reproducer", reproducer);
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

void write_outputs(const Invocation& invocation, const report::Report& report) {
  // One output that fails must not cost the others.
  std::string first_failure;
  for (const auto& [format, path] : invocation.outputs) {
    try {
      std::string text = render(invocation, report, format);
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
