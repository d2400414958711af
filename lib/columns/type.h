#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inlet {

using Int128 = __int128;
using UInt128 = unsigned __int128;

/// Delta's types. Every source maps its own onto these.
enum class TypeId : uint8_t {
  boolean,  // one byte a value, 0 or 1
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  decimal,  // the unscaled value: int64_t up to 18 digits, Int128 above
  string,   // always valid UTF-8
  binary,
  date,           // int32_t days since 1970
  timestamp,      // an instant: int64_t microseconds since 1970 UTC
  timestamp_ntz,  // a wall-clock reading, counted the same way
  list,           // one child
  map,            // two children: keys and values
  structure,
};

struct Field;

struct Type {
  static constexpr int precision_max = 38;
  static constexpr int narrow_precision_max = 18;

  Type(TypeId type_id = TypeId::string);
  Type(const Type& other);
  Type(Type&& other) noexcept;
  Type& operator=(const Type& other);
  Type& operator=(Type&& other) noexcept;
  ~Type();

  static Type decimal(int precision, int scale);
  static Type list(Type element, bool holds_nulls = true);
  static Type map(Type key, Type value, bool holds_nulls = true);
  static Type structure(std::vector<Field> fields);

  bool is_integer() const { return id >= TypeId::int8 && id <= TypeId::int64; }
  bool is_float() const { return id == TypeId::float32 || id == TypeId::float64; }
  bool is_exact_number() const { return is_integer() || id == TypeId::decimal; }
  bool is_wide_decimal() const { return id == TypeId::decimal && precision > narrow_precision_max; }
  bool is_bytes() const { return id == TypeId::string || id == TypeId::binary; }
  bool is_timestamp() const { return id == TypeId::timestamp || id == TypeId::timestamp_ntz; }
  bool is_nested() const { return id >= TypeId::list; }
  /// Bytes a value, or 0 for strings, binaries and nested types.
  size_t width() const;

  /// Whether values are laid out and named alike. Nullability and field ids do not count.
  bool operator==(const Type& other) const;

  TypeId id;
  uint8_t precision = 0;
  uint8_t scale = 0;
  std::vector<Field> children;
};

struct Field {
  std::string name;
  Type type;
  bool nullable = true;
  /// Parquet's field id.
  std::optional<int32_t> id = std::nullopt;
  /// The most characters of a string, or bytes of a binary, that a destination takes. 0 for no limit.
  uint32_t length = 0;
  /// A database's own type, such as "postgres:uuid", so that one of its kind can create the same column.
  std::string declared = {};
};

using Schema = std::vector<Field>;

/// Delta's name for a type: long, decimal(9,2), array<string>, struct<a:long>.
std::string to_string(const Type& type);
/// Takes the names of types that are not nested, in Delta's spelling or Spark SQL's.
std::optional<Type> parse_type(std::string_view name);

/// The field of that name, or else the first whose name differs only by case.
std::optional<size_t> find_field(const Schema& schema, std::string_view name);
/// As find_field, but throws a config error with a suggestion. `role` is such as "watermark column".
size_t require_field(const Schema& schema, std::string_view name, std::string_view role);
std::vector<std::string> names_of(const Schema& schema);

/// Makes names distinct ignoring case, as Delta needs. Of names that clash, the first stays; a later one
/// gets `_2`, `_3` and so on, skipping names in use. An empty name becomes `_c` and its index.
std::vector<std::string> distinct_names(std::vector<std::string> names);

}  // namespace inlet
