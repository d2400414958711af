#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "task/task.h"

namespace inlet {

class Connections;
namespace copyjob {
struct DefinitionFile;
}

struct Job {
  /// For the history.
  std::string name;
  std::vector<Task> tasks;
  std::vector<std::string> warnings = {};
  /// Tasks at once, unless the user says. 0 suits the machine.
  size_t jobs = 0;
  /// Set if the job keeps its tasks' WatermarkCopy; it updates one. False if the user has edited that
  /// meanwhile. Not thread-safe.
  std::function<bool(const Task&, const std::optional<std::string>& value, int64_t commit)> write_back = {};
  /// If set, it must be called for each task before a run that is not dry.
  std::function<void(const Task&)> prepare = {};
  /// Tasks that select_tables has taken out. Their streams keep their changes, and a refresh their rows.
  std::vector<Task> left_out = {};
};

/// A Copy job's content or REST envelope, or task lines. Throws one error that lists every fault.
Job parse_job(const copyjob::DefinitionFile& file, const std::string& name);
/// Whether the text begins with a task.
bool is_task_line(std::string_view text);

/// Moves the other tasks to Job::left_out.
void keep_tasks(Job& job, const std::function<bool(const Task&)>& is_kept);

/// Whether one of the patterns names the task's source or destination table.
bool names_task(const std::vector<std::string>& patterns, const Task& task);
/// Keeps those tasks. Each pattern must name some.
void select_tables(Job& job, const std::vector<std::string>& patterns);

/// Whether a user's name or glob, with or without the schema, means this table. Case is ignored.
bool names_table(std::string_view pattern, std::string_view schema, std::string_view table);

/// The source and destination of every task that is not refused.
std::vector<Endpoint> endpoints_of(const Job& job);

/// Equal for tasks that write one table or file, or files of unknown names in one folder.
std::string destination_of(const Task& task, const Connections& connections);

/// What to call a task before its source has been opened.
std::string label_of(const Task& task);

/// The task as a line for parse_job. Throws if it holds a literal password.
Json task_line(const Task& task, const Connections& connections);

}  // namespace inlet
