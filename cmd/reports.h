#pragma once

#include "context.h"
#include "engine/report.h"

// How the reports of tasks are printed.
namespace inlet::cmd {

/// As a task ends: its warnings and its error, and its line if stdout gets JSON.
void announce(const TaskReport& report, const Context& context);
/// The same for a run that repeats, which has no end at which to print a table.
void announce_batch(const TaskReport& report, const Context& context);

/// Prints reports as a table.
void print_reports(const std::vector<Json>& reports, const Context& context);
/// That table and the sums, at the end of a run.
void print_summary(const std::vector<TaskReport>& reports, double seconds, const Context& context);

}  // namespace inlet::cmd
