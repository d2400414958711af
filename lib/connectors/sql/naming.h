#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "columns/findings.h"
#include "task/source.h"

// What identities and messages call the things in a database.
namespace inlet::sql {

/// The identity of a table, or with `query` of the query named `name.table`. The server is left empty.
SourceIdentity identity_of(std::string_view scheme, std::string_view database, const TableName& name,
                           const std::string& query);

std::vector<std::string> names_at(const Schema& schema, const std::vector<size_t>& columns);

/// For a source that names neither a table nor a query.
Error unnamed_table(std::string_view product);
/// Suggests the nearest of `tables`.
Error missing_table(const TableName& wanted, std::string_view database, const std::vector<TableName>& tables);

/// For a destination that is a view, or anything else that no transaction covers.
Error not_a_table(const TableName& name);

/// For a source whose columns differ each time that it looks.
Error changing_columns(const SourceIdentity& source);

/// A row as text, in which nothing is lost.
struct RowText {
  std::vector<std::string> names;
  std::vector<std::optional<std::string>> values;

  /// For a row whose value in `column` is at fault. `fault` completes "'value' ...".
  BadRow bad_row(const std::vector<size_t>& key, size_t column, std::string_view fault,
                 std::string hint) const;
  /// For BadRow::where: "row with id=7". With no key, the first few columns stand in.
  std::string label(const std::vector<size_t>& key) const;
  /// For BadRow::raw.
  std::string json() const;
};

}  // namespace inlet::sql
