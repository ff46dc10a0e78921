// A recording holds launches as a program made them: the code, the parameters, and the memory that each could reach.
// docs/recordings.md describes the file.
#pragma once

#include <array>
#include <map>
#include <set>

#include "code/load/kernel.hpp"

namespace ptxlab::load {

// Digests of its pieces, in order. A piece is stored once, however many contents have it.
using StoredContent = Strings;

struct RecordedModule {
  StoredContent cubin;
  StoredContent ptx;
  StoredContent ptx_with_library_calls;
  StoredContent debug_info;
};

// An allocation, or a module's variable, as it was before the launch.
struct RecordedMemory {
  std::string name;
  uint64_t address = 0;
  StoredContent content;
  std::string symbol;             // of a variable
  bool is_known_to_host = false;  // which may then have set it, even to the value that it starts with
};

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
};

class Recording {
 public:
  // Throws if it is damaged. One that is only cut off gives what was complete.
  explicit Recording(const Bytes& file);
  static bool recognises(std::string_view bytes);

  const std::vector<RecordedModule>& modules() const { return modules_; }
  const std::vector<RecordedLaunch>& launches() const { return launches_; }
  bool is_cut_off() const { return is_cut_off_; }
  std::string content(const StoredContent& stored) const;

 private:
  void read_entry(char kind, const Bytes& body);

  Bytes file_;
  std::map<std::string, Bytes> pieces_;
  std::vector<RecordedModule> modules_;
  std::vector<RecordedLaunch> launches_;
  bool is_cut_off_ = true;
};

class RecordingWriter {
 public:
  RecordingWriter();

  StoredContent store(std::string_view content);
  // Each returns its number.
  size_t add(const RecordedModule& module);
  size_t add(const RecordedLaunch& launch);
  void count_again(size_t launch) { ++counts_.at(launch); }
  const std::vector<int64_t>& counts() const { return counts_; }
  // The whole file.
  std::string finish();

 private:
  void append(char kind, std::string_view body);

  std::string file_;
  std::set<Digest> stored_;
  size_t module_count_ = 0;
  std::vector<int64_t> counts_;
};

// Those that it has launches of.
std::vector<std::shared_ptr<Module>> load_recording(const std::string& path);

// Those of a recorded module's kernel, in order.
std::vector<const RecordedLaunch*> recorded_launches(const Kernel& kernel);

}  // namespace ptxlab::load
