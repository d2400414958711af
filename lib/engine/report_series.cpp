#include "engine/report_series.h"

#include <algorithm>
#include <utility>

namespace inlet {

void ReportSeries::add(TaskReport report) {
  if (run_ == nullptr) return add_to_total(report);
  const bool tells = is_news(report);
  last_ = report;
  if (!tells) {
    for (const auto& [kind, count] : report.requests) total_->requests[kind] += count;
    return;
  }
  add_to_total(report);
  try {
    entry_ = run_->put_report(entry_, to_json(*total_));
  } catch (const Error& error) {
    report.warnings.push_back("this report is missing from the history: " + error.message());
  }
  on_report_(report);
}

bool ReportSeries::is_news(const TaskReport& report) const {
  if (report.status != TaskStatus::unchanged || !last_ || last_->status == TaskStatus::failed) return true;
  return std::ranges::any_of(report.warnings, [&](const std::string& warning) {
    return std::ranges::count(last_->warnings, warning) == 0;
  });
}

void ReportSeries::add_to_total(const TaskReport& report) {
  TaskReport before = std::exchange(total_, report).value_or(TaskReport());
  total_->rows_written += before.rows_written;
  total_->rows_rejected += before.rows_rejected;
  total_->rows_filtered += before.rows_filtered;
  for (const auto& [kind, count] : before.requests) total_->requests[kind] += count;
  if (total_->refresh == RefreshStatus::none) total_->refresh = before.refresh;
  total_->seconds += before.seconds;
  has_loaded_ |= report.status == TaskStatus::loaded;
  if (has_loaded_ && report.status == TaskStatus::unchanged) total_->status = TaskStatus::loaded;
  if (run_ != nullptr) return;
  for (const std::string& warning : report.warnings) {
    if (std::ranges::count(before.warnings, warning) == 0) before.warnings.push_back(warning);
  }
  total_->warnings = std::move(before.warnings);
}

}  // namespace inlet
