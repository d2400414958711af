#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "columns/type.h"

namespace inlet {

enum class TaskStatus {
  loaded,
  unchanged,
  failed,
  busy,
  /// Only in a dry run.
  planned,
};

enum class RefreshStatus { none, pending, done, cancelled };

/// What became of one task. The counts are of committed rows, also when a later commit failed.
struct TaskReport {
  std::string task;
  std::string destination;
  TaskStatus status = TaskStatus::unchanged;
  uint64_t rows_written = 0;
  uint64_t rows_rejected = 0;
  std::optional<std::string> position = {};
  double seconds = 0;
  std::vector<std::string> warnings = {};
  std::optional<Error> error = {};
  /// In a dry run: what the load would do, and the destination's columns after it.
  std::string action = {};
  Schema columns = {};
  /// As Task::row.
  std::optional<int64_t> row = {};
  /// The number of the commit that `position` is from, if the task's WatermarkCopy should now say both.
  std::optional<int64_t> commit = {};
  /// Rows that were read, and left out by the task's conditions.
  uint64_t rows_filtered = 0;
  RefreshStatus refresh = RefreshStatus::none;
  /// How many requests of each kind went to object stores and queues.
  std::map<std::string, uint64_t> requests = {};
};

std::string_view name_of(TaskStatus status);
/// `failed` if any task did, else `busy` if any is, else `loaded`.
TaskStatus worst_status(const std::vector<TaskReport>& reports);

Json to_json(const TaskReport& report);
Json to_json(const Error& error);
/// A list of objects with `name`, `type` and `nullable`.
Json to_json(const Schema& schema);

}  // namespace inlet
