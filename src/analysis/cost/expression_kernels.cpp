// A probe makes each variable anew from the last result, as (result & zero) ^ value with a zero and a value that ptxas
// cannot see. So nothing can be hoisted or folded from one step into the next, the values stay ordinary, and the cost
// is one LOP3 for each word of a variable, too full to take in any of the expression's own logic.
#include <array>

#include "analysis/cost/expression.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pasted_text.hpp"

namespace ptxlab::cost {
namespace {

const char* spelling_of(Scalar type) {
  using enum Scalar;
  static const std::map<Scalar, const char*> spellings = {
      {i8, "signed char"}, {u8, "unsigned char"},   {i16, "short"},     {u16, "unsigned short"},
      {i32, "int"},        {u32, "unsigned"},       {i64, "long long"}, {u64, "unsigned long long"},
      {f16, "__half"},     {bf16, "__nv_bfloat16"}, {f32, "float"},     {f64, "double"},
      {boolean, "bool"}};
  return spellings.at(type);
}

Scalar type_named(const std::string& name) {
  auto type = scalar_named(trim(name));
  if (!type) throw Error("'{}' is not a type such as int, unsigned, long long, half, float or double", name);
  return *type;
}

// Calls change(name) for each name that is no member, function or part of a number, and puts its result in.
template <class Change>
std::string with_names(const std::string& text, Change change) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    size_t end = at;
    while (end < text.size() && is_word_character(text[end])) ++end;
    std::string word = text.substr(at, std::max<size_t>(end - at, 1));
    bool is_name = end > at && !is_digit(text[at]) && (at == 0 || !contains(".'", text.substr(at - 1, 1))) &&
                   !trim(text.substr(end)).starts_with('(');
    result += is_name ? change(word) : word;
    at += word.size();
  }
  return result;
}

// "int x, float y", for the pattern "{0} {1}".
std::string each_variable(const Expressions& expressions, fmt::string_view pattern, std::string_view separator = ", ") {
  Strings parts;
  for (const auto& [name, type] : expressions.variables) {
    std::string spelling = spelling_of(type);
    size_t index = parts.size();
    parts.push_back(format_arguments(pattern, fmt::make_format_args(spelling, name, index)));
  }
  return join(parts, separator);
}

// C's common type would round an int to a float, or wrap a negative one, and so hide a difference.
constexpr std::string_view result_support = R"(template <class T> __device__ T Any();
template <class Common, class Own> struct Holding { using type = Common; };
#define HOLDING(Common, Own, Wider) template <> struct Holding<Common, Own> { using type = Wider; };
HOLDING(float, int, double) HOLDING(float, unsigned, double) HOLDING(float, long long, double)
HOLDING(float, unsigned long long, double) HOLDING(float, long, double) HOLDING(float, unsigned long, double)



HOLDING(unsigned, int, long long) HOLDING(unsigned, short, long long) HOLDING(unsigned, signed char, long long)
)";

constexpr std::string_view loss_support = R"(#include <type_traits>
template <class Own> constexpr bool loses = std::is_integral<Own>::value &&
    (std::is_floating_point<Result>::value ? sizeof(Own) == 8 : std::is_signed<Own>::value && std::is_unsigned<Result>::value);
)";

// Exact, since each part of a 64-bit integer that is split at bit 11 fits a double.
constexpr std::string_view remainder_support = R"(template <class Own> __device__ double lost(Own value) {
  if constexpr (!loses<Own>) return 0;
  else if constexpr (std::is_unsigned<Result>::value) return value < 0 ? -2.0 * (1ull << (8 * sizeof(Result) - 1)) : 0;
  else return (double(value & ~Own(2047)) - double(Result(value))) + double(int(value & 2047));
}
)";

std::string functions(const Expressions& expressions) {
  std::string text;
  std::string all = join(expressions.texts, " ") + each_variable(expressions, "{0}");
  if (contains(all, "half") || contains(all, "__h")) text += "#include <cuda_fp16.h>\n";
  if (contains(all, "bfloat16")) text += "#include <cuda_bf16.h>\n";
  for (const auto& header : expressions.headers)
    text += contains(header, "\"") ? sformat("#include <{}>\n", header) : sformat("#include \"{}\"\n", header);
  std::string sum;
  for (size_t index = 0; index < expressions.texts.size(); ++index) {
    text += sformat("__device__ __forceinline__ auto expression{}({}) {{ return (\n{}\n); }}\n", index,
                    each_variable(expressions, "{0} {1}"), expressions.texts[index]);
    sum += sformat("{}expression{}({})", index + 1 < expressions.texts.size() ? "true ? " : "", index,
                   each_variable(expressions, "Any<{0}>()")) +
           (index + 1 < expressions.texts.size() ? " : " : "");
  }
  std::string result = sformat("decltype({})", sum);
  for (size_t index = 0; index < expressions.texts.size(); ++index)
    result = sformat("Holding<{}, decltype(expression{}({}))>::type", result, index,
                     each_variable(expressions, "Any<{0}>()"));
  return text + std::string(result_support) + sformat("using Result = {};\n", result);
}

constexpr std::string_view probe_support = R"(
using Word = unsigned long long;
template <class To, class From> __device__ __forceinline__ To same_bits(From from) {
  Word bits = 0;
  memcpy(&bits, &from, sizeof from);
  To to;
  memcpy(&to, &bits, sizeof to);
  return to;
}
__device__ __forceinline__ unsigned tie(unsigned result, unsigned zero, unsigned value) {
  asm volatile("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(result) : "r"(zero), "r"(value));
  return result;
}
template <class T, class R> __device__ __forceinline__ T next(R result, unsigned zero, Word value) {
  Word bits = same_bits<Word>(result);
  unsigned high = sizeof(R) > 4 ? bits >> 32 : bits;
  if (sizeof(T) > 4) return same_bits<T>(Word(tie(high, zero, value >> 32)) << 32 | tie(bits, zero, value));
  return same_bits<T>(tie(sizeof(R) > 4 ? tie(bits, zero, high) : unsigned(bits), zero, value));
}
template <int chains, class Step> __device__ __forceinline__ void clocked(Word* data, int rounds, Step step) {
  Word values[8], start = 0;
  const volatile Word* given = data + 64 + threadIdx.x / 1024;
  for (int index = 0; index < 8; ++index) values[index] = given[index];
  unsigned zeros[2] = {unsigned(given[8]), unsigned(given[9])};
  bool is_timed = given[10];
  decltype(step(0, 0, values)) results[chains];
  for (auto& result : results) result = same_bits<decltype(step(0, 0, values))>(given[0]);
  __syncthreads();
  if (is_timed) start = clock64();
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int index = 0; index < 16; ++index)
      results[index % chains] = step(results[index % chains], zeros[index / chains % 2], values + 4 * (index / chains % 2));
  }
  if (is_timed) data[threadIdx.x / 32 * 2 + 1] = clock64();
  data[threadIdx.x / 32 * 2] = start;
  for (auto& result : results) ((volatile Word*)data)[128] = same_bits<Word>(result);
}
template <class T> constexpr bool is_real = sizeof(T) > 1 && !__is_enum(T) && __is_class(T);
template <> constexpr bool is_real<float> = true;
template <> constexpr bool is_real<double> = true;
// The mismatches, the largest distance, and one more than the complement of the first input that has one.
template <class A, class B> __device__ void every(Word* found, Word count, A first, B second) {
  Word mismatches = 0, distance = 0, sign = Word(1) << (8 * sizeof(Result) - 1);
  for (Word input = blockIdx.x * blockDim.x + threadIdx.x; input < count; input += gridDim.x * blockDim.x) {
    Result a = first(input), b = second(input);
    Word x = same_bits<Word>(a), y = same_bits<Word>(b);
    if (x == y || (a != a && b != b)) continue;
    if (mismatches++ == 0) atomicMax(found + 2, ~input);
    if (!is_real<Result> || a != a || b != b) continue;
    x = x & sign ? sign - (x ^ sign) : sign + x;
    y = y & sign ? sign - (y ^ sign) : sign + y;
    distance = max(distance, x > y ? x - y : y - x);
  }
  if (mismatches > 0) atomicAdd(found, mismatches), atomicMax(found + 1, distance);
}
#define CLOCKED(name) extern "C" __global__ void __launch_bounds__(1024) name(Word* data, int rounds)
CLOCKED(latency_of_nothing) {
  clocked<1>(data, rounds, [](unsigned result, unsigned zero, const Word* values) { return next<unsigned>(result, zero, values[0]); });
}
)";

int line_of(const Expressions& expressions, std::string_view part) {
  return static_cast<int>(std::ranges::count(
             functions(expressions) + std::string(probe_support.substr(0, probe_support.find(part))), '\n')) +
         1;
}

}  // namespace

int Expressions::input_bits() const {
  int bits = 0;
  for (const auto& variable : variables) bits += variable.type == Scalar::boolean ? 1 : 8 * size_of(variable.type);
  return bits;
}

Expressions read_expressions(const Strings& texts, const std::string& type, const Strings& declared,
                             const Strings& headers) {
  Expressions expressions;
  for (const auto& text : texts)
    expressions.texts.emplace_back(
        trim(tidy_or_refuse(text, Syntax::cuda, sformat("expression {}", expressions.texts.size() + 1))));
  auto& variables = expressions.variables;
  for (const auto& text : declared) {
    size_t colon = text.find(':');
    std::string name(trim(text.substr(0, colon)));
    if (colon == std::string::npos || name.empty() || is_digit(name[0]) ||
        !std::ranges::all_of(name, is_word_character))
      throw Error("--var {}: write it as NAME:TYPE, as in y:float", text);
    if (one_of(name, {"at", "count", "result", "input"}) ||
        std::ranges::count(variables, name, &Expressions::Variable::name) > 0)
      throw Error("--var {}: the name {} is taken", text, name);
    variables.push_back({name, type_named(text.substr(colon + 1))});
  }
  for (const auto& text : expressions.texts) {
    if (trim(text).empty() || contains(text, "\n")) throw Error("an expression must be one line, and not empty");
    with_names(text, [&](const std::string& name) {
      bool is_short = name[0] >= 'a' && name[0] <= 'z' && (name.size() == 1 || (name.size() == 2 && is_digit(name[1])));
      if (is_short && std::ranges::count(variables, name, &Expressions::Variable::name) == 0)
        variables.push_back({name, type_named(type)});
      return name;
    });
  }
  if (variables.empty() || variables.size() > 4)
    throw Error("the expressions have {}, and need one to four; declare a longer name with --var NAME:TYPE",
                counted(std::ssize(variables), "variable"));
  std::ranges::sort(variables, {}, &Expressions::Variable::name);
  for (const auto& header : headers) {
    expressions.headers.push_back(absolute_path(header));
    const std::string& path = expressions.headers.back();
    if (!is_file(path)) throw Error("--include {}: there is no such file", header);
    if (contains(path, "\n") || (contains(path, "\"") && contains(path, ">")))
      throw Error("--include {}: no #include can name this path", header);
  }
  return expressions;
}

std::string for_each_element(const Expressions& expressions, const std::string& condition) {
  return with_names(condition, [&](const std::string& name) {
    return std::ranges::count(expressions.variables, name, &Expressions::Variable::name) > 0 ? name + "[i]" : name;
  });
}

std::string streaming_source(const Expressions& expressions, bool gives_losses) {
  std::string text = functions(expressions);
  if (gives_losses) text += sformat("{}{}", loss_support, remainder_support);
  for (size_t index = 0; index < expressions.texts.size(); ++index)
    text += sformat(
        "extern \"C\" __global__ void e{0}({1}, {3}* result, int count) {{\n  int at = blockIdx.x * blockDim.x + "
        "threadIdx.x;\n"
        "  if (at < count) result[at] = {4}(expression{0}({2}));\n}}\n",
        index, each_variable(expressions, "const {0}* {1}"), each_variable(expressions, "{1}[at]"),
        gives_losses ? "double" : "Result", gives_losses ? "lost" : "");
  return text;
}

bool loses_values(const ptx::Module& probes) {
  const ptx::Variable* sign = probes.find_variable("one_more_if_lossy");
  return sign && sign->size() > 1;
}

std::string probe_source(const Expressions& expressions) {
  std::string text = functions(expressions) + std::string(probe_support);
  Strings losses;
  for (size_t index = 0; index < expressions.texts.size(); ++index)
    losses.push_back(sformat("loses<decltype(expression{}({}))>", index, each_variable(expressions, "Any<{0}>()")));
  text += sformat("{}__device__ char one_more_if_lossy[1 + ({})];\n", loss_support, join(losses, " || "));
  Strings fields;
  for (int shift = 0; const auto& [name, type] : expressions.variables) {
    fields.push_back(type == Scalar::boolean ? sformat("(input >> {} & 1) != 0", shift % 64)
                                             : sformat("same_bits<{}>(input >> {})", spelling_of(type), shift % 64));
    shift += type == Scalar::boolean ? 1 : 8 * size_of(type);
  }
  for (size_t index = 0; index < expressions.texts.size(); ++index) {
    for (auto [name, chains] : {std::pair{"latency", 1}, {"throughput", 4}})
      text += sformat(
          "CLOCKED({}{}) {{\n  clocked<{}>(data, rounds, [](auto result, unsigned zero, const Word* values) {{ return "
          "expression{}({}); }});\n}}\n",
          name, index, chains, index, each_variable(expressions, "next<{0}>(result, zero, values[{2}])"));
    if (expressions.input_bits() > 32) continue;
    // Apart, so that each is compiled as it would be alone.
    text += sformat("__device__ __noinline__ Result of_input{0}(Word input) {{ return expression{0}({1}); }}\n", index,
                    join(fields, ", "));
    if (index > 0)
      text += sformat(
          "extern \"C\" __global__ void every{0}(Word* found) {{\n  every(found, 1ULL << {1}, [](Word input) {{ return "
          "of_input0(input); }}, [](Word input) {{ return of_input{0}(input); }});\n}}\n",
          index, expressions.input_bits());
  }
  return text;
}

int tie_line(const Expressions& expressions) { return line_of(expressions, "lop3.b32"); }
int loop_line(const Expressions& expressions) { return line_of(expressions, "round < rounds"); }

std::string probe_data(const Expressions& expressions, bool is_timed) {
  std::array<uint64_t, 11> words{};
  for (size_t index = 0; index < 8; ++index) {
    Scalar type = expressions.variables[index % 4 % expressions.variables.size()].type;
    words.at(index) = encode(type, is_float(type) ? std::array{0.75, 1.25, 0.625, 1.5}.at(index % 4)
                                                  : std::array{101.0, 7.0, 13.0, 5.0}.at(index % 4));
  }
  words.back() = is_timed ? 1 : 0;
  std::string data;
  append_raw(data, words);
  return data;
}

}  // namespace ptxlab::cost
