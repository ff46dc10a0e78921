#include "support/cache.hpp"

#include "support/bytes.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace ptxlab {

std::string Cache::default_folder() {
  if (auto folder = environment("PTXLAB_CACHE_DIR"); !folder.empty()) return folder;
  if (auto folder = environment("XDG_CACHE_HOME"); !folder.empty()) return folder + "/ptxlab";
  if (auto folder = environment("HOME"); !folder.empty()) return folder + "/.cache/ptxlab";
  return {};
}

std::optional<Strings> Cache::find(const Digest& key) const {
  std::string path = folder_ + "/" + key.hex();
  if (folder_.empty() || !is_file(path)) return std::nullopt;
  try {
    Bytes entry(path, read_file(path));
    Cursor cursor(entry);
    auto checksum = cursor.read<Digest>();
    if (checksum != digest_of(entry.view().substr(cursor.offset()))) return std::nullopt;
    Strings parts;
    while (!cursor.at_end()) parts.emplace_back(cursor.take(cursor.read<uint64_t>(), "a part").view());
    return parts;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(const Digest& key, const Strings& parts) const {
  if (folder_.empty()) return;
  std::string body;
  for (const auto& part : parts) {
    append_raw(body, uint64_t{part.size()});
    body += part;
  }
  std::string entry;
  append_raw(entry, digest_of(body));
  try {
    make_folder(folder_);
    write_file(folder_ + "/" + key.hex(), entry + body);
  } catch (const Error&) {
    return;
  }
}

}  // namespace ptxlab
