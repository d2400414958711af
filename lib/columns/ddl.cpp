#include "columns/ddl.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

constexpr size_t depth_max = 100;

constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"char", "string"}, {"character", "string"}, {"varchar", "string"},
    {"dec", "decimal"}, {"numeric", "decimal"},  {"timestamp_ltz", "timestamp"}};

class DdlParser {
 public:
  explicit DdlParser(std::string_view text) : text_(text) {
    if (!is_utf8(text)) throw Error(ErrorKind::config, "the text is not valid UTF-8");
  }

  Schema read_columns() {
    const bool is_struct = take_word("struct") && take('<');
    if (!is_struct) at_ = 0;
    Schema columns = read_fields(0);
    if (is_struct) expect('>');
    expect_end();
    return columns;
  }

  std::vector<SchemaHint> read_hints() {
    std::vector<SchemaHint> hints;
    do {
      SchemaHint hint{{read_name()}, {}};
      while (take('.')) hint.path.push_back(read_name());
      hint.type = read_declaration(hint.path.size());
      hints.push_back(std::move(hint));
    } while (take(','));
    expect_end();
    return hints;
  }

 private:
  Schema read_fields(size_t depth) {
    Schema fields;
    do {
      const size_t start = skip_space();
      std::string name = read_name();
      if (find_field(fields, name))
        fail(start, fmt::format("{} is there twice", quote(name)), "rename one of them");
      fields.push_back({std::move(name), read_declaration(depth)});
    } while (take(','));
    return fields;
  }

  Type read_declaration(size_t depth) {
    take(':');
    Type type = read_type(depth);
    if (take_word("not") && !take_word("null")) fail_expecting("NULL");
    if (take_word("comment")) skip_comment();
    return type;
  }

  Type read_type(size_t depth) {
    const size_t start = skip_space();
    if (depth > depth_max)
      fail(start, fmt::format("types nest more than {} deep", depth_max), "flatten them");
    std::string name = to_lower(read_word());
    if (name.empty()) fail_expecting("a type");
    if (name == "array" || name == "map" || name == "struct") return read_nested(name, depth + 1);
    for (const auto& [synonym, meant] : synonyms) {
      if (name == synonym) name = meant;
    }
    const std::string_view arguments = read_arguments();
    if (name != "string") name += arguments;
    if (std::optional<Type> type = parse_type(name)) return std::move(*type);
    fail(start, fmt::format("{} is no type that inlet stores", quote(trim(text_.substr(start, at_ - start)))),
         "use STRING, BINARY, BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s) with at "
         "most 38 "
         "digits, DATE, TIMESTAMP, TIMESTAMP_NTZ, ARRAY<...>, MAP<...> or STRUCT<...>; put a name with "
         "spaces in "
         "backticks");
  }

  Type read_nested(std::string_view kind, size_t depth) {
    expect('<');
    Type type = kind == "struct" ? Type::structure(read_fields(depth)) : read_type(depth);
    if (kind == "array") type = Type::list(std::move(type));
    if (kind == "map") {
      expect(',');
      type = Type::map(std::move(type), read_type(depth));
    }
    expect('>');
    return type;
  }

  /// With their brackets, or empty.
  std::string_view read_arguments() {
    const size_t start = skip_space();
    if (!take('(')) return {};
    while (!read_word().empty() && take(',')) continue;
    expect(')');
    return text_.substr(start, at_ - start);
  }

  std::string read_name() {
    const size_t start = skip_space();
    std::string name(text_.substr(at_).starts_with('`') ? "" : read_word());
    // A backtick in a name is doubled, which reads as two quoted parts with nothing between.
    while ((name.empty() || text_[at_ - 1] == '`') && text_.substr(at_).starts_with('`')) {
      const size_t end = text_.find('`', at_ + 1);
      if (end == std::string_view::npos) fail(at_, "a backtick is never closed", "close it");
      if (at_ > start) name += '`';
      name += text_.substr(at_ + 1, end - at_ - 1);
      at_ = end + 1;
    }
    if (name.empty()) fail_expecting("a name");
    return name;
  }

  void skip_comment() {
    const size_t start = skip_space();
    if (!take('\'') && !take('"')) fail_expecting("a comment in quotes");
    while (at_ < text_.size() && text_[at_] != text_[start]) at_ += text_[at_] == '\\' ? 2 : 1;
    if (at_++ >= text_.size()) fail(start, "a quote is never closed", "close it");
  }

  std::string_view read_word() {
    const size_t start = skip_space();
    while (at_ < text_.size() && is_name_byte(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  bool take_word(std::string_view word) {
    const size_t start = at_;
    if (equals_ignoring_case(read_word(), word)) return true;
    at_ = start;
    return false;
  }

  bool take(char mark) {
    if (!text_.substr(skip_space()).starts_with(mark)) return false;
    ++at_;
    return true;
  }

  void expect(char mark) {
    if (!take(mark)) fail_expecting(fmt::format("'{}'", mark));
  }

  void expect_end() {
    if (skip_space() < text_.size()) fail_expecting("',' or the end");
  }

  size_t skip_space() {
    while (at_ < text_.size() && is_space(text_[at_])) ++at_;
    return at_;
  }

  [[noreturn]] void fail_expecting(std::string_view what) {
    const std::string_view rest = text_.substr(skip_space());
    fail(at_, fmt::format("expected {}, but found {}", what, rest.empty() ? "the end" : quote(rest)),
         "list columns as in: id BIGINT, `order no` STRING, tags ARRAY<STRING>, user STRUCT<name: STRING>");
  }

  [[noreturn]] static void fail(size_t at, std::string_view fault, std::string hint) {
    throw Error(ErrorKind::config, fmt::format("at character {}, {}", at + 1, fault), std::move(hint));
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

Schema parse_columns_ddl(std::string_view text) { return DdlParser(text).read_columns(); }

std::vector<SchemaHint> parse_schema_hints(std::string_view text) {
  return trim(text).empty() ? std::vector<SchemaHint>() : DdlParser(text).read_hints();
}

}  // namespace inlet
