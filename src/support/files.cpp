#include "support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>

#include "support/error.hpp"
#include "support/text.hpp"

namespace ptxlab {

namespace fs = std::filesystem;

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

TemporaryFolder::TemporaryFolder() {
  std::string parent = environment("TMPDIR");
  // Paths in here reach nvcc, which hands them to a shell.
  bool plain =
      std::ranges::all_of(parent, [](char c) { return is_word_character(c) || c == '/' || c == '.' || c == '-'; });
  path_ = (parent.starts_with('/') && plain ? parent : "/tmp") + "/ptxlab-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr)
    throw Error("cannot make a temporary folder in {}: {}", folder_of(path_), last_system_error());
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string last_system_error() { return std::generic_category().message(errno); }

std::string read_all(int descriptor, const std::string& name) {
  std::string content;
  std::array<char, 65536> block;
  for (;;) {
    ssize_t count = ::read(descriptor, block.data(), block.size());
    if (count == 0) return content;
    if (count > 0)
      content.append(block.data(), static_cast<size_t>(count));
    else if (errno != EINTR)
      throw Error("{}: {}", name, last_system_error());
  }
}

bool write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    ssize_t count = ::write(descriptor, content.data(), content.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

std::string read_file(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw Error("{}: {}", path, last_system_error());
  return read_all(file.get(), path);
}

void write_file(const std::string& path, std::string_view content) {
  static std::atomic<int> serial = 0;
  struct stat status{};
  // A device or a pipe is written to, never replaced.
  bool in_place = ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  std::string target = in_place ? path : real_path(path);
  std::string draft = in_place ? path : sformat("{}.{}-{}.part", target, ::getpid(), serial++);
  Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.get() >= 0 && write_all(file.get(), content) && (in_place || ::rename(draft.c_str(), target.c_str()) == 0))
    return;
  std::string cause = last_system_error();
  if (!in_place) ::unlink(draft.c_str());
  throw Error("cannot write {}: {}", path, cause);
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw Error("cannot make the folder {}: {}", path, error.message());
}

bool is_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string absolute_path(const std::string& path, const std::string& base) {
  return fs::absolute(fs::path(base) / path).string();
}

std::string real_path(const std::string& path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(absolute_path(path), error);
  return error ? path : resolved.string();
}

std::string folder_of(const std::string& path) { return fs::path(path).parent_path().string(); }
std::string file_name(const std::string& path) { return fs::path(path).filename().string(); }
std::string extension_of(const std::string& path) { return lower(fs::path(path).extension().string()); }
std::string own_executable() { return real_path("/proc/self/exe"); }

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace ptxlab
