#include "reports.h"

#include <map>
#include "base/text.h"
#include "base/time.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

void print_planned(const TaskReport& report) {
  const std::string after = report.position ? fmt::format(" with the rows after {}", *report.position) : "";
  std::string text = printable(fmt::format("{}: would {} {}{}", report.task,
                                           report.action == "append"  ? "append to"
                                           : report.action == "merge" ? "merge into"
                                                                      : report.action,
                                           report.destination, after)) +
                     '\n';
  for (const Field& field : report.columns)
    text += printable(fmt::format("  {} {}", field.name, to_string(field.type))) + '\n';
  print(text);
}

}  // namespace

void announce(const TaskReport& report, const Context& context) {
  for (const std::string& warning : report.warnings) print_warning(warning, report.task);
  if (report.error) print_error(*report.error, report.task);
  if (context.json) print(to_json(report).dump() + '\n');
  if (!context.json && report.status == TaskStatus::planned) print_planned(report);
}

void announce_batch(const TaskReport& report, const Context& context) {
  announce(report, context);
  if (context.json || report.status != TaskStatus::loaded) return;
  std::string time;
  append_timestamp(time, now_micros() / micros_per_second * micros_per_second, 'T');
  print(printable(fmt::format("{}Z {}: {} in {:.2f} s, now at {}", time, report.task,
                              count_of(report.rows_written, "row"), report.seconds,
                              report.position.value_or("-"))) +
        '\n');
}

void print_reports(const std::vector<Json>& reports, const Context& context) {
  std::vector<std::string> members = {"task", "status", "rows_written"};
  const auto any = [&](auto has) { return std::any_of(reports.begin(), reports.end(), has); };
  if (any([](const Json& report) { return !report["id"].is_null(); })) members.insert(members.begin(), "id");
  if (any([](const Json& report) { return report["rows_rejected"].as_int() > 0; }))
    members.emplace_back("rows_rejected");
  members.emplace_back("seconds");
  if (any([](const Json& report) { return !report["position"].is_null(); })) members.emplace_back("position");
  members.emplace_back("destination");
  context.print_list(reports, members, {"seconds", "position"});
}

void print_summary(const std::vector<TaskReport>& reports, double seconds, const Context& context) {
  // With many tasks, only those that need a look are listed.
  constexpr size_t listed_max = 40;
  std::vector<Json> listed;
  std::map<TaskStatus, size_t> tasks;
  uint64_t rows = 0;
  for (const TaskReport& report : reports) {
    const bool needs_look =
        report.status == TaskStatus::failed || report.status == TaskStatus::busy || report.rows_rejected > 0;
    if (reports.size() <= listed_max || needs_look) listed.push_back(to_json(report));
    ++tasks[report.status];
    rows += report.rows_written;
  }
  print_reports(listed, context);
  if (reports.size() < 2) return;
  std::vector<std::string> counts;
  counts.reserve(tasks.size());
  for (const auto& [status, count] : tasks) counts.push_back(fmt::format("{} {}", count, name_of(status)));
  print(fmt::format("{}; {} row{} in {:.2f} s\n", join(counts, ", "), with_separators(rows),
                    rows == 1 ? "" : "s", seconds));
}

}  // namespace inlet::cmd
