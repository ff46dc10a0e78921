#pragma once

#include <memory>
#include <optional>

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace ptxlab {

// Results of slow tools, a file an entry. The cache is only ever a short cut: an entry that is damaged or cannot be
// written counts as absent.
class Cache {
 public:
  // With an empty folder, only a little is kept, in memory, so that one command does not repeat its own work.
  explicit Cache(std::string folder = {});
  static std::string default_folder();

  const std::string& folder() const { return folder_; }
  std::optional<Strings> find(const Digest& key) const;
  void store(const Digest& key, const Strings& parts) const;
  // Why an entry could not be written, if one could not.
  std::string failure() const;
  // The path of a file with this name and text that is the same in every run, so that what is built from it can be
  // found again. If the cache cannot hold it, it lies in `scratch`.
  std::string source_file(const std::string& name, const std::string& text, const TemporaryFolder& scratch) const;

 private:
  struct Memory;

  std::string folder_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace ptxlab
