#pragma once

#include <string>
#include <vector>

#include "base/cancel.h"
#include "connections/connections.h"
#include "task/source.h"
#include "task/task.h"

namespace inlet {

/// What `inlet copy` was asked for.
struct CopyRequest {
  /// The settings of every task. Its destination may hold `{schema}` and `{table}`.
  Task model;
  /// Names or globs; none means every table of a database.
  std::vector<std::string> tables;
  /// Stands for `{table}`.
  std::string to_table;
};

/// A task for each table that the request names. Asks the source only if it has to.
std::vector<Task> compile_copy(const CopyRequest& request, const Connections& connections,
                               const CancelToken& cancel);

/// Makes a task whose source has reader options take the types that those may lead to.
void follow_reader_options(Task& task, bool to_database);

/// What `--to-table` makes of a source's name. `pattern` is "[SCHEMA.]NAME", and may hold {schema} and
/// {table}.
TableName fill_table_name(std::string_view pattern, const TableName& source);

/// Each table that a name or a glob means, once. With none, all but the views. Throws if one means no table.
std::vector<TableName> choose_tables(const std::vector<std::string>& patterns,
                                     std::vector<TableName> offered);

/// The tables or the query that a user names in a source: the source itself if it holds no tables.
std::vector<Endpoint> find_sources(const Endpoint& source, const std::vector<std::string>& tables,
                                   const Connections& connections, const CancelToken& cancel);

}  // namespace inlet
