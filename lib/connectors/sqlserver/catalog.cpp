#include "connectors/sqlserver/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sql/naming.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

constexpr std::string_view assembly_type_id = "240";

/// `sizes` is where the row has max_length, precision, scale and collation_name.
ColumnType type_in(const TextRow& row, size_t sizes, std::string name, bool is_from_assembly) {
  if (is_from_assembly && name != "hierarchyid" && name != "geography" && name != "geometry") name = "clr";
  return ColumnType::from_catalog(std::move(name), integer_of(row[sizes]),
                                  static_cast<int>(integer_of(row[sizes + 1])),
                                  static_cast<int>(integer_of(row[sizes + 2])), row[sizes + 3]);
}

}  // namespace

std::optional<Object> fetch_object(Connection& connection, const TableName& name, const CancelToken& cancel) {
  const std::vector<TextRow> rows = connection.run(
      fmt::format("SELECT SCHEMA_NAME(schema_id), name, type, object_id, create_date FROM sys.objects"
                  " WHERE object_id = OBJECT_ID({}) AND type IN ('U', 'V')",
                  quote_text(quote_table(name))),
      cancel);
  if (rows.empty()) return std::nullopt;
  const TextRow& row = rows[0];
  return Object{TableName{row[0], row[1], row[2].starts_with('V')}, integer_of(row[3]),
                row[3] + ' ' + row[4]};
}

Object require_object(Connection& connection, const TableName& name, const CancelToken& cancel) {
  if (std::optional<Object> object = fetch_object(connection, name, cancel)) return std::move(*object);
  throw sql::missing_table(name, connection.server(cancel).database,
                           fetch_table_names(connection, "", cancel));
}

std::vector<CatalogColumn> fetch_columns(Connection& connection, const Object& object,
                                         const CancelToken& cancel) {
  constexpr std::string_view indexes =
      "FROM sys.indexes AS i JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = "
      "i.index_id"
      " WHERE i.object_id = c.object_id AND k.column_id = c.column_id";
  // The server's own types have ids below 256. One of them, vector, passes for a varbinary but is sent as
  // text. Of the hidden columns, a period's can be selected, and a graph's cannot.
  const std::string query = fmt::format(
      "SELECT c.column_id, c.name, c.system_type_id,"
      " TYPE_NAME(CASE WHEN c.system_type_id = {1} OR c.user_type_id < 256 THEN c.user_type_id"
      " ELSE c.system_type_id END),"
      " c.max_length, c.precision, c.scale, c.collation_name, c.is_nullable, c.is_identity, "
      "c.default_object_id,"
      " c.is_computed, c.generated_always_type, (SELECT MAX(k.key_ordinal) {2} AND i.is_primary_key = 1),"
      " (SELECT COUNT(*) {2} AND k.key_ordinal = 1 AND i.has_filter = 0)"
      " FROM sys.columns AS c WHERE c.object_id = {0} AND (c.is_hidden = 0 OR c.generated_always_type <> 0)"
      " ORDER BY c.column_id",
      object.id, assembly_type_id, indexes);
  std::vector<CatalogColumn> columns;
  for (const TextRow& row : connection.run(query, cancel)) {
    const auto is_set = [&](size_t place) { return integer_of(row[place]) != 0; };
    columns.push_back({.id = integer_of(row[0]),
                       .name = row[1],
                       .type = type_in(row, 4, row[3], row[2] == assembly_type_id),
                       .is_nullable = is_set(8),
                       .is_identity = is_set(9),
                       .has_default = is_set(10),
                       .is_computed = is_set(11) || is_set(12),
                       .key_place = integer_of(row[13]),
                       .is_indexed = is_set(14)});
  }
  return columns;
}

std::vector<CatalogColumn> fetch_query_columns(Connection& connection, const std::string& query,
                                               const CancelToken& cancel) {
  // Among the procedure's columns.
  enum : size_t {
    is_hidden = 0,
    name = 2,
    system_type_id = 4,
    system_type_name = 5,
    max_length = 6,
    user_type_name = 13
  };
  // A procedure takes no expression, which quote_text may give.
  const std::string batch = fmt::format(
      "DECLARE @query nvarchar(max) = {}; EXEC sp_describe_first_result_set @query", quote_text(query));
  std::vector<CatalogColumn> columns;
  for (const TextRow& row : connection.run(batch, cancel)) {
    if (row.at(is_hidden) == "1") continue;
    const bool is_from_assembly = row.at(system_type_id) == assembly_type_id;
    const std::string& type = row.at(is_from_assembly ? user_type_name : system_type_name);
    columns.push_back({std::ssize(columns) + 1, row[name],
                       type_in(row, max_length, type.substr(0, type.find('(')), is_from_assembly)});
  }
  if (columns.empty()) throw Error(ErrorKind::config, "the query gives no rows", "give one SELECT");
  return columns;
}

std::vector<TableName> fetch_table_names(Connection& connection, const std::string& schema,
                                         const CancelToken& cancel) {
  const std::string query = fmt::format(
      "SELECT SCHEMA_NAME(schema_id), name, type FROM sys.objects WHERE type IN ('U', 'V') AND is_ms_shipped "
      "= 0{} ORDER BY 1, 2",
      schema.empty() ? "" : fmt::format(" AND schema_id = SCHEMA_ID({})", quote_text(schema)));
  std::vector<TableName> names;
  for (const TextRow& row : connection.run(query, cancel))
    names.push_back({row[0], row[1], row[2].starts_with('V')});
  return names;
}

bool takes_snapshots(Connection& connection, const Object& object, const CancelToken& cancel) {
  // A view may reach into a database that allows none.
  if (!connection.server(cancel).allows_snapshots || object.name.is_view) return false;
  const std::string query =
      fmt::format("SELECT 1 FROM sys.tables WHERE object_id = {} AND is_memory_optimized = 1", object.id);
  return connection.run(query, cancel).empty();
}

Partitions fetch_partitions(Connection& connection, const Object& table, const CancelToken& cancel) {
  const TextRow totals = connection
                             .run(fmt::format("SELECT SUM(rows), COUNT(*) FROM sys.partitions WHERE "
                                              "object_id = {} AND index_id IN (0, 1)",
                                              table.id),
                                  cancel)
                             .at(0);
  // Babelfish has -1 for a table that it has not yet counted.
  Partitions partitions{static_cast<uint64_t>(std::max<int64_t>(integer_of(totals[0]), 0))};
  const int64_t count = integer_of(totals[1]);
  if (count < 2) return partitions;
  const std::string query = fmt::format(
      "SELECT f.name, c.name, c.column_id FROM sys.indexes AS i"
      " JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id"
      " JOIN sys.partition_functions AS f ON f.function_id = s.function_id"
      " JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id AND "
      "k.partition_ordinal = 1"
      " JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id"
      " WHERE i.object_id = {} AND i.index_id IN (0, 1)",
      table.id);
  for (const TextRow& row : connection.run(query, cancel)) {
    partitions.column = integer_of(row[2]);
    for (int64_t number = 1; number <= count; ++number) {
      partitions.conditions.push_back(fmt::format("$PARTITION.{}({}) {} {}", quote_name(row[0]),
                                                  quote_name(row[1]), number < count ? "=" : ">=", number));
    }
  }
  return partitions;
}

}  // namespace inlet::sqlserver
