#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/sql/ledger.h"

namespace inlet::sql {

struct SinkOptions {
  bool creates_table = true;
  std::string staging_schema;
  /// See Script.
  std::string script = {};
};

/// The columns that a load fills, and what must happen to the table first.
struct Layout {
  enum class Change { none, create, add_columns, reshape };

  Change change = Change::none;
  /// All the table's columns after the load.
  NewTable table;
  /// Those of them that are new, for add_columns.
  std::vector<TableColumn> added;
  /// Those that get the source's values.
  std::vector<TableColumn> loaded;
  /// A merge's start, end and any current column.
  std::vector<TableColumn> history;
  std::vector<std::string> warnings;
};

/// Throws if the table cannot take such a load.
Layout plan_layout(const SinkDialect& dialect, const TableName& name, const Standing& standing,
                   const LoadRequest& request, const SinkOptions& options);

/// Throws if making the table again with these columns would lose what the server fills in.
void require_replaceable(const TableName& name, const std::vector<TableColumn>& columns);

/// Gives the layout's table the primary key of the one that it replaces, and a warning for each lost index.
/// Throws if a rule would be lost.
void inherit(Layout& layout, const Belongings& old, bool keeps_history);

/// The refusal to make a table again.
Error would_lose(const TableName& name, std::string_view what);

/// As find_field. Null if there is none.
const TableColumn* find_column(const std::vector<TableColumn>& columns, std::string_view name);
Schema fields_of(const std::vector<TableColumn>& columns);

/// A name for a table or an index of the sink's own, which nothing else has.
std::string unique_name();

}  // namespace inlet::sql
