#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "connectors/sql/key_ranges.h"
#include "connectors/sql/source_session.h"
#include "connectors/sqlserver/catalog.h"

// What a source reads.
namespace inlet::sqlserver {

class Session : public sql::SourceSession<Connection> {
 public:
  /// Connects later. Throws a config error for an option that it does not know.
  Session(const Endpoint& endpoint, const CancelToken& cancel);

  const sql::Partitioning& partitioning() const { return partitioning_; }

 private:
  sql::Partitioning partitioning_;
};

struct Relation {
  /// None for a query.
  std::optional<Object> object;
  /// Without a final semicolon.
  std::string query;
  SourceIdentity identity;
};

struct Description {
  Description() = default;
  /// Of these columns of a table or view.
  Description(const Object& object, std::vector<CatalogColumn> listed);
  Description(std::string from_clause, std::vector<CatalogColumn> listed);

  /// The column must be in the schema.
  const CatalogColumn& column_named(const std::string& name) const;
  /// Every column as it is to be sent. `value_of` gives its expression.
  std::string list(const std::function<std::string(const CatalogColumn&)>& value_of) const;
  std::vector<std::string> key_names() const;

  /// Empty for a query that cannot stand inside another, such as one with WITH or ORDER BY.
  std::string from;

  std::vector<CatalogColumn> columns;
  Schema schema;
  /// The primary key's columns.
  std::vector<size_t> key;
};

/// Throws a source error, with a suggestion, if there is no such table.
Relation fetch_relation(Session& session, const Endpoint& endpoint);
Description fetch_description(Session& session, const Relation& relation);

}  // namespace inlet::sqlserver
