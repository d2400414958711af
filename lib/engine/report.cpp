#include "engine/report.h"

namespace inlet {

std::string_view name_of(TaskStatus status) {
  constexpr std::string_view names[] = {"loaded", "unchanged", "failed", "busy", "planned"};
  return names[static_cast<size_t>(status)];
}

TaskStatus worst_status(const std::vector<TaskReport>& reports) {
  TaskStatus worst = TaskStatus::loaded;
  for (const TaskReport& report : reports) {
    if (report.status == TaskStatus::failed) return report.status;
    if (report.status == TaskStatus::busy) worst = report.status;
  }
  return worst;
}

Json to_json(const TaskReport& report) {
  Json json = Json::object({{"task", report.task},
                            {"status", name_of(report.status)},
                            {"rows_read", report.rows_written + report.rows_rejected + report.rows_filtered},
                            {"rows_written", report.rows_written},
                            {"rows_rejected", report.rows_rejected},
                            {"destination", report.destination},
                            {"position", report.position},
                            {"seconds", Json::number(fmt::format("{:.3f}", report.seconds))},
                            {"warnings", report.warnings}});
  if (report.rows_filtered > 0) json.set("rows_filtered", report.rows_filtered);
  constexpr std::string_view refresh_names[] = {"", "pending", "done", "cancelled"};
  if (report.refresh != RefreshStatus::none)
    json.set("refresh", refresh_names[static_cast<size_t>(report.refresh)]);
  Json requests;
  for (const auto& [kind, count] : report.requests) requests.set(kind, count);
  if (!requests.is_null()) json.set("requests", std::move(requests));
  if (report.row) json.set("id", *report.row);
  if (report.error) json.set("error", to_json(*report.error));
  if (report.status == TaskStatus::planned)
    json.set("action", report.action).set("columns", to_json(report.columns));
  return json;
}

Json to_json(const Error& error) {
  Json json =
      Json::object({{"kind", name_of(error.kind())}, {"message", error.message()}, {"hint", error.hint()}});
  if (!error.code().empty()) json.set("code", error.code());
  if (error.retryable()) json.set("retryable", true);
  return json;
}

Json to_json(const Schema& schema) {
  Json columns = Json::array();
  for (const Field& field : schema) {
    columns.push(
        Json::object({{"name", field.name}, {"type", to_string(field.type)}, {"nullable", field.nullable}}));
  }
  return columns;
}

}  // namespace inlet
