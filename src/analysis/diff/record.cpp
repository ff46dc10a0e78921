#include <numeric>
#include <set>

#include "analysis/diff/builds.hpp"
#include "analysis/diff/identity.hpp"
#include "analysis/diff/ptx_form.hpp"
#include "base/parallel.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::diff {
namespace {

using Kind = binary::Image::Kind;

// The unpacked bytes of the modules, and the code to decode, that one batch may hold. A listing takes about 20 times
// the room of its code.
constexpr uint64_t most_open_bytes = 96 << 20;
constexpr uint64_t most_decoded_bytes = 6 << 20;

bool is_selected(std::string_view symbol, const Strings& patterns) {
  return patterns.empty() || binary::KernelName(symbol).matches_any(patterns);
}

void take_digests(Record& record, const Identity& identity) {
  record.digest = identity.digest();
  record.digest_without_schedule = identity.digest_without_schedule();
  record.outline = identity.outline();
  record.is_precise = identity.is_precise;
  record.externs = identity.externs;
}

// One unit to index, and where its records go.
struct Job {
  const load::Unit* unit = nullptr;
  bool is_new = false;
  Digest stored;
  const load::Unit* twin = nullptr;  // the unit of the old build that stores the same bytes
  bool is_twin = false;
  Records records;
  Exports exports;
  bool has_digests = true;
};

void index_ptx(Job& job, const Strings& patterns) {
  Bytes text = job.unit->image.unpack();
  ptx::Module module = ptx::parse(text.view(), text.place());
  for (const auto& function : module.functions) {
    if (!function.is_kernel || !function.has_body || !is_selected(function.name, patterns)) continue;
    PtxForm form = ptx_form(module, function);
    job.records.push_back({function.name,
                           job.unit->arch(),
                           {form.instructions},
                           form.digest,
                           form.digest,
                           form.digest,
                           true,
                           form.externs,
                           {},
                           job.unit});
  }
  // Only unlinked PTX shows more than its kernels to other modules.
  auto is_no_kernel = [&](const std::string& name) {
    return !module.find_function(name) || !module.find_function(name)->is_kernel;
  };
  if (std::ranges::any_of(module.visible_symbols, is_no_kernel)) job.exports = exports_of(module, job.unit->arch());
  job.has_digests = !job.twin || !job.exports.empty() ||
                    std::ranges::any_of(job.records, [](const Record& record) { return !record.externs.empty(); });
}

void index_cubin(Job& job, const Strings& patterns) {
  auto module = job.unit->open();
  // Unlinked code can change through another module, even if its own bytes stay.
  job.has_digests = !job.twin || module->cubin.is_relocatable() || job.unit->image.is_linker_input;
  Identifier identifier(*module);
  for (const auto& [section, function] : module->cubin.functions()) {
    if (!function.is_kernel || !is_selected(function.name, patterns)) continue;
    Record& record = job.records.emplace_back(Record{.symbol = std::string(function.name),
                                                     .arch = module->cubin.arch(),
                                                     .resources = resources_of(*module, function),
                                                     .unit = job.unit,
                                                     .section = section});
    if (job.has_digests) take_digests(record, identifier.identify(function));
  }
  if (module->cubin.is_relocatable()) job.exports = exports_of(*module);
}

void pair_equal_units(std::vector<Job>& jobs) {
  parallel_for(jobs.size(), [&](size_t index) {
    const load::Unit& unit = *jobs[index].unit;
    jobs[index].stored = Hasher()
                             .add(unit.image.stored.view())
                             .add(unit.arch().name())
                             .add(unit.image.size)
                             .add(unit.place)
                             .add(unit.image.is_linker_input ? 1 : 0)
                             .digest();
  });
  std::multimap<Digest, Job*> unpaired;
  for (Job& job : jobs) {
    if (!job.is_new) {
      unpaired.emplace(job.stored, &job);
    } else if (auto found = unpaired.find(job.stored); found != unpaired.end()) {
      job.twin = found->second->unit;
      found->second->is_twin = true;
      unpaired.erase(found);
    }
  }
}

void drop_linker_inputs(Records& records, const Records& unchanged) {
  load::drop_linker_inputs(records, unchanged, [](const Record& record) {
    return load::Occurrence{record.arch, record.symbol, record.unit->image.is_linker_input};
  });
}

}  // namespace

Index index_builds(const std::vector<load::Unit>& before, const std::vector<load::Unit>& after,
                   const Strings& patterns) {
  std::vector<Job> jobs;
  for (const auto* units : {&before, &after})
    for (const auto& unit : *units) jobs.push_back({&unit, units == &after});
  pair_equal_units(jobs);
  parallel_for(jobs.size(), [&](size_t position) {
    Job& job = jobs[position];
    if (!job.is_twin && job.unit->is(Kind::cubin)) index_cubin(job, patterns);
    if (!job.is_twin && job.unit->is(Kind::ptx)) index_ptx(job, patterns);
  });

  Index index;
  std::array<Exports, 2> exports;
  for (Job& job : jobs) {
    if (job.unit->is(Kind::unreadable)) {
      ++index.unreadable_units;
      index.unreadable_code_differs |= !job.twin && !job.is_twin;
    }
    if (job.twin && job.has_digests) {
      for (Record record : job.records) {
        record.unit = job.twin;
        index.before.push_back(std::move(record));
      }
      exports[0].insert(job.exports.begin(), job.exports.end());
    }
    exports.at(job.is_new ? 1 : 0).merge(job.exports);
    std::ranges::move(std::exchange(job.records, {}), std::back_inserter(!job.has_digests ? index.unchanged
                                                                         : job.is_new     ? index.after
                                                                                          : index.before));
  }
  for (auto [records, side] : {std::pair{&index.before, 0}, {&index.after, 1}}) {
    drop_linker_inputs(*records, index.unchanged);
    for (Record& record : *records) record.linked = linked_digest(exports.at(side), record.arch, record.externs);
  }
  return index;
}

void visit_kernels(const toolchain::Toolchain& tools, const std::vector<std::vector<const Record*>>& groups,
                   Decoding decodes, const std::function<void(size_t, const std::vector<load::Kernel>&)>& visit) {
  std::vector<size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t position) { return groups[position][0]->unit; });
  for (size_t next = 0; next < order.size();) {
    std::map<const load::Unit*, std::shared_ptr<load::Module>> open;
    std::vector<std::pair<size_t, std::vector<load::Kernel>>> batch;
    std::set<load::SectionRef> sections;
    for (uint64_t open_bytes = 0, decoded_bytes = 0;
         next < order.size() && open_bytes < most_open_bytes && decoded_bytes < most_decoded_bytes; ++next) {
      auto& kernels = batch.emplace_back(order[next], std::vector<load::Kernel>{}).second;
      for (const Record* record : groups[order[next]]) {
        auto& module = open[record->unit];
        if (!module) {
          module = record->unit->open();
          open_bytes += record->unit->image.size;
        }
        kernels.push_back({module, &module->cubin.functions().at(record->section), binary::KernelName(record->symbol)});
        for (uint32_t section :
             Identifier(*module).sections_to_decode(*kernels.back().function, decodes == Decoding::everything))
          if (sections.emplace(module.get(), section).second) decoded_bytes += module->cubin.section(section).size;
      }
    }
    load::decode(tools, {sections.begin(), sections.end()});
    for (const auto& [position, kernels] : batch) visit(position, kernels);
  }
}

void make_precise(const toolchain::Toolchain& tools, const std::vector<Record*>& records) {
  std::vector<Record*> rough;
  std::ranges::copy_if(records, std::back_inserter(rough),
                       [](const Record* record) { return !record->is_precise && record->unit; });
  std::vector<std::vector<const Record*>> groups;
  groups.reserve(rough.size());
  for (const Record* record : rough) groups.push_back({record});
  visit_kernels(tools, groups, Decoding::bank_reads, [&](size_t position, const std::vector<load::Kernel>& kernels) {
    take_digests(*rough[position], Identifier(*kernels[0].module).identify(*kernels[0].function));
  });
}

}  // namespace ptxlab::diff
