#include "code/load/recording.hpp"

#include <zstd.h>

#include "base/json.hpp"
#include "base/parallel.hpp"

namespace ptxlab::load {

// NOLINTBEGIN(misc-use-internal-linkage): base/json.hpp finds these through the structs' namespace.
void fields(auto& v, RecordedModule& x) {
  v("cubin", x.cubin);
  v("ptx", x.ptx);
  v("ptx_with_library_calls", x.ptx_with_library_calls);
  v("debug_info", x.debug_info);
  v("built", x.is_built);
}
void fields(auto& v, RecordedMemory& x) {
  v("name", x.name);
  v("address", x.address);
  v("content", x.content);
  v.unless_empty("symbol", x.symbol);
  v("known_to_host", x.is_known_to_host);
  v("part", x.is_part);
  v.unless_empty("outcome", x.outcome);
}
void fields(auto& v, RecordedLaunch& x) {
  v("module", x.module);
  v("symbol", x.symbol);
  v("grid", x.grid);
  v("block", x.block);
  v("shared_bytes", x.shared_bytes);
  v("parameters", x.parameters);
  v("memory", x.memory);
  v("place", x.place);
  v("cluster", x.cluster);
  v("cooperative", x.is_cooperative);
  v("has_outcome", x.has_outcome);
  v("replay", x.replay);
  v.unless_empty("failure", x.failure);
  v("seconds", x.seconds);
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr std::string_view recording_signature = "ptxlab recording\n";
constexpr uint32_t recording_format = 2;
constexpr size_t digest_letters = 32;
// Its kind, its length, and a checksum of its body.
constexpr uint64_t entry_header_bytes = 1 + 8 + 8;

constexpr char piece_entry = 'P';
constexpr char module_entry = 'M';
constexpr char launch_entry = 'L';
constexpr char counts_entry = 'E';

template <class T>
T parse_entry(const Bytes& body) {
  T value{};
  json::read(json::parse(body.view(), body.place()), value, body.place() + ": ");
  return value;
}

template <class T>
std::string entry_text(const T& value) {
  return json::write(value).dump(-1, ' ', true, json::Value::error_handler_t::replace);
}

// Then it was not cut off, whatever an entry before says of its length.
bool ends_with_counts(const Bytes& file) {
  size_t start = file.view().rfind('[');
  return file.view().ends_with(']') && start != std::string_view::npos && start >= entry_header_bytes &&
         file.read<uint64_t>(start - sizeof(uint64_t)) == digest_of(file.view().substr(start)).low;
}

}  // namespace

bool Recording::recognises(std::string_view bytes) { return bytes.starts_with(recording_signature); }

Recording::Recording(const Bytes& file) : file_(file) {
  uint64_t at = recording_signature.size();
  if (auto format = file.read<uint32_t>(at); format == 0 || format > recording_format)
    file.fail(at, sformat("this recording has format {}, and this ptxlab reads up to format {}; update ptxlab", format,
                          recording_format));
  for (at += sizeof recording_format; is_cut_off_ && file.holds(at, entry_header_bytes);) {
    auto length = file.read<uint64_t>(at + 1);
    if (!file.holds(at + entry_header_bytes, length)) break;
    Bytes body = file.slice(at + entry_header_bytes, length, "an entry");
    if (digest_of(body.view()).low != file.read<uint64_t>(at + 9)) file.fail(at, "the recording is damaged");
    read_entry(file.read<char>(at), body);
    at += entry_header_bytes + length;
  }
  if (!is_cut_off_ && at != file.size()) file.fail(at, "the recording is damaged: there is more after its end");
  if (is_cut_off_ && ends_with_counts(file)) file.fail(at, "the recording is damaged");
}

void Recording::read_entry(char kind, const Bytes& body) {
  if (kind == piece_entry) {
    std::string digest(body.slice(0, digest_letters, "a digest").view());
    pieces_[digest] = body.slice(digest_letters, body.size() - digest_letters, "a piece");
  } else if (kind == module_entry) {
    modules_.push_back(parse_entry<RecordedModule>(body));
  } else if (kind == launch_entry) {
    const RecordedLaunch& launch = launches_.emplace_back(parse_entry<RecordedLaunch>(body));
    if (launch.module >= modules_.size() || std::ranges::min(launch.grid) < 1 || launch.grid[0] > INT32_MAX ||
        std::max(launch.grid[1], launch.grid[2]) > UINT16_MAX || std::ranges::min(launch.block) < 1 ||
        std::ranges::max(launch.block) > 1024 || launch.shared_bytes < 0 || std::ranges::min(launch.cluster) < 1 ||
        std::ranges::max(launch.cluster) > 64 || !(launch.seconds >= 0 && launch.seconds < 1e9))
      body.fail(0, "no GPU could have made this launch");
  } else if (kind == counts_entry) {
    auto counts = parse_entry<std::vector<int64_t>>(body);
    if (counts.size() != launches_.size() ||
        std::ranges::any_of(counts, [](int64_t count) { return count < 1 || count >> 44 != 0; }))
      body.fail(0, "the counts do not match the launches");
    for (size_t index = 0; index < counts.size(); ++index) launches_[index].count = counts[index];
    is_cut_off_ = false;
  } else {
    body.fail(0, "the recording is damaged");
  }
}

std::optional<double> Recording::share_of(const RecordedLaunch& launch) const {
  if (launch.seconds == 0) return std::nullopt;
  double total = 0;
  for (const RecordedLaunch& each : launches_) total += static_cast<double>(each.count) * each.seconds;
  return static_cast<double>(launch.count) * launch.seconds / total;
}

const Bytes& Recording::piece(const std::string& digest) const {
  auto found = pieces_.find(digest);
  if (found == pieces_.end()) file_.fail(0, "the recording lacks a piece of its memory");
  return found->second;
}

uint64_t Recording::size_of(const StoredContent& stored) const {
  if (stored.empty()) return 0;
  if (stored.size() > most_array_bytes / piece_bytes * 4) file_.fail(0, "an allocation in it holds more than 16 GB");
  std::string_view last = piece(stored.back()).view();
  return (stored.size() - 1) * piece_bytes +
         std::min<uint64_t>(ZSTD_getFrameContentSize(last.data(), last.size()), piece_bytes);
}

std::string Recording::content(const StoredContent& stored) const {
  std::string whole(size_of(stored), '\0');
  parallel_for(stored.size(), [&](size_t index) {
    const Bytes& packed = piece(stored[index]);
    size_t size = std::min(piece_bytes, whole.size() - index * piece_bytes);
    if (ZSTD_decompress(&whole[index * piece_bytes], size, packed.view().data(), packed.size()) != size)
      packed.fail(0, "the recording is damaged");
  });
  return whole;
}

std::string Recording::content(const StoredContent& stored, uint64_t offset, uint64_t size) const {
  PTXLAB_ASSERT(offset + size <= size_of(stored));
  auto piece_at = [&](uint64_t start) { return stored.begin() + static_cast<ptrdiff_t>(start / piece_bytes); };
  return content(StoredContent(piece_at(offset), piece_at(round_up(offset + size, piece_bytes))))
      .substr(offset % piece_bytes, size);
}

RecordingWriter::RecordingWriter(const std::string& path) : file_(path) {
  std::string start(recording_signature);
  append_raw(start, recording_format);
  file_.append(start);
}

void RecordingWriter::append(char kind, std::string_view body) {
  std::string header = {kind};
  append_raw<uint64_t>(header, body.size());
  append_raw(header, digest_of(body).low);
  file_.append(header);
  file_.append(body);
}

StoredContent RecordingWriter::store(std::string_view content) {
  auto piece = [&](size_t index) { return content.substr(index * piece_bytes, piece_bytes); };
  std::vector<Digest> digests(round_up(content.size(), piece_bytes) / piece_bytes);
  parallel_for(digests.size(), [&](size_t index) { digests[index] = digest_of(piece(index)); });
  StoredContent stored;
  std::vector<size_t> fresh;
  for (const Digest& digest : digests) {
    if (stored_.insert(digest).second) fresh.push_back(stored.size());
    stored.push_back(digest.hex());
  }
  Strings entries(fresh.size());
  parallel_for(fresh.size(), [&](size_t number) {
    std::string_view bytes = piece(fresh[number]);
    std::string& entry = entries[number] = stored[fresh[number]];
    entry.resize(digest_letters + ZSTD_compressBound(bytes.size()));
    entry.resize(digest_letters +
                 ZSTD_compress(&entry[digest_letters], entry.size() - digest_letters, bytes.data(), bytes.size(), 1));
  });
  for (const std::string& entry : entries) append(piece_entry, entry);
  return stored;
}

size_t RecordingWriter::add(const RecordedModule& module) {
  append(module_entry, entry_text(module));
  return module_count_++;
}

size_t RecordingWriter::add(const RecordedLaunch& launch) {
  append(launch_entry, entry_text(launch));
  counts_.push_back(launch.count);
  return counts_.size() - 1;
}

void RecordingWriter::finish() {
  append(counts_entry, entry_text(counts_));
  file_.commit();
}

std::vector<std::shared_ptr<Module>> load_recording(const std::string& path) {
  auto recording = std::make_shared<const Recording>(Bytes::map_file(path));
  if (recording->launches().empty())
    throw Error("{} holds no launch{}", path, recording->is_cut_off() ? ", since it is cut off" : "");
  std::vector<std::shared_ptr<Module>> modules;
  for (const RecordedModule& stored : recording->modules()) {
    auto module = std::make_shared<Module>(Bytes("a cubin in " + path, recording->content(stored.cubin)));
    module->recording = recording;
    module->number_in_recording = modules.size();
    if (std::string text = recording->content(stored.ptx); !text.empty() && stored.is_built) {
      module->stored_ptx = {.kind = binary::Image::Kind::ptx, .stored = Bytes("PTX in " + path, std::move(text))};
    } else if (!text.empty()) {
      module->ptx = ptx::parse(text, "PTX in " + path);
      module->ptx_text = std::move(text);
    }
    module->debug = std::make_shared<DebugInfo>(read_debug_info(recording->content(stored.debug_info)));
    if (recording->is_cut_off())
      module->notes.push_back(path + " is cut off: later launches, and how often each was made, are missing.");
    modules.push_back(std::move(module));
  }
  return modules;
}

std::vector<const RecordedLaunch*> recorded_launches(const Kernel& kernel) {
  std::vector<const RecordedLaunch*> found;
  if (!kernel.module->recording) return found;
  for (const RecordedLaunch& launch : kernel.module->recording->launches())
    if (launch.module == kernel.module->number_in_recording && launch.symbol == kernel.name.symbol)
      found.push_back(&launch);
  return found;
}

}  // namespace ptxlab::load
