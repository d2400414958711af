#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "columns/type.h"
#include "connectors/sqlserver/transport.h"

namespace inlet::sqlserver {

/// What Field::declared starts with.
constexpr std::string_view declared_prefix = "sqlserver:";

/// One of SQL Server's types. An alias is its base type.
struct ColumnType {
  /// From the numbers of sys.columns. An assembly's type that is not the system's is called "clr".
  static ColumnType from_catalog(std::string name, int64_t max_length, int precision, int scale,
                                 std::string collation);
  /// The reverse of `declared`.
  static ColumnType parse(std::string_view declared);

  /// As in CREATE TABLE, with any collation.
  std::string declared() const;
  /// Of inlet's column for it.
  Type type() const;
  Wire wire() const;

  /// Text in a code page.
  bool is_narrow() const { return name == "char" || name == "varchar" || name == "text"; }
  bool is_text() const { return is_narrow() || name == "nchar" || name == "nvarchar" || name == "ntext"; }
  /// Whether an index can hold it.
  bool is_sortable() const;
  /// Whether no client can read it unless it is `selected`.
  bool is_opaque() const;
  /// An expression that sends `value` in the form of `wire`, with nothing lost.
  std::string selected(const std::string& value) const;

  bool operator==(const ColumnType&) const = default;

  /// In lower case, as sys.types has it, but "rowversion" for `timestamp`.
  std::string name;
  /// Bytes, or pairs of them for Unicode. 0 for `max`.
  uint32_t length = 0;
  int precision = 0;
  int scale = 0;
  std::string collation = {};
};

}  // namespace inlet::sqlserver
