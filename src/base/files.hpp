#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ptxlab {

// How large an input may be. docs/files.md lists these.

constexpr size_t most_settings_bytes = size_t{1} << 20;  // ptxlab.toml, a profile or a response file
constexpr size_t most_source_bytes = size_t{64} << 20;
constexpr size_t most_text_bytes = size_t{512} << 20;  // PTX, JSON, a baseline, or whatever comes through a pipe
constexpr size_t most_array_bytes = size_t{4} << 30;
constexpr int deepest_nesting = 200;

class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// A start for the paths of temporary folders, in TMPDIR, that no other run has.
std::string new_temporary_prefix();

// A private folder that is removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  const std::string& path() const { return path_; }
  // Call after a tool has written here: not all of them notice that a write failed.
  void require_room() const;
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

// A file that appears whole, at commit(), or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(std::string_view content);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string partial_;  // empty for a device or a pipe, which is written to and never replaced
  Descriptor file_;
};

std::string last_system_error();
std::string read_all(int descriptor, const std::string& name, size_t most_bytes = SIZE_MAX);
bool write_all(int descriptor, std::string_view content);
std::string read_file(const std::string& path, size_t most_bytes = SIZE_MAX);
void require_at_most(size_t most_bytes, size_t bytes, const std::string& name);
// The file appears whole or not at all.
void write_file(const std::string& path, std::string_view content);
// Throws if writing one of these would replace another.
void require_separate_files(const std::vector<std::string>& paths);
// Whether write_file() gives this name to a file that it has not finished.
bool is_partial_file(std::string_view name);
void make_folder(const std::string& path);
void make_link(const std::string& path, const std::string& target);

bool is_file(const std::string& path);
bool is_folder(const std::string& path);
// The paths in it, as far as it can be read.
std::vector<std::string> entries_of(const std::string& folder);
std::string absolute_path(const std::string& path, const std::string& base = {});
// With symbolic links followed.
std::string real_path(const std::string& path);
std::string folder_of(const std::string& path);
std::string file_name(const std::string& path);
// In lower case, with the dot.
std::string extension_of(const std::string& path);

// Empty when unset.
std::string environment(const char* name);

}  // namespace ptxlab
