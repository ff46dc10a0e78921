#include "code/load/recording.hpp"

#include <zstd.h>

#include "base/json.hpp"

namespace ptxlab::load {

// NOLINTBEGIN(misc-use-internal-linkage): base/json.hpp finds these through the structs' namespace.
void fields(auto& v, RecordedModule& x) {
  v("cubin", x.cubin);
  v("ptx", x.ptx);
  v("ptx_with_library_calls", x.ptx_with_library_calls);
  v("debug_info", x.debug_info);
}
void fields(auto& v, RecordedMemory& x) {
  v("name", x.name);
  v("address", x.address);
  v("content", x.content);
  v.unless_empty("symbol", x.symbol);
  v("known_to_host", x.is_known_to_host);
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
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr std::string_view recording_signature = "ptxlab recording\n";
constexpr uint32_t recording_format = 1;
constexpr uint64_t piece_bytes = 1 << 20;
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

}  // namespace

bool Recording::recognises(std::string_view bytes) { return bytes.starts_with(recording_signature); }

Recording::Recording(const Bytes& file) : file_(file) {
  uint64_t at = recording_signature.size();
  if (auto format = file.read<uint32_t>(at); format != recording_format)
    file.fail(at, sformat("this recording has format {}, and this ptxlab reads format {}; update ptxlab", format,
                          recording_format));
  for (at += sizeof recording_format; file.holds(at, entry_header_bytes);) {
    auto length = file.read<uint64_t>(at + 1);
    if (!file.holds(at + entry_header_bytes, length)) break;
    Bytes body = file.slice(at + entry_header_bytes, length, "an entry");
    if (digest_of(body.view()).low != file.read<uint64_t>(at + 9)) file.fail(at, "the recording is damaged");
    read_entry(file.read<char>(at), body);
    at += entry_header_bytes + length;
  }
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
        std::ranges::max(launch.block) > 1024 || launch.shared_bytes < 0)
      body.fail(0, "no GPU could have made this launch");
  } else if (kind == counts_entry) {
    auto counts = parse_entry<std::vector<uint32_t>>(body);
    if (counts.size() != launches_.size()) body.fail(0, "the counts do not match the launches");
    for (size_t index = 0; index < counts.size(); ++index) launches_[index].count = counts[index];
    is_cut_off_ = false;
  } else {
    body.fail(0, "the recording is damaged");
  }
}

std::string Recording::content(const StoredContent& stored) const {
  if (stored.size() > most_array_bytes / piece_bytes * 4) file_.fail(0, "an allocation in it holds more than 16 GB");
  std::string whole;
  for (const std::string& digest : stored) {
    auto found = pieces_.find(digest);
    if (found == pieces_.end()) file_.fail(0, "the recording lacks a piece of its memory");
    std::string_view packed = found->second.view();
    size_t start = whole.size();
    size_t size = std::min<uint64_t>(ZSTD_getFrameContentSize(packed.data(), packed.size()), piece_bytes);
    whole.resize(start + size);
    if (ZSTD_decompress(&whole[start], size, packed.data(), packed.size()) != size)
      found->second.fail(0, "the recording is damaged");
  }
  return whole;
}

RecordingWriter::RecordingWriter() : file_(recording_signature) { append_raw(file_, recording_format); }

void RecordingWriter::append(char kind, std::string_view body) {
  file_ += kind;
  append_raw<uint64_t>(file_, body.size());
  append_raw(file_, digest_of(body).low);
  file_ += body;
}

StoredContent RecordingWriter::store(std::string_view content) {
  StoredContent stored;
  for (size_t at = 0; at < content.size(); at += piece_bytes) {
    std::string_view piece = content.substr(at, piece_bytes);
    Digest digest = digest_of(piece);
    stored.push_back(digest.hex());
    if (!stored_.insert(digest).second) continue;
    std::string packed(ZSTD_compressBound(piece.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), piece.data(), piece.size(), 1));
    append(piece_entry, digest.hex() + packed);
  }
  return stored;
}

size_t RecordingWriter::add(const RecordedModule& module) {
  append(module_entry, entry_text(module));
  return module_count_++;
}

size_t RecordingWriter::add(const RecordedLaunch& launch) {
  append(launch_entry, entry_text(launch));
  counts_.push_back(1);
  return counts_.size() - 1;
}

std::string RecordingWriter::finish() {
  append(counts_entry, entry_text(counts_));
  return std::move(file_);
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
    module->ptx_text = recording->content(stored.ptx);
    if (!module->ptx_text.empty()) module->ptx = ptx::parse(module->ptx_text, "PTX in " + path);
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
