// How two kernels are found to be the same code.
//
// `identical` says that no input can tell two kernels apart, so an identity must hold everything that a launch can
// depend on. It should hold nothing else, or an edit to one kernel would show as a change to all its neighbours.
//
// A kernel is more than its `.text`. It has attributes, such as its registers and its shared memory. It reads
// `__constant__` variables through bank 3, and the addresses of globals, strings and external functions through bank 4,
// both of which the whole module shares. Its own literals and jump tables lie in a bank of its own. Under -rdc or -G,
// relocations name its callees. The builder starts at the kernel and takes in whatever can be reached in these ways.
//
// An offset into a shared bank moves when unrelated code changes. It is replaced by what lies there, and never just
// masked. Wherever we cannot tell what is reached, as with an unbounded index or an unknown encoding, more is taken in:
// all the variables, or the whole bank. So a doubt can cause a false "different", but no false "identical".
//
// The bits of each instruction are compared, and not nvdisasm's text, which leaves some of them out. What is hashed
// here is part of the baseline format.
#include "analysis/diff/identity.hpp"

#include "analysis/diff/reach.hpp"
#include "base/error.hpp"
#include "code/sass/registers.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::diff {
namespace {

using sass::Word;

constexpr uint32_t variable_bank = 3;
constexpr uint32_t address_bank = 4;

bool has_known_encoding(binary::Arch arch) { return arch.number >= 75 && arch.number <= 121; }

uint32_t bank_section(const binary::Cubin& cubin, uint32_t bank) {
  return cubin.elf().find(sformat(".nv.constant{}", bank));
}

// A generic pointer to a `__constant__` variable is this word of bank 0 plus a plain immediate, and no instruction
// then names bank 3 at all.
bool may_form_generic_pointer(Word word, binary::Arch arch) {
  uint32_t window = arch.number < 90 ? 0x50 : arch.number < 100 ? 0xd0 : 0x120;
  return word.may_read_bank(0) && (word.constant_offset() & ~7U) == window;
}

std::vector<Word> words_in(const binary::Cubin& cubin, uint32_t section) {
  std::string_view code = cubin.section(section).data.view();
  if (cubin.arch().has_wide_instructions()) return sass::words_of(code);
  std::vector<Word> words(code.size() / sizeof(uint64_t));
  for (size_t index = 0; index < words.size(); ++index)
    std::memcpy(&words[index].low, code.data() + index * sizeof(uint64_t), sizeof(uint64_t));
  return words;
}

bool may_use_shared_banks(const binary::Cubin& cubin, const std::vector<Word>& words) {
  // Until the linker has laid the bank out, a relocation names each variable that is read.
  bool has_variables = bank_section(cubin, variable_bank) != 0 && !cubin.is_relocatable();
  bool has_addresses = bank_section(cubin, address_bank) != 0;
  if (!has_variables && !has_addresses) return false;
  return !has_known_encoding(cubin.arch()) || std::ranges::any_of(words, [&](Word word) {
    return (has_addresses && word.may_read_bank(address_bank)) ||
           (has_variables && (word.may_read_bank(variable_bank) || may_form_generic_pointer(word, cubin.arch())));
  });
}

void add_shared_banks(const binary::Cubin& cubin, Reach& reach) {
  for (uint32_t bank : {variable_bank, address_bank})
    if (uint32_t section = bank_section(cubin, bank)) reach.whole_section(section, sformat("constant bank {}", bank));
}

std::map<std::string, std::string> attributes_of(const binary::Cubin& cubin, const binary::Function& function) {
  auto attributes = function.launch_attributes;
  Strings slots;
  for (const auto& slot : function.parameters) slots.push_back(sformat("{}@{}", slot.size, slot.offset));
  attributes.insert({{"architecture", cubin.arch().name()},
                     {"registers", std::to_string(function.registers)},
                     {"stack bytes", std::to_string(function.stack_bytes)},
                     {"shared bytes", std::to_string(function.shared_bytes)},
                     {"barriers", std::to_string(function.barriers)},
                     {"parameters (size@offset)", slots.empty() ? "none" : join(slots, " ")}});
  return attributes;
}

class Builder {
 public:
  enum class Banks { resolve, whole };

  Builder(const load::Module& module, const binary::Function* kernel, Banks banks)
      : module_(module),
        cubin_(module.cubin),
        kernel_(kernel),
        banks_(banks),
        reach_(cubin_, kernel ? kernel->name : "") {}

  // With no kernel: the identity of this variable, or else of the shared banks, and of all that they lead to.
  Identity build(std::optional<uint32_t> variable = {}) {
    if (kernel_) {
      reach_.function(kernel_->section);
      identity_.attributes = attributes_of(cubin_, *kernel_);
    } else if (variable) {
      reach_.variable(*variable);
    } else {
      take_banks_whole();
    }
    for (reach_.follow_pointers(); identity_.bodies.size() < reach_.functions().size(); reach_.follow_pointers())
      add_body(reach_.functions()[identity_.bodies.size()]);
    identity_.data.insert(reach_.data().begin(), reach_.data().end());
    std::ranges::copy(reach_.externs(), std::back_inserter(identity_.externs));
    return std::move(identity_);
  }

 private:
  void take_banks_whole() {
    if (!std::exchange(took_banks_, true)) add_shared_banks(cubin_, reach_);
  }

  void add_body(uint32_t section) {
    const binary::Function& function = cubin_.functions().at(section);
    Identity::Body body{section, words_in(cubin_, section)};
    std::string owner = reach_.function(section);
    size_t word_bytes = cubin_.arch().has_wide_instructions() ? sass::instruction_bytes : sizeof(uint64_t);
    for (const auto& relocation : cubin_.relocations(section))
      body.references[relocation.offset / word_bytes] +=
          sformat("{} [{}]", reach_.relocation(relocation), relocation.type);
    if (&function != kernel_)
      for (const auto& [name, value] : attributes_of(cubin_, function))
        identity_.attributes[name + " of " + owner] = value;
    for (uint32_t own : function.constant_sections) {
      std::string_view name = cubin_.section(own).name;
      // Bank 0 is filled at each launch; only a relocation there, as for a texture, says anything.
      if (!name.starts_with(".nv.constant0.") || !cubin_.relocations(own).empty())
        reach_.whole_section(
            own, sformat("the literals and jump tables ({}) of {}", name.substr(4, name.find('.', 4) - 4), owner));
    }
    add_other_banks(body.words);
    if (std::ranges::any_of(body.words, &Word::is_indirect_call)) {
      reach_.address_taken_functions();
      if (cubin_.is_relocatable()) add_once(identity_.externs, any_function);
    }
    if (may_use_shared_banks(cubin_, body.words)) add_bank_reads(body);
    identity_.bodies.push_back(std::move(body));
  }

  void add_other_banks(const std::vector<Word>& words) {
    constexpr uint32_t bank_count = 18;
    for (uint32_t bank = 1; bank < bank_count; ++bank)
      if (uint32_t section = bank_section(cubin_, bank); section != 0 && bank != variable_bank && bank != address_bank)
        if (!has_known_encoding(cubin_.arch()) ||
            std::ranges::any_of(words, [&](Word word) { return word.may_read_bank(bank); }))
          reach_.whole_section(section, sformat("constant bank {}", bank));
  }

  void add_bank_reads(Identity::Body& body) {
    const sass::Listing* listing = has_known_encoding(cubin_.arch()) ? module_.listing(body.section) : nullptr;
    if (banks_ == Banks::whole) {
      take_banks_whole();
    } else if (!listing) {
      identity_.is_precise = false;
    } else {
      for (size_t position = 0; position < listing->size(); ++position) resolve(body, *listing, position);
    }
  }

  // With no bound on the index, any variable that the PTX names may be read; with no PTX, any at all.
  std::string unbounded(uint32_t bank, uint32_t section, int64_t origin) {
    // A built file's identity rests on its machine code alone.
    const ptx::Function* ptx = module_.ptx && !module_.stored_ptx && kernel_ && bank == variable_bank
                                   ? module_.ptx->find_function(kernel_->name)
                                   : nullptr;
    if (!ptx) return reach_.range(section, 0, INT64_MAX, origin);
    if (!named_in_ptx_) named_in_ptx_ = load::ptx_variables_used(*module_.ptx, *ptx);
    return reach_.variables(section, *named_in_ptx_, origin);
  }

  void resolve(Identity::Body& body, const sass::Listing& listing, size_t position) {
    auto operand = listing[position].constant();
    if (!operand || body.references.contains(position)) return;
    if (uint32_t variables = bank_section(cubin_, variable_bank);
        variables != 0 && may_form_generic_pointer(listing[position].word, cubin_.arch()))
      if (std::string reached = unbounded(variable_bank, variables, 0); !reached.empty())
        body.references[position] = "pointer to " + reached;
    uint32_t section =
        operand->bank == variable_bank || operand->bank == address_bank ? bank_section(cubin_, operand->bank) : 0;
    if (section == 0) return;
    auto index = operand->index.empty() ? sass::IndexRange{} : sass::index_range(listing, position, operand->index);
    int64_t origin = operand->offset;
    if (index && index->private_move && !body.references.contains(*index->private_move)) {
      origin += index->lowest;
      body.words[*index->private_move].clear(32, 32);
      body.references[*index->private_move] = "an offset in a constant bank";
    }
    body.references[position] = index ? reach_.range(section, operand->offset + index->lowest,
                                                     operand->offset + index->highest + operand->size, origin)
                                      : unbounded(operand->bank, section, origin);
    body.words[position] = body.words[position].without_constant_offset();
  }

  const load::Module& module_;
  const binary::Cubin& cubin_;
  const binary::Function* kernel_;
  Banks banks_;
  Reach reach_;
  Identity identity_;
  bool took_banks_ = false;
  std::optional<Strings> named_in_ptx_;
};

template <class Project>
Digest digest_words(const Identity& identity, size_t body_count, Project project) {
  PTXLAB_ASSERT(body_count <= identity.bodies.size());
  Hasher hasher;
  for (size_t index = 0; index < body_count; ++index) {
    const auto& words = identity.bodies[index].words;
    std::vector<decltype(project(Word{}))> parts(words.size());
    std::ranges::transform(words, parts.begin(), project);
    hasher.add({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(parts[0])});
  }
  return hasher.digest();
}

}  // namespace

Digest Identity::surroundings() const {
  Hasher hasher;
  for (const auto& body : bodies) {
    hasher.add(body.references.size());
    for (const auto& [position, meaning] : body.references) hasher.add(position).add(meaning);
  }
  for (const auto& [name, value] : attributes) hasher.add(name).add(value);
  for (const auto& [label, content] : data) hasher.add(label).add(content);
  return hasher.digest();
}

Digest Identity::digest() const {
  return Hasher().add(surroundings()).add(digest_words(*this, bodies.size(), [](Word word) { return word; })).digest();
}

Digest Identity::digest_without_schedule() const {
  return Hasher()
      .add(surroundings())
      .add(digest_words(*this, bodies.size(), [](Word word) { return word.without_schedule(); }))
      .digest();
}

Digest Identity::outline() const {
  Hasher hasher;
  for (const auto& [name, value] : attributes)
    if (!contains(name, " of callee")) hasher.add(name).add(value);
  return hasher.add(digest_words(*this, 1, [](Word word) { return word.outline(); })).digest();
}

Identity Identifier::identify(const binary::Function& kernel) {
  return completed(Builder(module_, &kernel, Builder::Banks::resolve).build());
}

Identity Identifier::identify_variable(uint32_t symbol) {
  return completed(Builder(module_, nullptr, Builder::Banks::resolve).build(symbol));
}

Identity Identifier::completed(Identity identity) {
  if (identity.is_precise) return identity;
  if (!whole_banks_) whole_banks_ = Builder(module_, nullptr, Builder::Banks::whole).build().digest();
  identity.data["the module's constant banks"] = *whole_banks_;
  return identity;
}

std::vector<uint32_t> Identifier::sections_to_decode(const binary::Function& kernel, bool all) const {
  std::vector<uint32_t> sections;
  for (const auto& body : Builder(module_, &kernel, Builder::Banks::whole).build().bodies)
    if (all || may_use_shared_banks(module_.cubin, body.words)) sections.push_back(body.section);
  return sections;
}

}  // namespace ptxlab::diff
