#include "code/binary/cubin.hpp"

#include <elf.h>

#include <array>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::binary {

std::vector<Attribute> read_attributes(const Bytes& section) {
  std::vector<Attribute> attributes;
  for (Cursor cursor(section); !cursor.at_end();) {
    auto format = cursor.read<uint8_t>();
    Attribute attribute{cursor.read<AttributeId>()};
    auto value = cursor.read<uint16_t>();
    switch (format) {
      case 1: attribute.value = 1; break;
      case 2: attribute.value = value & 0xff; break;
      case 3: attribute.value = value; break;
      case 4: attribute.payload = cursor.take(value, "an attribute"); break;
      default: section.fail(cursor.offset() - 4, "an attribute has an unknown format");
    }
    attributes.push_back(std::move(attribute));
  }
  return attributes;
}

bool affects_launch(AttributeId id) {
  constexpr auto ignored = std::to_array<uint8_t>({
      0x0a, 0x17, 0x19, 0x45, 0x4c,  // parameters and barriers: read into fields
      0x0f,                          // external symbols: the relocations name them
      0x1b,                          // the register limit, as opposed to the usage
      0x35, 0x36, 0x37, 0x5a, 0x5f,  // toolchain versions and work-arounds
      0x1c, 0x1d, 0x25, 0x27, 0x28, 0x29, 0x2d, 0x2e, 0x31, 0x34, 0x39, 0x40, 0x44, 0x46, 0x47, 0x55,  // code indexes
  });
  return std::ranges::find(ignored, static_cast<uint8_t>(id)) == ignored.end();
}

std::string attribute_name(AttributeId id) {
  switch (static_cast<uint8_t>(id)) {
    case 0x04: return "reads blockIdx.z";
    case 0x05: return "launch bounds";
    case 0x10: return "required block";
    case 0x1e: return "call stack";
    case 0x38: return "mbarriers";
    case 0x3d: return "cluster shape";
    case 0x3e: return "explicit cluster";
    case 0x3f: return "largest cluster";
    default: return sformat("attribute {:#04x}", static_cast<uint8_t>(id));
  }
}

std::string attribute_text(const Attribute& attribute) {
  const Bytes& payload = attribute.payload;
  if (payload.view().find_first_not_of('\0') == std::string_view::npos)
    return attribute.value == 0 ? "" : std::to_string(attribute.value);
  if (payload.size() % 4 != 0 || payload.size() > 16) return digest_of(payload.view()).hex();
  Strings words;
  for (Cursor cursor(payload); !cursor.at_end();) words.push_back(std::to_string(cursor.read<uint32_t>()));
  return join(words, ",");
}

namespace {

constexpr uint8_t entry_flag = 0x10;
constexpr uint8_t relocatable_variable = 13;
constexpr int64_t reserved_shared_bytes = 1024;
constexpr uint32_t most_parameters = 32768;

template <class T>
const std::vector<T>& list_or_empty(const std::map<uint32_t, std::vector<T>>& lists, uint32_t key) {
  static const std::vector<T> none;
  auto found = lists.find(key);
  return found == lists.end() ? none : found->second;
}

std::array<int64_t, 3> read_shape(const Bytes& payload) {
  std::array<int64_t, 3> shape{};
  for (size_t axis = 0; axis < 3; ++axis) shape.at(axis) = std::min(payload.read<uint32_t>(4 * axis), 1U << 20);
  return shape;
}

void read_parameter(const Attribute& attribute, Function& function) {
  auto ordinal = attribute.payload.read<uint16_t>(4);
  auto packed = attribute.payload.read<uint32_t>(8);
  if (ordinal >= most_parameters) attribute.payload.fail(4, "a kernel has too many parameters");
  if (ordinal >= function.parameters.size()) function.parameters.resize(ordinal + 1);
  function.parameters[ordinal] = {attribute.payload.read<uint16_t>(6),
                                  attribute.id == AttributeId::parameter ? packed >> 18 : packed & 0xffff};
}

void read_spills(const Bytes& annotations, Function& function) {
  constexpr uint32_t spill = 1;
  // Other kinds of annotation may have other lengths, so reading stops at the first of them.
  for (Cursor cursor(annotations); !cursor.at_end() && cursor.read<uint32_t>() == spill;)
    function.spill_offsets.push_back(cursor.read<uint32_t>());
}

}  // namespace

Cubin::Cubin(Bytes image) : elf_(std::move(image)) {
  if (!Elf::is_cubin(elf_.image())) elf_.image().fail(0, "not a cubin");
  symbols_ = elf_.read_symbols();
  if (symbols_.empty()) elf_.image().fail(0, "the cubin has no symbol table");
  relocations_ = elf_.read_relocations(symbols_.size());
  read_arch();
  read_functions();
  read_module_attributes();
}

const std::vector<Relocation>& Cubin::relocations(uint32_t section) const {
  return list_or_empty(relocations_, section);
}
const std::vector<uint32_t>& Cubin::variables(uint32_t section) const { return list_or_empty(variables_, section); }

void Cubin::read_arch() {
  auto header = elf_.image().read<Elf64_Ehdr>(0);
  relocatable_ = header.e_type == ET_REL;
  if (header.e_ident[EI_ABIVERSION] < 8) {
    arch_ = {static_cast<int>(header.e_flags & 0xff), (header.e_flags & 0x800) != 0 ? 'a' : '\0'};
    ptx_number_ = static_cast<int>(header.e_flags >> 16 & 0xff);
    return;
  }
  arch_.number = static_cast<int>((header.e_flags >> 8) & 0xff);
  const Bytes& note = section_data(".note.nv.cuinfo");
  if (note.size() >= 28) ptx_number_ = note.read<uint16_t>(26);
  marks_spills_ = note.size() >= 32 && note.read<uint32_t>(28) >= 130;
  if (!marks_spills_ && (header.e_flags & 8) != 0) arch_.suffix = 'a';
  constexpr AttributeId specific_target{9};
  for (const auto& attribute : read_attributes(section_data(".nv.compat")))
    if (attribute.id == specific_target && attribute.value == 1) arch_.suffix = 'a';
  // Only the recorded ptxas options tell sm_100f from sm_100.
  if (contains(section_data(".note.nv.tkinfo").view(), sformat("sm_{}f", arch_.number))) arch_.suffix = 'f';
}

void Cubin::read_functions() {
  for (uint32_t index = 0; index < symbols_.size(); ++index) {
    const Symbol& symbol = symbols_[index];
    if (symbol.section == 0) continue;
    if (symbol.type == STT_OBJECT || symbol.type == relocatable_variable) variables_[symbol.section].push_back(index);
    bool is_kernel = (symbol.other & entry_flag) != 0;
    if (symbol.type != STT_FUNC || (!is_kernel && functions_.contains(symbol.section))) continue;
    const Section& code = section(symbol.section);
    if (code.data.empty() || code.size % (arch_.has_wide_instructions() ? 16 : 8) != 0)
      elf_.image().fail(0, sformat("the code of {} is not a whole number of instructions", symbol.name));
    functions_[symbol.section] = {symbol.name,
                                  index,
                                  symbol.section,
                                  is_kernel,
                                  static_cast<int>(code.info >> 24),
                                  static_cast<int>((code.flags >> 20) & 0x1f)};
  }
  for (auto& [section, list] : variables_)
    std::ranges::stable_sort(list, {}, [&](uint32_t index) { return symbols_[index].value; });

  for (uint32_t index = 0; index < elf_.sections().size(); ++index) {
    const Section& part = section(index);
    auto owner = functions_.find(part.info);
    if (owner == functions_.end()) continue;
    if (part.name.starts_with(".nv.constant")) owner->second.constant_sections.push_back(index);
    if (!part.name.starts_with(".nv.shared.")) continue;
    auto size = static_cast<int64_t>(std::min<uint64_t>(part.size, INT32_MAX));
    bool reserves = arch_.number >= 90 && !relocatable_ && size >= reserved_shared_bytes;
    owner->second.shared_bytes = size - (reserves ? reserved_shared_bytes : 0);
  }
  for (auto& [index, function] : functions_) read_kernel_attributes(function);
}

void Cubin::read_module_attributes() {
  constexpr uint32_t unknown_stack = 0xffffffff;
  for (const auto& attribute : read_attributes(section_data(".nv.info"))) {
    bool is_stack = attribute.id == AttributeId::frame_size || attribute.id == AttributeId::stack_size;
    if (!is_stack && attribute.id != AttributeId::registers) continue;
    auto symbol = attribute.payload.read<uint32_t>(0);
    auto value = attribute.payload.read<uint32_t>(4);
    auto found = symbol < symbols_.size() ? functions_.find(symbols_[symbol].section) : functions_.end();
    if (found == functions_.end() || found->second.symbol != symbol) continue;
    Function& function = found->second;
    if (!is_stack)
      function.registers = static_cast<int>(value & 0xffff);
    else if (value != unknown_stack)
      function.stack_bytes = std::max<int64_t>(function.stack_bytes, value);
  }
}

void Cubin::read_kernel_attributes(Function& function) const {
  for (const auto& attribute : read_attributes(section_data(".nv.info." + std::string(function.name)))) {
    switch (attribute.id) {
      case AttributeId::parameter:
      case AttributeId::large_parameter: read_parameter(attribute, function); break;
      case AttributeId::parameter_bank: function.parameter_base = attribute.payload.read<uint16_t>(4); break;
      case AttributeId::barriers: function.barriers = static_cast<int>(attribute.value); break;
      case AttributeId::required_threads: function.required_block = read_shape(attribute.payload); break;
      case AttributeId::cluster_shape:
        std::ranges::transform(read_shape(attribute.payload), function.cluster.begin(),
                               [](int64_t length) { return std::max<int64_t>(length, 1); });
        break;
      case AttributeId::blocks_are_clusters: function.grid_counts_clusters = true; break;
      case AttributeId::annotations: read_spills(attribute.payload, function); break;
      case AttributeId::max_threads: {
        auto shape = read_shape(attribute.payload);
        function.max_threads = shape[0] * shape[1] * shape[2];
        break;
      }
      default: break;
    }
    if (!affects_launch(attribute.id)) continue;
    if (std::string text = attribute_text(attribute); !text.empty()) {
      std::string& known = function.launch_attributes[attribute_name(attribute.id)];
      known += known.empty() ? text : ";" + text;
    }
  }
}

std::string Cubin::embedded_ptx() const {
  std::string lines(section_data(".nv_debug_ptx_txt").view());
  std::ranges::replace(lines, '\0', '\n');
  return relocatable_ || lines.find(".entry") == std::string::npos ? "" : lines;
}

}  // namespace ptxlab::binary
