#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/postgres/session.h"
#include "connectors/postgres/types.h"
#include "task/column_choice.h"
#include "task/source.h"

// What the server knows about a table, view or query.
namespace inlet::postgres {

struct Relation {
  /// pg_class.relkind, or 'q' for a query.
  char kind = 'q';
  /// A table's qualified name, or a query in parentheses.
  std::string sql;
  /// The role has SELECT on all of it, and so may lock it and read it by pages.
  bool is_wholly_readable = false;
  /// For a table with no heirs, when it was looked up: its size, and its rows by the server's statistics.
  std::optional<uint64_t> bytes;
  uint64_t rows_estimate = 0;
  SourceIdentity identity;
  /// The columns to read, for a SELECT.
  std::string select_list = "*";
  /// See Endpoint.
  ColumnChoice needed = {};

  bool is_query() const { return kind == 'q'; }
  bool is_table() const { return kind == 'r' || kind == 'p'; }
  /// An expression for a table's or view's oid.
  std::string oid() const { return quote_literal(sql) + "::pg_catalog.regclass"; }
};

struct SourceColumn {
  /// Distinct ignoring case.
  std::string name;
  /// What Description::from calls it.
  std::string sql;
  Oid type_oid = 0;
  int32_t type_modifier = -1;
  /// The table and attribute that it comes straight from, or 0.
  Oid origin_table = 0;
  int origin_column = 0;
  ColumnType type;
};

struct Description {
  /// The relation, for a FROM clause.
  std::string from;
  std::vector<SourceColumn> columns;
  Schema schema;
  /// The primary key's columns.
  std::vector<size_t> key;
};

std::vector<TableName> fetch_table_names(Session& session);

/// Throws a source error, with a suggestion, if there is no such table.
Relation fetch_relation(Session& session, const Endpoint& endpoint);

Description fetch_description(Session& session, const Relation& relation);

/// Gives each column its ColumnType, and for a domain the type that it stands for.
void resolve_types(Connection& connection, std::vector<SourceColumn>& columns, const CancelToken& cancel);
Field field_of(const SourceColumn& column);

/// A statement that gives no rows, but the relation's columns, and locks all that it reads from.
std::string describe_statement(const Relation& relation);
/// Whether that statement's result has the columns described.
bool still_describes(const Description& description, const Relation& relation, const Result& result);

/// A WITH clause that defines tree(oid): a table and its partitions or heirs, at any depth.
std::string with_tree(std::string_view oid);

/// What the planner expects of a query.
struct Estimate {
  uint64_t rows = 0;
  bool scans_a_table = false;
};

/// From the result of EXPLAIN.
Estimate parse_estimate(const Result& plan);

}  // namespace inlet::postgres
