#include "code/load/debug_info.hpp"

#include <bit>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <libelf.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "code/binary/names.hpp"

namespace ptxlab::load {
namespace {

using Die = std::optional<Dwarf_Die>;

constexpr int deepest_type = 64;
constexpr size_t most_fields = 4096;

std::optional<uint64_t> number(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

std::string text(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* value = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return value ? value : "";
}

Die type_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  return dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) ? Die(type) : std::nullopt;
}

int tag_of(Die die) { return die ? dwarf_tag(&*die) : 0; }

std::vector<Dwarf_Die> children(Dwarf_Die die) {
  std::vector<Dwarf_Die> found;
  Dwarf_Die child;
  for (int status = dwarf_child(&die, &child); status == 0; status = dwarf_siblingof(&child, &child))
    found.push_back(child);
  return found;
}

uint64_t member_offset(Dwarf_Die member) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &operations, &count) == 0 &&
      count == 1)
    return operations[0].number;
  return number(member, DW_AT_data_bit_offset).value_or(0) / 8;
}

Layout layout_of(Die type, int depth, bool follow_pointers);

Layout base_layout(Dwarf_Die type) {
  uint64_t size = number(type, DW_AT_byte_size).value_or(1);
  uint64_t encoding = number(type, DW_AT_encoding).value_or(DW_ATE_signed);
  Field field{.type = integer_type(size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)};
  if (encoding == DW_ATE_boolean) field.type = Scalar::boolean;
  if (encoding == DW_ATE_float && size <= 8)
    field.type = size == 8 ? Scalar::f64 : size == 4 ? Scalar::f32 : Scalar::f16;
  field.count = std::max<uint64_t>(size / size_of(field.type), 1);
  for (Dwarf_Die child : children(type))
    if (auto value = number(child, DW_AT_const_value)) field.choices.push_back(static_cast<int64_t>(*value));
  return {text(type, DW_AT_name), size, {field}};
}

void add_fields(Layout& outer, const Layout& inner, const std::string& path, uint64_t offset) {
  for (Field field : inner.fields) {
    field.path = path + field.path;
    field.offset += offset;
    // Union members and bit fields overlap: the first stands for the bytes that they share.
    const Field* last = outer.fields.empty() ? nullptr : &outer.fields.back();
    uint64_t covered = last ? last->offset + last->count * size_of(last->type) : 0;
    if (uint64_t end = field.offset + field.count * size_of(field.type);
        field.offset < covered && covered < end && !field.is_pointer) {
      uint64_t bytes = uint64_t{1} << std::countr_zero(covered | end | 8);
      field = {sformat("{}+{}", field.path, covered - field.offset), covered, integer_type(bytes, false),
               (end - covered) / bytes};
    }
    bool overlaps = field.offset < covered;
    bool fits = field.count <= outer.size && field.offset <= outer.size &&
                field.offset + field.count * size_of(field.type) <= outer.size;
    if (!overlaps && fits && outer.fields.size() < most_fields) outer.fields.push_back(std::move(field));
  }
}

Layout struct_layout(Dwarf_Die type, int depth, bool follow_pointers) {
  Layout layout{text(type, DW_AT_name), number(type, DW_AT_byte_size).value_or(0)};
  // These wrap the bits of a float in an integer.
  if (one_of(layout.name, {"__half", "__nv_bfloat16", "Half", "BFloat16", "half_t", "bfloat16_t"}) && layout.size == 2)
    return {layout.name, 2, {{.type = contains(lower(layout.name), "half") ? Scalar::f16 : Scalar::bf16}}};
  for (Dwarf_Die member : children(type)) {
    bool is_member = tag_of(member) == DW_TAG_member && !dwarf_hasattr(&member, DW_AT_declaration);
    if (!is_member && tag_of(member) != DW_TAG_inheritance) continue;
    std::string name = text(member, DW_AT_name);
    add_fields(layout, layout_of(type_of(member), depth + 1, follow_pointers),
               name.empty() || name.starts_with("__b_") ? "" : "." + name, member_offset(member));
  }
  return layout;
}

Layout array_layout(Dwarf_Die type, int depth, bool follow_pointers) {
  Layout element = layout_of(type_of(type), depth + 1, follow_pointers);
  uint64_t count = 1;
  for (Dwarf_Die range : children(type))
    count *= number(range, DW_AT_count).value_or(number(range, DW_AT_upper_bound).value_or(UINT64_MAX) + 1);
  Layout layout{sformat("{}[{}]", element.name, count), element.size * count};
  if (element.fields.size() == 1 && element.fields[0].count * size_of(element.fields[0].type) == element.size) {
    element.fields[0].count *= count;
    count = std::min<uint64_t>(count, 1);
    add_fields(layout, count == 0 ? Layout{} : element, "", 0);
    return layout;
  }
  for (uint64_t index = 0; index < std::min<uint64_t>(count, most_fields); ++index)
    add_fields(layout, element, sformat(".{}", index), index * element.size);
  return layout;
}

Layout layout_of(Die type, int depth, bool follow_pointers) {
  if (!type || depth > deepest_type) return {"void"};
  switch (int tag = tag_of(type)) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type: return base_layout(*type);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: return struct_layout(*type, depth, follow_pointers);
    case DW_TAG_array_type: return array_layout(*type, depth, follow_pointers);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type: {
      // One level is enough, and keeps a list node that points to its own type from unfolding for ever.
      auto target =
          std::make_shared<Layout>(follow_pointers ? layout_of(type_of(*type), depth + 1, false) : Layout{"void"});
      std::string name = target->name + (tag == DW_TAG_pointer_type ? "*" : "&");
      for (std::string_view qualifier : {"const ", "volatile "})
        if (target->name.starts_with(qualifier)) target->name.erase(0, qualifier.size());
      return {
          name, 8, {{.type = Scalar::u64, .is_pointer = true, .target = target->fields.empty() ? nullptr : target}}};
    }
    default: {
      Layout layout = layout_of(type_of(*type), depth + 1, follow_pointers);
      if (tag == DW_TAG_typedef) layout.name = text(*type, DW_AT_name);
      if ((tag == DW_TAG_const_type || tag == DW_TAG_volatile_type) && !layout.name.ends_with('*'))
        layout.name.insert(0, tag == DW_TAG_const_type ? "const " : "volatile ");
      return layout;
    }
  }
}

Die without_arrays(Die type, bool& is_array) {
  for (int depth = 0; depth < deepest_type; ++depth) {
    is_array |= tag_of(type) == DW_TAG_array_type;
    if (tag_of(type) != DW_TAG_array_type && tag_of(type) != DW_TAG_const_type) break;
    type = type_of(*type);
  }
  return type;
}

DebugVariable variable_of(Dwarf_Die die, bool follow_pointers) {
  DebugVariable variable{text(die, DW_AT_name), layout_of(type_of(die), 0, follow_pointers),
                         static_cast<int>(number(die, DW_AT_decl_line).value_or(0))};
  without_arrays(type_of(die), variable.is_array);
  return variable;
}

std::string symbol_of(Dwarf_Die die) {
  std::string symbol = text(die, DW_AT_MIPS_linkage_name) + text(die, DW_AT_linkage_name);
  return binary::stable_symbol(symbol.empty() ? text(die, DW_AT_name) : symbol);
}

void read_scope(Dwarf_Die scope, DebugInfo& info, DebugFunction* function, int depth) {
  if (depth > deepest_type) return;
  for (Dwarf_Die die : children(scope)) {
    int tag = tag_of(die);
    if (tag == DW_TAG_subprogram) {
      DebugFunction& own = info.functions[symbol_of(die)] = {
          text(die, DW_AT_name), static_cast<int>(number(die, DW_AT_decl_line).value_or(0))};
      read_scope(die, info, &own, depth + 1);
    } else if (tag == DW_TAG_formal_parameter && function && tag_of(scope) == DW_TAG_subprogram) {
      function->parameters.push_back(variable_of(die, true));
    } else if (tag == DW_TAG_variable && function) {
      function->locals.push_back(variable_of(die, false));
    } else if (tag == DW_TAG_variable) {
      DebugVariable& variable = info.variables[symbol_of(die)] = {text(die, DW_AT_name)};
      variable.type = layout_of(without_arrays(type_of(die), variable.is_array), 0, false);
    } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace) {
      read_scope(die, info, function, depth + 1);
    }
  }
}

Die subprogram_at(Dwarf_Die scope, uint64_t address, int depth) {
  for (Dwarf_Die die : depth > deepest_type ? std::vector<Dwarf_Die>{} : children(scope)) {
    if (tag_of(die) == DW_TAG_subprogram && dwarf_haspc(&die, address) > 0) return die;
    if (Die inner = tag_of(die) == DW_TAG_namespace ? subprogram_at(die, address, depth + 1) : std::nullopt)
      return inner;
  }
  return std::nullopt;
}

void add_parameters(Dwarf_Die scope, DebugFunction& function) {
  for (Dwarf_Die die : children(scope)) {
    if (tag_of(die) == DW_TAG_GNU_formal_parameter_pack) add_parameters(die, function);
    if (tag_of(die) != DW_TAG_formal_parameter) continue;
    DebugVariable& parameter = function.parameters.emplace_back(variable_of(die, true));
    Die type = type_of(die);
    if (!type || dwarf_peel_type(&*type, &*type) != 0 || tag_of(type) != DW_TAG_reference_type) continue;
    parameter.type = layout_of(type_of(*type), 0, true);
    parameter.type.name += "&";
  }
}

}  // namespace

struct OpenDwarf {
  std::string image;
  std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, elf_end};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, dwarf_end};

  explicit OpenDwarf(std::string elf_image) : image(std::move(elf_image)) {
    static const unsigned initialised = elf_version(EV_CURRENT);
    if (initialised != EV_NONE && !image.empty()) elf.reset(elf_memory(image.data(), image.size()));
    if (elf) dwarf.reset(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr));
  }

  std::vector<Dwarf_Die> units() const {
    std::vector<Dwarf_Die> roots;
    Dwarf_CU* unit = nullptr;
    for (Dwarf_Die root; dwarf && dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;)
      roots.push_back(root);
    return roots;
  }

  // clang writes no table of addresses, so the units are searched.
  Die unit_at(uint64_t address) const {
    for (Dwarf_Die root : units())
      if (dwarf_haspc(&root, address) > 0) return root;
    return std::nullopt;
  }
};

DebugInfo read_debug_info(std::string elf_image) {
  DebugInfo info{.image = elf_image};
  OpenDwarf file(std::move(elf_image));
  for (Dwarf_Die root : file.units()) read_scope(root, info, nullptr, 0);
  return info;
}

HostDebugInfo::HostDebugInfo(std::string elf_image) : file_(std::make_shared<OpenDwarf>(std::move(elf_image))) {}

SourceLine HostDebugInfo::line_at(uint64_t address) const {
  Die unit = file_->unit_at(address);
  Dwarf_Line* line = unit ? dwarf_getsrc_die(&*unit, address) : nullptr;
  const char* file = line ? dwarf_linesrc(line, nullptr, nullptr) : nullptr;
  SourceLine place{file ? without_stand_ins(file) : ""};
  if (file) dwarf_lineno(line, &place.line);
  return place;
}

std::optional<DebugFunction> HostDebugInfo::function_at(uint64_t address) const {
  Die unit = file_->unit_at(address);
  Die found = unit ? subprogram_at(*unit, address, 0) : std::nullopt;
  if (!found) return std::nullopt;
  DebugFunction function{.name = text(*found, DW_AT_name), .result = layout_of(type_of(*found), 0, false)};
  add_parameters(*found, function);
  return function;
}

}  // namespace ptxlab::load
