#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/npy.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::infer {
namespace {

void apply_fill(Argument& argument, const std::string& text) {
  static const std::map<std::string, FillKind> named = {
      {"random", FillKind::data},     {"nonzero", FillKind::nonzero},         {"poison", FillKind::poison},
      {"zeros", FillKind::zeros},     {"permutation", FillKind::permutation}, {"iota", FillKind::iota},
      {"offsets", FillKind::offsets}, {"sorted", FillKind::sorted},           {"null", FillKind::null}};
  if (auto found = named.find(text); found != named.end()) {
    argument.fill = found->second;
  } else if (text == "scratch") {
    argument.fill = FillKind::poison;
    argument.is_private = true;
  } else if (size_t dots = text.find(".."); dots != std::string::npos) {
    argument.fill = FillKind::range;
    argument.values = {text.substr(0, dots), text.substr(dots + 2)};
  } else {
    argument.fill = FillKind::list;
    argument.values = split_outside_brackets(text, ',');
    if (argument.values.empty()) throw Error("the values are missing");
  }
}

void apply_type(Argument& argument, const std::string& name) {
  if (name.empty() || name == argument.element.name) return;
  auto type = scalar_named(name);
  if (!type) throw Error("'{}' is not a type; use one of {}", name, enum_names(Scalar{}));
  argument.element = Layout::of(*type);
}

void apply_count(Argument& argument, const std::string& count) {
  if (parse_integer(count).value_or(1) < 1) throw Error("a buffer needs at least one element");
  argument.count = count;
  argument.count_is_given = true;
}

void apply_file(Argument& argument, const std::string& path) {
  Bytes file = Bytes::map_file(path);
  require_at_most(most_array_bytes, file.size(), path);
  NpyArray array = read_npy(file);
  const auto& fields = argument.element.fields;
  // NumPy has no bfloat16, and saves it as 16-bit integers.
  bool fits_kernel = std::ranges::all_of(fields, [&](const Field& field) {
    return field.type == array.type || (size_of(field.type) == size_of(array.type) && !is_float(array.type) &&
                                        (!is_float(field.type) || field.type == Scalar::bf16));
  });
  if (!fits_kernel)
    throw Error("{} holds {}, but the kernel takes {}", path, Layout::of(array.type).name, argument.element.name);
  if (fields.empty()) argument.element = Layout::of(array.type);
  if (array.content.empty()) throw Error("{} holds no values", path);
  if (array.content.size() % argument.element.size != 0)
    throw Error("{} does not hold a whole number of {}", path, argument.element.name);
  apply_count(argument, std::to_string(array.content.size() / argument.element.size));
  argument.fill = FillKind::file;
  argument.content = std::move(array.content);
}

}  // namespace

std::vector<int64_t> parse_sizes(const Strings& lists) {
  std::vector<int64_t> sizes;
  for (const auto& text : split_outside_brackets(join(lists, ","), ',')) {
    long double size = evaluate(text, {});
    if (size < 1 || size > 0x1p40L || size != std::floor(size))
      throw Error("'{}' is not a whole number from 1 to 2^40", text);
    sizes.push_back(static_cast<int64_t>(size));
  }
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return sizes;
}

Strings parse_shape(const std::string& text) {
  bool crossed = !text.starts_with("0x") && text.find_first_not_of("0123456789x") == std::string::npos;
  Strings shape = split_outside_brackets(text, crossed ? 'x' : ',');
  if (shape.empty() || shape.size() > 3) throw Error("'{}' should be one to three numbers, such as 16,16", text);
  return shape;
}

void apply_argument(Argument& argument, const std::string& text) {
  size_t open = text.find('[');
  if (argument.kind == Argument::Kind::scalar) {
    if (open != std::string::npos || text.starts_with('@')) throw Error("{} is a number, not a pointer", argument.name);
    argument.value = text;
    argument.is_free = false;
  } else if (text.starts_with('@')) {
    apply_file(argument, text.substr(1));
  } else if (open == std::string::npos) {
    apply_fill(argument, text);
  } else {
    size_t close = text.find(']', open);
    if (close == std::string::npos || (close + 1 < text.size() && text[close + 1] != ':'))
      throw Error("a buffer is written as TYPE[COUNT] or TYPE[COUNT]:VALUES");
    apply_type(argument, std::string(trim(text.substr(0, open))));
    if (close + 1 < text.size()) apply_fill(argument, text.substr(close + 2));
    std::string count(trim(text.substr(open + 1, close - open - 1)));
    if (!count.empty())
      apply_count(argument, count);
    else if (argument.fill == FillKind::list)
      apply_count(argument, std::to_string(argument.values.size()));
  }
}

}  // namespace ptxlab::infer
