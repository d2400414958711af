#pragma once

#include <deque>

#include "definitions/job.h"
#include "engine/load.h"
#include "engine/verify/comparison.h"

namespace inlet::verify {

struct Settings {
  /// Tasks at once, and threads for all of them. 0 suits the machine.
  size_t jobs = 0;
  size_t threads = 0;
  /// Of each kind of fault.
  size_t examples_max = 10;
  bool repairs = false;
  bool discards_history = false;
};

enum class Verdict { equal, different, repaired, failed, busy };

struct Report {
  std::string task;
  std::string destination;
  /// As Task::row.
  std::optional<int64_t> row = {};
  Verdict verdict = Verdict::failed;
  /// As it was before any repair. None if the comparison did not end.
  std::optional<Comparison::Result> found = {};
  /// Whether a repair was committed, and the faults that a second comparison has found.
  bool has_committed = false;
  std::optional<uint64_t> faults_left = {};
  std::optional<std::string> position = {};
  double seconds = 0;
  std::vector<std::string> warnings = {};
  std::optional<Error> error = {};
};

/// The line that inlet-verify(1) describes.
Json to_json(const Report& report);

/// Compares the ends of each of the job's tasks, and calls `on_report`, one call at a time, as each ends. One
/// that fails does not stop the others. `progress` has an entry for each task.
void verify_job(const Job& job, const Settings& settings, StateFile& state, const Connections& connections,
                const CancelToken& cancel, std::deque<TaskProgress>& progress,
                const std::function<void(const Report&)>& on_report);

}  // namespace inlet::verify
