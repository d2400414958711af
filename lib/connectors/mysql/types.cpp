#include "connectors/mysql/types.h"

#include <mariadb/mysql.h>

#include <algorithm>

namespace inlet::mysql {
namespace {

constexpr unsigned binary_charset = 63;

std::pair<Wire, Type> layout_of(const MYSQL_FIELD& field, bool is_unsigned) {
  switch (field.type) {
    case MYSQL_TYPE_TINY: return {Wire::int8, integer_type(1, is_unsigned)};
    case MYSQL_TYPE_SHORT: return {Wire::int16, integer_type(2, is_unsigned)};
    case MYSQL_TYPE_YEAR: return {Wire::int16, TypeId::int16};
    case MYSQL_TYPE_INT24: return {Wire::int32, integer_type(3, is_unsigned)};
    case MYSQL_TYPE_LONG: return {Wire::int32, integer_type(4, is_unsigned)};
    case MYSQL_TYPE_LONGLONG: return {Wire::int64, integer_type(8, is_unsigned)};
    case MYSQL_TYPE_FLOAT: return {Wire::float32, TypeId::float32};
    case MYSQL_TYPE_DOUBLE: return {Wire::float64, TypeId::float64};
    case MYSQL_TYPE_DATE: return {Wire::calendar, TypeId::date};
    case MYSQL_TYPE_DATETIME: return {Wire::calendar, TypeId::timestamp_ntz};
    case MYSQL_TYPE_TIMESTAMP: return {Wire::calendar, TypeId::timestamp};
    case MYSQL_TYPE_TIME: return {Wire::duration, TypeId::string};
    case MYSQL_TYPE_BIT: return {Wire::bits, bit_type(field.length)};
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL: {
      // The length counts the sign and the point.
      const int64_t marks = (is_unsigned ? 0 : 1) + (field.decimals > 0 ? 1 : 0);
      return {Wire::decimal, decimal_type(static_cast<int64_t>(field.length) - marks, field.decimals)};
    }
    case MYSQL_TYPE_JSON:
    case MYSQL_TYPE_NULL: return {Wire::text, TypeId::string};
    default: break;
  }
  if (field.charsetnr == binary_charset) return {Wire::bytes, TypeId::binary};
  return {Wire::text, TypeId::string};
}

}  // namespace

Type integer_type(int bytes, bool is_unsigned) {
  const int signed_bytes = bytes + (is_unsigned ? 1 : 0);
  if (signed_bytes > 8) return Type::decimal(20, 0);
  if (signed_bytes > 2) return signed_bytes > 4 ? TypeId::int64 : TypeId::int32;
  return signed_bytes > 1 ? TypeId::int16 : TypeId::int8;
}

Type bit_type(uint64_t bits) { return bits == 1 ? TypeId::boolean : integer_type(8, bits >= 64); }

Type decimal_type(int64_t precision, int64_t scale) {
  precision = std::max<int64_t>({precision, scale, 1});
  if (precision > Type::precision_max || scale < 0) return TypeId::string;
  return Type::decimal(static_cast<int>(precision), static_cast<int>(scale));
}

ResultColumn column_of(const MYSQL_FIELD& field) {
  const bool is_unsigned = (field.flags & UNSIGNED_FLAG) != 0;
  auto [wire, type] = layout_of(field, is_unsigned);
  const bool is_time = wire == Wire::calendar || wire == Wire::duration;
  return {.name = {field.name, field.name_length},
          .wire = wire,
          .is_unsigned = is_unsigned,
          .digits = static_cast<uint8_t>(is_time ? std::min(field.decimals, 6U) : 0),
          .is_ordered = (field.flags & (ENUM_FLAG | SET_FLAG)) == 0 && field.type != MYSQL_TYPE_JSON &&
                        field.type != MYSQL_TYPE_BIT && field.type != MYSQL_TYPE_YEAR &&
                        wire != Wire::duration,
          .type = std::move(type)};
}

}  // namespace inlet::mysql
