#pragma once

#include <string>
#include <vector>

#include "base/sqlite.h"
#include "connectors/sql/pool.h"
#include "task/source.h"
#include "task/task.h"

namespace inlet::sqlite {

/// The path in an endpoint's location.
std::string path_of(const Endpoint& endpoint);

/// A user's database, open for reading. Opening one parses the definition of every table, so the handle is
/// pooled.
struct File {
  struct Handle;

  /// Throws if the endpoint has an unknown option, or its file does not exist.
  File(const Endpoint& endpoint, const CancelToken& cancel);

  std::vector<TableName> fetch_tables();

  /// Canonical.
  std::string path;
  sql::Lease<Handle> handle;
  Database& database;
};

struct DeclaredColumn {
  std::string name;
  /// Empty for an expression.
  std::string type;

  bool operator==(const DeclaredColumn&) const = default;
};

/// A table, view or query of a file, which outlives it.
class Relation {
 public:
  /// Throws a source error, with a suggestion, if there is no such table.
  Relation(File& file, const Endpoint& endpoint);

  const SourceIdentity& identity() const { return identity_; }
  Database& database() const { return database_; }

  /// As they are now. Names may repeat.
  std::vector<DeclaredColumn> fetch_columns() const;
  std::vector<std::string> fetch_key() const;

  /// A WITH clause that defines `inlet_rows`, with the columns c1 to c`count`.
  std::string with_rows(size_t count) const;

 private:
  Database& database_;
  /// Empty for a query.
  std::string table_;
  std::string select_;
  SourceIdentity identity_;
};

}  // namespace inlet::sqlite
