// A recording holds launches as a program made them: the code, the parameters, and the memory that each could reach.
// docs/recordings.md describes the file.
#pragma once

#include <array>
#include <map>
#include <set>

#include "base/files.hpp"
#include "code/load/kernel.hpp"

namespace ptxlab::load {

constexpr uint64_t piece_bytes = 1 << 20;

// Digests of its pieces, in order. A piece is stored once, however many contents have it.
using StoredContent = Strings;

struct RecordedModule {
  StoredContent cubin;
  StoredContent ptx;
  StoredContent ptx_with_library_calls;
  StoredContent debug_info;
  bool is_built = false;  // by others, so that nothing shows that the cubin follows the PTX
};

// An allocation, or a module's variable, as it was before the launch.
struct RecordedMemory {
  std::string name;
  uint64_t address = 0;
  StoredContent content;
  std::string symbol;             // of a variable
  bool is_known_to_host = false;  // which may then have set it, even to the value that it starts with
  bool is_part = false;           // of an allocation, so that an access beyond it need be no fault
  StoredContent outcome;          // what the launch left there, if that is known and is something else
};

// How a launch that was recorded on a GPU ran again there.
enum class Replay { unchecked, same, differs, fails };
constexpr const char* enum_names(Replay /*tag*/) { return "unchecked same differs fails"; }

struct RecordedLaunch {
  size_t module = 0;
  std::string symbol;
  std::array<int64_t, 3> grid{1, 1, 1};
  std::array<int64_t, 3> block{1, 1, 1};
  int64_t shared_bytes = 0;
  StoredContent parameters;
  std::vector<RecordedMemory> memory;
  std::string place;  // in the host code
  int64_t count = 1;  // of the program's launches that it stands for
  std::array<int64_t, 3> cluster{1, 1, 1};
  bool is_cooperative = false;
  bool has_outcome = false;
  Replay replay = Replay::unchecked;
  std::string failure;  // of that
  double seconds = 0;   // that it took; 0 if it was not timed
};

class Recording {
 public:
  // Throws if it is damaged. One that is only cut off gives what was complete.
  explicit Recording(const Bytes& file);
  static bool recognises(std::string_view bytes);

  const std::vector<RecordedModule>& modules() const { return modules_; }
  const std::vector<RecordedLaunch>& launches() const { return launches_; }
  // Of the GPU time of all launches, if they were timed.
  std::optional<double> share_of(const RecordedLaunch& launch) const;
  bool is_cut_off() const { return is_cut_off_; }
  std::string content(const StoredContent& stored) const;
  uint64_t size_of(const StoredContent& stored) const;
  // It unpacks only the pieces that hold this part.
  std::string content(const StoredContent& stored, uint64_t offset, uint64_t size) const;

 private:
  void read_entry(char kind, const Bytes& body);
  const Bytes& piece(const std::string& digest) const;

  Bytes file_;
  std::map<std::string, Bytes> pieces_;
  std::vector<RecordedModule> modules_;
  std::vector<RecordedLaunch> launches_;
  bool is_cut_off_ = true;
};

class RecordingWriter {
 public:
  explicit RecordingWriter(const std::string& path);

  StoredContent store(std::string_view content);
  // Each returns its number.
  size_t add(const RecordedModule& module);
  size_t add(const RecordedLaunch& launch);
  void count_again(size_t launch, int64_t times = 1) { counts_.at(launch) += times; }
  const std::vector<int64_t>& counts() const { return counts_; }
  // Only now does the file appear.
  void finish();

 private:
  void append(char kind, std::string_view body);

  AtomicFile file_;
  std::set<Digest> stored_;
  size_t module_count_ = 0;
  std::vector<int64_t> counts_;
};

// Which of a program's launches to keep.
struct LaunchSelection {
  Strings kernels;  // patterns; all if there is none
  // These count the launches of each kernel and shape.
  int64_t skip = 0;
  int64_t keep = 1;
};

// Those that it has launches of.
std::vector<std::shared_ptr<Module>> load_recording(const std::string& path);

// Those of a recorded module's kernel, in order.
std::vector<const RecordedLaunch*> recorded_launches(const Kernel& kernel);

}  // namespace ptxlab::load
