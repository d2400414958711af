#pragma once

#include <optional>
#include <string>
#include <vector>

#include "columns/cast.h"
#include "columns/findings.h"
#include "engine/pass.h"
#include "task/sink.h"
#include "task/task.h"

namespace inlet {

/// The columns that a task offers its destination.
struct MappedSchema {
  Schema fields;
  /// For each field, the column that fills it, counting the source's and then the audit columns.
  std::vector<size_t> origins;
  std::vector<AuditColumn> audit = {};
  CastRules rules = {};
};

/// Refuses by name what the task asks for and the sink cannot do.
void check_abilities(const Task& task, const Sink& sink);

/// Whether a changed file's rows replace its old ones, for which each row has the origin columns.
bool replaces_files(const Task& task);
/// A file's name as those hold it, since it need not be UTF-8.
std::string storable_name(std::string name);
/// Adds the origin columns to the audit columns of a task that replaces files' rows.
void add_origin_columns(Task& task, const std::string& task_key);
/// As LoadRequest has them.
std::vector<std::string> replaced_files(const OpenTask& open, const Pass& pass);

/// Of one that is no copy of a column.
Type type_of(const AuditColumn& column);

MappedSchema map_schema(const Task& task, const Schema& source);

/// The types that a source which has to guess should take, by source name: those that the task maps its
/// columns to, else those that the destination already has.
Schema known_types(const Task& task, const Schema& destination);

/// Warns of each column and field that a load has added or widened.
void report_evolution(const Task& task, const DestinationState& before, const Schema& after,
                      Findings& findings);

/// Whether the columns have the same names and types.
bool are_alike(const Schema& a, const Schema& b);

}  // namespace inlet
