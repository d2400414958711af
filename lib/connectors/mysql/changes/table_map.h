#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The event that describes a table before its rows.
namespace inlet::mysql::binlog {

/// How the log stores a value.
enum class Form : uint8_t {
  integer,
  year,
  bits,
  float32,
  float64,
  decimal,
  date,
  datetime,
  timestamp,
  time,
  enumeration,
  set,
  /// Text or bytes, by its collation.
  string,
  geometry,
  json,
};

struct LoggedColumn {
  static constexpr uint32_t binary_collation = 63;

  std::string name;
  Form form = Form::string;
  /// A value has `size` bytes, or else follows a length of `length_bytes`.
  uint8_t size = 0;
  uint8_t length_bytes = 0;
  /// Digits of a decimal, or bits.
  uint8_t precision = 0;
  /// Digits after the point.
  uint8_t scale = 0;
  bool is_unsigned = false;
  bool is_compressed = false;
  /// The bytes of a CHAR or BINARY, whose padding the log leaves out.
  uint16_t padded_size = 0;
  uint32_t collation = binary_collation;
  /// In the column's character set.
  std::vector<std::string> labels = {};
};

struct TableMap {
  std::vector<LoggedColumn> columns;
  /// The primary key, or a unique one that stands in for it.
  std::vector<size_t> key;
};

struct MappedName {
  std::string_view database;
  std::string_view table;
  /// What parse_table_map takes.
  std::string_view description;
};

MappedName parse_mapped_name(std::string_view body);
/// Throws a gap error if the columns have no names, or a type that cannot be read.
TableMap parse_table_map(std::string_view description, bool is_mariadb);

}  // namespace inlet::mysql::binlog
