#include "columns/widen.h"

#include <algorithm>

namespace inlet {
namespace {

/// Delta counts ten digits for the smaller integers, and twenty for a long.
Type as_decimal(const Type& type) {
  return type.is_integer() ? Type::decimal(type.id == TypeId::int64 ? 20 : 10, 0) : type;
}

bool fits_double(const Type& type) {
  return type.is_float() || (type.is_integer() && type.id != TypeId::int64);
}
bool is_local_time(const Type& type) { return type.id == TypeId::date || type.id == TypeId::timestamp_ntz; }

}  // namespace

std::optional<Type> widened(const Type& known, const Type& seen) {
  if (known == seen) return known;
  if (known.is_integer() && seen.is_integer()) return std::max(known.id, seen.id);
  if (fits_double(known) && fits_double(seen)) return TypeId::float64;
  if (is_local_time(known) && is_local_time(seen)) return TypeId::timestamp_ntz;
  if (!known.is_exact_number() || !seen.is_exact_number()) return std::nullopt;
  const Type a = as_decimal(known);
  const Type b = as_decimal(seen);
  const int scale = std::max(a.scale, b.scale);
  const int precision = std::max(a.precision - a.scale, b.precision - b.scale) + scale;
  if (precision > Type::precision_max) return std::nullopt;
  return Type::decimal(precision, scale);
}

}  // namespace inlet
