#pragma once

#include "connectors/mysql/changes/layout.h"
#include "connectors/mysql/changes/statement.h"
#include "task/column_choice.h"

namespace inlet::mysql::binlog {

/// What a logged statement did to one table's rows.
enum class Effect {
  none,
  truncated,
  /// It wrote to another database, from where a trigger or a view could reach the table.
  unknown,
};

/// Also makes the layout follow the statement. Throws a gap error if rows, in their `needed` columns, may
/// have changed in a way that the log does not show.
Effect apply_statement(const Statement& statement, Layout& layout, const ColumnChoice& needed = {});

}  // namespace inlet::mysql::binlog
