#include "connectors/mysql/changes/definition.h"

#include "base/text.h"

namespace inlet::mysql::binlog {
namespace {

std::string take_type_name(Words& words) {
  constexpr std::pair<std::string_view, std::string_view> aliases[] = {
      {"bool", "tinyint"},        {"boolean", "tinyint"},  {"int1", "tinyint"},   {"int2", "smallint"},
      {"int3", "mediumint"},      {"int4", "int"},         {"int8", "bigint"},    {"integer", "int"},
      {"middleint", "mediumint"}, {"dec", "decimal"},      {"fixed", "decimal"},  {"numeric", "decimal"},
      {"real", "double"},         {"float4", "float"},     {"float8", "double"},  {"character", "char"},
      {"nchar", "char"},          {"nvarchar", "varchar"}, {"long", "mediumtext"}};
  if (words.take({"long", "varbinary"})) return "mediumblob";
  words.take({"national"});
  std::string name = to_lower(words.next().text);
  for (const auto& [alias, meaning] : aliases) {
    if (name == alias) name = meaning;
  }
  return name == "char" && words.take({"varying"}) ? "varchar" : name;
}

std::string arguments_text(Words words) {
  std::string text;
  while (!words.empty()) {
    const Token& token = words.next();
    text +=
        token.kind == Token::Kind::string ? enclose(replace_all(token.text, "\\", "\\\\"), '\'') : token.text;
  }
  return text;
}

/// As the catalog would show it.
std::string spell_type(std::string name, std::string arguments) {
  const bool is_single = arguments.find(',') == npos;
  if (name == "float" && is_single && !arguments.empty())
    return std::strtol(arguments.c_str(), nullptr, 10) > 24 ? "double" : "float";
  if (name == "decimal" && is_single) arguments = (arguments.empty() ? "10" : arguments) + ",0";
  if (arguments.empty() && (name == "char" || name == "binary" || name == "bit")) arguments = "1";
  if (arguments == "0" && name == "time") arguments.clear();
  // TEXT(n) is the smallest kind that holds n, which may be the smallest of all.
  if (!arguments.empty() && (name == "text" || name == "blob")) return "tiny" + name;
  return arguments.empty() ? name : fmt::format("{}({})", name, arguments);
}

void take_attribute(Words& words, Definition& definition, std::string& suffix) {
  LayoutColumn& column = definition.column;
  if (const std::optional<std::string> charset = take_charset(words)) {
    if (!column.charset.empty() && !charset->empty()) column.charset = *charset;
  } else if (words.take({"unsigned"})) {
    if (suffix.empty()) suffix = " unsigned";
  } else if (words.take({"zerofill"})) {
    suffix = " unsigned zerofill";
  } else if (words.take({"not", "null"}) || words.take({"key"})) {
    column.is_required = true;
  } else if (words.take({"null"})) {
    definition.may_be_required = false;
  } else if (words.take({"auto_increment"}) || words.take({"serial"})) {
    column.counts = true;
  } else if (words.take({"default"})) {
    definition.has_default = !words.take({"null"});
    if (!definition.has_default) definition.may_be_required = false;
  } else if (words.take({"as"})) {
    definition.is_generated = true;
  } else if (words.take({"after"}) || words.take({"references"})) {
    words.next();
  } else if (!words.take({"unique", "key"}) && !words.take({"set", "null"}) &&
             !words.take({"set", "default"})) {
    words.skip();
  }
}

}  // namespace

std::optional<std::string> take_charset(Words& words) {
  const bool is_collation = words.take({"collate"});
  if (!is_collation && !words.take({"charset"}) && !words.take({"character", "set"}) &&
      !words.take({"char", "set"}))
    return std::nullopt;
  words.take({"="});
  std::string name = to_lower(words.next().text);
  name = name.substr(0, name.find('_'));
  // These collations leave the character set as it is.
  if (is_collation && (name == "uca1400" || name == "default")) return "";
  return name == "utf8" ? "utf8mb3" : name;
}

Definition parse_definition(Words words, const std::string& charset, bool is_mariadb) {
  Definition definition = {{.name = words.next().text, .is_altered = true}};
  LayoutColumn& column = definition.column;
  const bool is_national = words.is_at_any({"national", "nchar", "nvarchar"});
  std::string name = take_type_name(words);
  words.take({"precision"});
  const std::string arguments = words.peek().is("(") ? arguments_text(words.skip()) : "";
  if (name.ends_with("char") || name.ends_with("text") || name == "enum" || name == "set")
    column.charset = is_national ? "utf8mb3" : charset;
  if (name == "json" && is_mariadb) {
    name = "longtext";
    column.charset = "utf8mb4";
  }
  definition.may_be_required = name == "timestamp";
  std::string suffix;
  if (name == "serial") {
    name = "bigint";
    suffix = " unsigned";
    column.counts = true;
  }
  while (!words.empty()) take_attribute(words, definition, suffix);
  if (column.charset == "binary") {
    name = replace_all(replace_all(name, "char", "binary"), "text", "blob");
    suffix = " COLLATE binary";
    column.charset.clear();
  }
  column.type = spell_type(name, arguments) + suffix;
  return definition;
}

}  // namespace inlet::mysql::binlog
