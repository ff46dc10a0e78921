#include "base/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

namespace fs = std::filesystem;

struct Entry {
  fs::file_time_type used;
  fs::path path;
  uint64_t bytes = 0;
  bool may_be_open = false;
};

bool is_digest(std::string_view name) {
  return name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Another run may remove any of these meanwhile.
std::vector<Entry> entries_in(const std::string& folder) {
  std::vector<Entry> entries;
  auto lately = fs::file_time_type::clock::now() - std::chrono::minutes(10);
  for (const auto& path : entries_of(folder)) {
    std::string name = file_name(path);
    bool is_source = name.starts_with("expr-") && is_digest(name.substr(5));
    if (!is_digest(name) && !is_source && !is_partial_file(name)) continue;
    std::error_code error;
    Entry entry{fs::last_write_time(path, error), path};
    entry.may_be_open = !is_digest(name) && entry.used > lately;
    for (const auto& file : is_source ? entries_of(path) : Strings{path}) {
      uint64_t size = fs::file_size(file, error);
      entry.bytes += error ? 0 : size;
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

// From PTXLAB_CACHE_LIMIT, in bytes.
uint64_t cache_limit() {
  std::string text = environment("PTXLAB_CACHE_LIMIT");
  if (text.empty()) return uint64_t{1} << 30;
  std::string size = lower(trim(text));
  for (std::string_view unit : {"ib", "b"})
    if (size.ends_with(unit)) size.resize(size.size() - unit.size());
  size_t power = size.empty() ? 0 : std::string_view("kmgt").find(size.back()) + 1;
  auto number = parse_real(trim(size.substr(0, size.size() - (power > 0 ? 1 : 0))));
  if (!(number >= 0 && number < 1e15))
    throw Error("PTXLAB_CACHE_LIMIT={}: it should be a size, such as 500M or 2G", text);
  return static_cast<uint64_t>(std::min(*number * static_cast<double>(uint64_t{1} << (10 * power)), 1e18));
}

// Call after adding this many bytes. Removes what was used longest ago until the folder is within the limit, but never
// a file that is not the cache's.
void keep_within_limit(const std::string& folder, uint64_t added_bytes, uint64_t& room) {
  if (added_bytes < room) {
    room -= added_bytes;
    return;
  }
  // A sixteenth is kept free, so that the folder is not listed for every entry.
  uint64_t limit = cache_limit();
  room = limit / 16;
  std::vector<Entry> entries = entries_in(folder);
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    if (entry.bytes <= limit - room) total += entry.bytes;
    std::error_code ignored;
    if (!entry.may_be_open &&
        (std::max(total, entry.bytes) > limit - room || is_partial_file(entry.path.filename().string())))
      fs::remove_all(entry.path, ignored);
  }
}

void mark_as_used(const std::string& path) { ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

}  // namespace

struct Cache::Memory {
  static constexpr size_t most_bytes = 16 << 20;

  std::mutex mutex;
  std::map<Digest, Strings> entries;
  size_t bytes = 0;
  std::string failure;
  uint64_t room = 0;  // that may be added to the folder before it is listed again
};

Cache::Cache(std::string folder) : folder_(std::move(folder)), memory_(std::make_shared<Memory>()) {}

std::string Cache::default_folder() {
  // A bad limit is an error now, and not a cache that silently grows.
  cache_limit();
  if (auto folder = environment("PTXLAB_CACHE_DIR"); !folder.empty()) return folder;
  if (auto folder = environment("XDG_CACHE_HOME"); !folder.empty()) return folder + "/ptxlab";
  if (auto folder = environment("HOME"); !folder.empty()) return folder + "/.cache/ptxlab";
  return {};
}

std::optional<Strings> Cache::find(const Digest& key) const {
  if (folder_.empty()) {
    std::scoped_lock lock(memory_->mutex);
    auto found = memory_->entries.find(key);
    return found == memory_->entries.end() ? std::nullopt : std::optional(found->second);
  }
  std::string path = folder_ + "/" + key.hex();
  if (!is_file(path)) return std::nullopt;
  try {
    Bytes entry(path, read_file(path));
    Cursor cursor(entry);
    auto checksum = cursor.read<Digest>();
    if (checksum != Hasher().add(key).add(entry.view().substr(cursor.offset())).digest()) return std::nullopt;
    Strings parts;
    while (!cursor.at_end()) parts.emplace_back(cursor.take(cursor.read<uint64_t>(), "a part").view());
    mark_as_used(path);
    return parts;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(const Digest& key, const Strings& parts) const {
  if (folder_.empty()) {
    std::scoped_lock lock(memory_->mutex);
    for (const auto& part : parts) memory_->bytes += part.size();
    if (memory_->bytes <= Memory::most_bytes) memory_->entries[key] = parts;
    return;
  }
  std::string body;
  for (const auto& part : parts) {
    append_raw(body, uint64_t{part.size()});
    body += part;
  }
  std::string entry;
  append_raw(entry, Hasher().add(key).add(body).digest());
  try {
    make_folder(folder_);
    write_file(folder_ + "/" + key.hex(), entry + body);
    std::scoped_lock lock(memory_->mutex);
    keep_within_limit(folder_, entry.size() + body.size(), memory_->room);
  } catch (const Error& error) {
    std::scoped_lock lock(memory_->mutex);
    memory_->failure = error.what();
  }
}

std::string Cache::failure() const {
  std::scoped_lock lock(memory_->mutex);
  return memory_->failure;
}

std::string Cache::source_file(const std::string& name, const std::string& text, const TemporaryFolder& scratch) const {
  auto write_below = [&](const std::string& parent) {
    std::string folder = parent + "/expr-" + digest_of(text).hex();
    std::string path = folder + "/" + name;
    make_folder(folder);
    mark_as_used(folder);
    if (!is_file(path) || read_file(path) != text) write_file(path, text);
    return path;
  };
  try {
    return write_below(folder_.empty() ? scratch.path() : folder_);
  } catch (const Error&) {
    return write_below(scratch.path());
  }
}

}  // namespace ptxlab
