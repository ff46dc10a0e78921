#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <random>

#include <set>
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {

namespace fs = std::filesystem;

namespace {

// Process ids will not do: containers and hosts that share a folder can have the same.
std::string unique_name() {
  std::random_device random;
  return sformat("{:08x}{:08x}", random(), random());
}

}  // namespace

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::string new_temporary_prefix() {
  std::string parent = environment("TMPDIR");
  // Paths in here reach nvcc, which hands them to a shell.
  bool plain =
      std::ranges::all_of(parent, [](char c) { return is_word_character(c) || c == '/' || c == '.' || c == '-'; });
  return sformat("{}/ptxlab-{}-", parent.starts_with('/') && plain ? parent : "/tmp", unique_name());
}

TemporaryFolder::TemporaryFolder(const std::string& prefix) : path_(prefix + "XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr)
    throw Error("cannot make a temporary folder in {}: {}", folder_of(path_), last_system_error());
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void TemporaryFolder::require_room() const {
  constexpr uint64_t least_bytes = 64 << 10;
  struct statvfs disk{};
  if (::statvfs(path_.c_str(), &disk) == 0 && disk.f_blocks > 0 &&
      (::geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize < least_bytes)
    throw Error("no space left on the disk that holds {}; free some, or set TMPDIR", folder_of(path_));
}

std::string last_system_error() { return std::generic_category().message(errno); }

void require_at_most(size_t most_bytes, size_t bytes, const std::string& name) {
  if (bytes > most_bytes)
    throw Error("{}: it is larger than {}B, the limit for such a file", name,
                short_count(static_cast<int64_t>(most_bytes)));
}

std::string read_all(int descriptor, const std::string& name, size_t most_bytes) {
  if (struct stat status{}; ::fstat(descriptor, &status) == 0)
    require_at_most(most_bytes, static_cast<size_t>(status.st_size), name);
  std::string content;
  std::array<char, 65536> block;
  for (;;) {
    ssize_t count = ::read(descriptor, block.data(), block.size());
    require_at_most(most_bytes, content.size(), name);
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

std::string read_file(const std::string& path, size_t most_bytes) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw Error("{}: {}", path, last_system_error());
  return read_all(file.get(), path, most_bytes);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  bool exists = ::stat(path_.c_str(), &status) == 0;
  if (!exists || S_ISREG(status.st_mode))
    partial_ = sformat("{}/.ptxlab-{}.part", folder_of(real_path(path_)), unique_name());
  file_ = Descriptor(partial_.empty() ? ::open(path_.c_str(), O_WRONLY | O_CLOEXEC)
                                      : ::open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file_.get() < 0) fail();
  if (exists && !partial_.empty()) ::fchmod(file_.get(), status.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!partial_.empty()) ::unlink(partial_.c_str());
}

void AtomicFile::fail() const { throw Error("cannot write {}: {}", path_, last_system_error()); }

void AtomicFile::append(std::string_view content) {
  if (!write_all(file_.get(), content)) fail();
}

void AtomicFile::commit() {
  // A network file system tells of a full disk only when a descriptor is closed.
  if (::close(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) fail();
  if (!partial_.empty() && ::rename(partial_.c_str(), real_path(path_).c_str()) != 0) fail();
  partial_.clear();
}

void write_file(const std::string& path, std::string_view content) {
  AtomicFile file(path);
  file.append(content);
  file.commit();
}

void require_separate_files(const std::vector<std::string>& paths) {
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    std::error_code error;
    // A device or a pipe takes one text after another.
    if (path.empty() || fs::is_other(path, error)) continue;
    fs::path target =
        fs::is_symlink(path, error) ? fs::path(path).parent_path() / fs::read_symlink(path, error) : fs::path(path);
    if (!seen.insert(real_path(target.string())).second)
      throw Error("two outputs would go to {}; give each a file of its own", path);
  }
}

bool is_partial_file(std::string_view name) { return name.starts_with(".ptxlab-") && name.ends_with(".part"); }

void make_link(const std::string& path, const std::string& target) {
  if (::symlink(target.c_str(), path.c_str()) != 0) throw Error("cannot write {}: {}", path, last_system_error());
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

Strings entries_of(const std::string& folder) {
  Strings paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator(); entry.increment(error))
    paths.push_back(entry->path().string());
  return paths;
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

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace ptxlab
