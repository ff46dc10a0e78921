#include "support/cache_limit.hpp"

#include <filesystem>
#include <mutex>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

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
    if (!is_digest(name) && !is_source && !is_draft(name)) continue;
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

}  // namespace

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

void keep_within_limit(const std::string& folder, uint64_t added_bytes) {
  static std::mutex mutex;
  static uint64_t room = 0;
  std::scoped_lock lock(mutex);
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
    if (!entry.may_be_open && (std::max(total, entry.bytes) > limit - room || is_draft(entry.path.filename().string())))
      fs::remove_all(entry.path, ignored);
  }
}

}  // namespace ptxlab
