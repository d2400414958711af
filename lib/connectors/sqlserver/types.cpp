#include "connectors/sqlserver/types.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace inlet::sqlserver {
namespace {

enum class Sizes : uint8_t { none, length, digits, fraction };

struct KnownType {
  std::string_view name;
  TypeId id;
  Wire wire;
  Sizes sizes = Sizes::none;
};

constexpr KnownType known_types[] = {
    {"bit", TypeId::boolean, Wire::integer},
    {"tinyint", TypeId::int16, Wire::integer},
    {"smallint", TypeId::int16, Wire::integer},
    {"int", TypeId::int32, Wire::integer},
    {"bigint", TypeId::int64, Wire::integer},
    {"real", TypeId::float32, Wire::real},
    {"float", TypeId::float64, Wire::real},
    {"decimal", TypeId::decimal, Wire::decimal, Sizes::digits},
    {"numeric", TypeId::decimal, Wire::decimal, Sizes::digits},
    {"money", TypeId::decimal, Wire::decimal},
    {"smallmoney", TypeId::decimal, Wire::decimal},
    {"date", TypeId::date, Wire::moment},
    {"smalldatetime", TypeId::timestamp_ntz, Wire::moment},
    {"datetime", TypeId::timestamp_ntz, Wire::moment},
    {"datetime2", TypeId::timestamp_ntz, Wire::moment, Sizes::fraction},
    {"datetimeoffset", TypeId::timestamp, Wire::moment, Sizes::fraction},
    {"time", TypeId::string, Wire::moment, Sizes::fraction},
    {"char", TypeId::string, Wire::text, Sizes::length},
    {"varchar", TypeId::string, Wire::text, Sizes::length},
    {"nchar", TypeId::string, Wire::text, Sizes::length},
    {"nvarchar", TypeId::string, Wire::text, Sizes::length},
    {"binary", TypeId::binary, Wire::binary, Sizes::length},
    {"varbinary", TypeId::binary, Wire::binary, Sizes::length},
    {"rowversion", TypeId::binary, Wire::binary},
    {"image", TypeId::binary, Wire::binary},
    {"geography", TypeId::binary, Wire::binary},
    {"geometry", TypeId::binary, Wire::binary},
    {"clr", TypeId::binary, Wire::binary},
};

/// Every other type is read as text.
KnownType known_type(std::string_view name) {
  const auto* found = std::ranges::find(known_types, name, &KnownType::name);
  return found == std::end(known_types) ? KnownType{name, TypeId::string, Wire::text} : *found;
}

bool is_named(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, ' '), name) > 0;
}

/// A plain cast would round a float to six digits and money to two, and cut a datetime to its minutes.
std::string variant_text(const std::string& value) {
  const std::string base = fmt::format("CAST(SQL_VARIANT_PROPERTY({}, 'BaseType') AS nvarchar(128))", value);
  return fmt::format(
      "CASE WHEN {1} IN ('float', 'real') THEN CONVERT(nvarchar(max), CAST({0} AS float), 3)"
      " WHEN {1} IN ('money', 'smallmoney') THEN CAST(CAST({0} AS decimal(19,4)) AS nvarchar(max))"
      " WHEN {1} IN ('binary', 'varbinary') THEN CONVERT(nvarchar(max), CAST({0} AS varbinary(8000)), 1)"
      " WHEN {1} IN ('date', 'time', 'smalldatetime', 'datetime', 'datetime2', 'datetimeoffset')"
      " THEN CONVERT(nvarchar(max), {0}, 121) ELSE CAST({0} AS nvarchar(max)) END",
      value, base);
}

}  // namespace

ColumnType ColumnType::from_catalog(std::string name, int64_t max_length, int precision, int scale,
                                    std::string collation) {
  ColumnType type{.name = name == "timestamp" ? "rowversion" : std::move(name),
                  .collation = std::move(collation)};
  const Sizes sizes = known_type(type.name).sizes;
  if (sizes == Sizes::length && max_length > 0) type.length = max_length / (type.name[0] == 'n' ? 2 : 1);
  if (sizes == Sizes::digits) type.precision = precision;
  if (sizes == Sizes::digits || sizes == Sizes::fraction) type.scale = scale;
  return type;
}

ColumnType ColumnType::parse(std::string_view declared) {
  constexpr std::string_view collate = " COLLATE ";
  const auto number_after = [&](char mark) {
    const size_t at = declared.find(mark);
    return at == npos
               ? 0
               : static_cast<int>(std::strtol(std::string(declared.substr(at + 1)).c_str(), nullptr, 10));
  };
  const std::string name(declared.substr(0, declared.find_first_of("( ")));
  const size_t collation = declared.find(collate);
  const int first = number_after('(');
  return from_catalog(name, name.starts_with('n') ? 2 * first : first, first,
                      declared.find(',') == npos ? first : number_after(','),
                      std::string(collation == npos ? "" : declared.substr(collation + collate.size())));
}

std::string ColumnType::declared() const {
  std::string text = name;
  switch (known_type(name).sizes) {
    case Sizes::none: break;
    case Sizes::length: text += length == 0 ? "(max)" : fmt::format("({})", length); break;
    case Sizes::digits: text += fmt::format("({},{})", precision, scale); break;
    case Sizes::fraction: text += fmt::format("({})", scale); break;
  }
  return collation.empty() ? text : text + " COLLATE " + collation;
}

Type ColumnType::type() const {
  if (name.ends_with("money")) return Type::decimal(name == "money" ? 19 : 10, 4);
  const TypeId id = known_type(name).id;
  return id == TypeId::decimal ? Type::decimal(precision, scale) : Type(id);
}

Wire ColumnType::wire() const { return known_type(name).wire; }

bool ColumnType::is_sortable() const {
  return length > 0 || (wire() != Wire::text && wire() != Wire::binary) ||
         is_named(name, "uniqueidentifier rowversion hierarchyid");
}

bool ColumnType::is_opaque() const {
  return is_named(name, "sql_variant hierarchyid geography geometry clr");
}

std::string ColumnType::selected(const std::string& value) const {
  if (name == "sql_variant") return variant_text(value);
  if (wire() == Wire::binary) return is_opaque() ? fmt::format("CAST({} AS varbinary(max))", value) : value;
  if (wire() != Wire::text || is_named(name, "nchar nvarchar ntext uniqueidentifier")) return value;
  // Only the server knows every code page, and the bytes to which Windows alone gives a meaning.
  const uint32_t units = name == "hierarchyid" ? 4000 : length;
  return fmt::format("CAST({} AS nvarchar({}))", value,
                     units == 0 || units > 4000 ? "max" : std::to_string(units));
}

}  // namespace inlet::sqlserver
