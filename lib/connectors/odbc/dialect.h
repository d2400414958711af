#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "connectors/odbc/catalog.h"
#include "connectors/sql/destination.h"

namespace inlet::odbc {

/// A row of SQLGetTypeInfo.
struct OfferedType {
  std::string name;
  int sql_type = 0;
  /// The most characters, bytes or digits.
  uint64_t size = 0;
  /// How many numbers may follow the name in parentheses.
  size_t parameters = 0;
  int scale_max = 0;
  bool is_unsigned = false;
};

/// What a driver says of its database.
struct Abilities {
  /// Throws if the database has no transactions.
  static Abilities fetch(Connection& connection);

  std::vector<OfferedType> types;
  std::string quote_mark = "\"";
  bool transactional_ddl = false;
  bool has_indexes = true;
  size_t name_bytes_max = 0;
  /// It stores empty text as NULL.
  bool lacks_empty_text = false;
  std::optional<sql::Syntax> syntax = {};
};

/// Standard SQL in the driver's own types, for a database that has no dialect of its own.
class StandardDialect : public sql::SinkDialect {
 public:
  explicit StandardDialect(Abilities abilities);

  sql::TableColumn column_for(const Field& field, bool is_key) const override;
  std::string quote(std::string_view name) const override;
  std::vector<std::string> create_table(const sql::NewTable& table) const override;

  /// From a row of SQLColumns.
  sql::TableColumn existing_column(const TextRow& row) const;

 private:
  /// The first of these types that has room for `size`.
  std::optional<Described> choose(std::initializer_list<int> sql_types, uint64_t size = 0,
                                  int digits = 0) const;
  std::optional<Described> choose_longest(std::initializer_list<int> sql_types) const;
  std::optional<Described> choose_timestamp() const;
  std::optional<Described> choose_bytes(const Field& field, bool is_key) const;
  std::optional<Described> choose_for(const Field& field, bool is_key) const;
  std::string spell(const Described& column) const;
  sql::TableColumn column_of(const Described& column) const;

  Abilities abilities_;
};

}  // namespace inlet::odbc
