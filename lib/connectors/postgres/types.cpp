#include "connectors/postgres/types.h"

#include <fmt/core.h>

#include <algorithm>

#include "connectors/postgres/declarations.h"

namespace inlet::postgres {
namespace {

using Conversion = ColumnType::Conversion;

ColumnType numeric_type(int32_t modifier) {
  const Declaration declaration = *Declaration::of(1700, modifier);
  if (!declaration.size) return {Wire::numeric_text, TypeId::string};
  const int precision = *declaration.size;
  const int scale = declaration.scale;
  const int digits = scale < 0 ? precision - scale : std::max(precision, scale);
  if (precision < 1 || digits > Type::precision_max) return {Wire::numeric_text, TypeId::string};
  return {Wire::decimal, Type::decimal(digits, std::max(scale, 0))};
}

ColumnType text_form() { return {Wire::bytes, TypeId::string, Conversion::text}; }

}  // namespace

std::string ColumnType::select(const std::string& column) const {
  // A cast to text is not always the type's own output (inet gains a mask), and IS NULL is true of a
  // composite whose fields are all NULL.
  std::string text =
      fmt::format("CASE pg_catalog.num_nulls({0}) WHEN 0 THEN pg_catalog.concat({0}) END", column);
  switch (conversion) {
    case Conversion::text: return text;
    case Conversion::text_array: return fmt::format("({})::pg_catalog.text[]", text);
    case Conversion::cast_elements: return column + "::pg_catalog.text[]";
    case Conversion::none: break;
  }
  return column;
}

std::optional<ColumnType> builtin_type(Oid type, int32_t modifier) {
  switch (type) {
    case 16: return {{Wire::byte, TypeId::boolean}};
    case 17: return {{Wire::bytes, TypeId::binary}};
    case 20: return {{Wire::int8, TypeId::int64}};
    case 21: return {{Wire::int2, TypeId::int16}};
    case 23: return {{Wire::int4, TypeId::int32}};
    case 26: return {{Wire::oid, TypeId::int64}};
    case 700: return {{Wire::float4, TypeId::float32}};
    case 701: return {{Wire::float8, TypeId::float64}};
    case 1082: return {{Wire::date, TypeId::date}};
    case 1114: return {{Wire::timestamp, TypeId::timestamp_ntz}};
    case 1184: return {{Wire::timestamp, TypeId::timestamp}};
    case 1700: return numeric_type(modifier);
    case 2950: return {{Wire::uuid, TypeId::string}};
    case 3802: return {{Wire::jsonb, TypeId::string}};
    case 19:    // name
    case 25:    // text
    case 114:   // json
    case 1042:  // character
    case 1043:  // character varying
      return {{Wire::bytes, TypeId::string}};
    default: return std::nullopt;
  }
}

ColumnType resolve_type(Oid type, int32_t modifier, const std::map<Oid, CatalogType>& catalog) {
  if (std::optional<ColumnType> builtin = builtin_type(type, modifier)) return *builtin;
  const auto found = catalog.find(type);
  if (found == catalog.end()) return text_form();
  const CatalogType& entry = found->second;
  switch (entry.kind) {
    case CatalogType::Kind::enumeration: return {Wire::bytes, TypeId::string};
    case CatalogType::Kind::domain: return resolve_type(entry.inner, entry.inner_modifier, catalog);
    case CatalogType::Kind::array: {
      // An array column's modifier is its elements'.
      const ColumnType element = resolve_type(entry.inner, modifier, catalog);
      if (element.conversion == Conversion::none && !element.type.is_nested()) {
        return {element.wire, Type::list(element.type)};
      }
      return {Wire::bytes, Type::list(TypeId::string),
              entry.comma_delimited ? Conversion::text_array : Conversion::cast_elements};
    }
    case CatalogType::Kind::other: break;
  }
  return text_form();
}

}  // namespace inlet::postgres
