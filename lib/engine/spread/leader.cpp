#include "engine/spread/leader.h"

#include <set>

#include "base/text.h"
#include "definitions/job.h"
#include "engine/spread/cluster.h"
#include "engine/spread/lines.h"

namespace inlet::spread {
namespace {

/// Each part may say the same of its own files.
constexpr size_t part_warnings_max = 20;

/// What one helper did.
struct PartResult {
  std::vector<BadRow> bad_rows;
  std::optional<Error> error;
  uint64_t rows = 0;
  uint64_t rows_left_out = 0;
  std::vector<std::string> warnings;
};

PartResult read_result(const Json& result, const PassPlan& plan, TaskReport& report) {
  PartResult part;
  try {
    for (const Json& row : result["bad_rows"].items()) part.bad_rows.push_back(bad_row_of(row));
    if (!result["error"].is_null()) {
      part.error = error_of(result["error"]);
      return part;
    }
    part.rows = count_in(result["rows"]);
    part.rows_left_out = count_in(result["rows_left_out"]);
    if (result["receipts"].items().empty() && part.rows > 0)
      throw Error(ErrorKind::data, "it has rows and no receipt");
    part.warnings = add_counts(result["findings"], plan.input.context.findings);
    plan.pass.learn(result["lesson"]);
    for (const auto& [kind, count] : result["requests"].members()) report.requests[kind] += count_in(count);
  } catch (const Error& error) {
    throw malformed_result(error);
  }
  return part;
}

void add_warnings(const std::set<std::string>& warnings, Findings& findings) {
  size_t shown = 0;
  for (const std::string& warning : warnings) {
    if (shown++ < part_warnings_max) findings.warn(warning);
  }
  if (shown > part_warnings_max)
    findings.warn(fmt::format("the executors gave {}", count_of(shown - part_warnings_max, "more warning")));
}

}  // namespace

Leader::Leader(const Task& task, OpenTask& open, const LoadEnvironment& environment, TaskReport& report)
    : task_(task), environment_(environment), report_(report), scan_(open.source->shared_scan()) {
  if (!open.sink->can_share()) throw Indivisible{"its destination is no Delta table"};
  if (scan_ == nullptr) {
    throw Indivisible{open.reads_files ? "it reads files by a watermark"
                                       : "its source is neither files nor PostgreSQL"};
  }
  scan_->lead();
}

size_t Leader::width() const { return environment_.cluster->settings().width; }

Json Leader::work_of(const PassPlan& plan, const Division& division) const {
  const Provenance& provenance = plan.provenance;
  return Json::object({{"task", task_line(task_, environment_.connections)},
                       {"task_key", plan.input.open.key},
                       {"columns", pack(plan.input.schema)},
                       {"final", division.has_final_columns},
                       {"known", division.has_final_columns ? Json() : pack(plan.known)},
                       {"key", plan.input.source_key},
                       {"join_seconds", division.join_seconds_max},
                       {"provenance", Json::object({{"time", provenance.time_micros},
                                                    {"run_id", provenance.run_id},
                                                    {"window_start", provenance.window_start},
                                                    {"window_end", provenance.window_end}})},
                       {"ticket", plan.transaction.share()}});
}

void Leader::transfer(const PassPlan& plan, TaskProgress& progress, Transferred& moved) {
  if (!plan.load.replaced_files.empty()) throw Indivisible{"it replaces the rows of changed files"};
  Findings& findings = plan.input.context.findings;
  Json pass = plan.pass.share();
  const Division division = scan_->divide(plan.scan, findings);
  if (division.parts.empty()) return;
  progress.rows_estimate = division.rows_estimate == 0 ? 0 : progress.rows + division.rows_estimate;
  const Json common = work_of(plan, division).set("pass", std::move(pass));

  std::vector<Json> seams(division.parts.size());
  std::set<std::string> warnings;
  const auto take = [&](size_t index, const Json& line) {
    if (!line["error"].is_null()) throw error_of(line["error"]);
    const Json& result = line["result"];
    if (!result["indivisible"].is_null()) throw Indivisible{result["indivisible"].text()};
    if (!result["misfit"].is_null()) {
      if (division.has_final_columns)
        throw Indivisible{"a part of its source does not fit the columns of all"};
      scan_->look_closer();
      throw Replan();
    }
    const PartResult part = read_result(result, plan, report_);
    // Here they meet the task's policy, and the pass's memory of them.
    for (const BadRow& row : part.bad_rows) findings.reject(row);
    if (part.error) throw Error(*part.error);
    const std::vector<Json>& receipts = result["receipts"].items();
    moved.receipts.insert(moved.receipts.end(), receipts.begin(), receipts.end());
    moved.rows += part.rows;
    moved.rows_left_out += part.rows_left_out;
    progress.rows += part.rows + part.rows_left_out;
    warnings.insert(part.warnings.begin(), part.warnings.end());
    seams[index] = result["seam"];
  };
  environment_.cluster->run_round(
      division.parts.size(), [&](size_t index) { return Json(common).set("part", division.parts[index]); },
      take, plan.input.context.cancel);
  scan_->check_seams(seams);
  add_warnings(warnings, findings);
}

}  // namespace inlet::spread
