#include "support/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "support/bytes.hpp"
#include "support/cache_limit.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace ptxlab {

namespace {

void mark_as_used(const std::string& path) { ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

}  // namespace

struct Cache::Memory {
  static constexpr size_t most_bytes = 16 << 20;

  std::mutex mutex;
  std::map<Digest, Strings> entries;
  size_t bytes = 0;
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
    keep_within_limit(folder_, entry.size() + body.size());
  } catch (const Error&) {
    return;
  }
}

std::string Cache::source_file(const std::string& name, const std::string& text) const {
  if (folder_.empty()) return {};
  std::string folder = folder_ + "/expr-" + digest_of(text).hex();
  std::string path = folder + "/" + name;
  try {
    make_folder(folder);
    mark_as_used(folder);
    if (!is_file(path) || read_file(path) != text) write_file(path, text);
    return path;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace ptxlab
