#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/sqlserver/connection.h"
#include "connectors/sqlserver/types.h"
#include "task/source.h"

// What the server knows about a table, view or query.
namespace inlet::sqlserver {

/// A row of sys.objects.
struct Object {
  /// As the server spells it.
  TableName name;
  int64_t id = 0;
  /// Differs from that of any object that had its name or its id before.
  std::string incarnation;
};

struct CatalogColumn {
  /// Its column_id, or for a query its place.
  int64_t id = 0;
  std::string name;
  ColumnType type;
  bool is_nullable = true;
  bool is_identity = false;
  bool has_default = false;
  /// Computed, or a period of a temporal table.
  bool is_computed = false;
  /// Its place in the primary key, from 1, or 0.
  int64_t key_place = 0;
  /// An index keeps the rows in its order.
  bool is_indexed = false;

  bool operator==(const CatalogColumn&) const = default;
};

/// A table or view that the user may see.
std::optional<Object> fetch_object(Connection& connection, const TableName& name, const CancelToken& cancel);
/// The same, but throws a source error, with a suggestion, if there is none.
Object require_object(Connection& connection, const TableName& name, const CancelToken& cancel);
std::vector<CatalogColumn> fetch_columns(Connection& connection, const Object& object,
                                         const CancelToken& cancel);
/// The query is not run.
std::vector<CatalogColumn> fetch_query_columns(Connection& connection, const std::string& query,
                                               const CancelToken& cancel);
/// Of every schema if it is empty.
std::vector<TableName> fetch_table_names(Connection& connection, const std::string& schema,
                                         const CancelToken& cancel);

/// Whether a snapshot transaction can read it.
bool takes_snapshots(Connection& connection, const Object& object, const CancelToken& cancel);

struct Partitions {
  uint64_t rows_estimate = 0;
  /// Conditions of which every row meets exactly one. None unless the table is partitioned.
  std::vector<std::string> conditions = {};
  /// The id of the column that divides them.
  int64_t column = 0;
};

Partitions fetch_partitions(Connection& connection, const Object& table, const CancelToken& cancel);

}  // namespace inlet::sqlserver
