#include "engine/spread/helper.h"

#include "base/text.h"
#include "engine/run.h"
#include "engine/spread/lines.h"
#include "engine/spread/part.h"
#include "engine/spread/whole.h"

namespace inlet::spread {
namespace {

/// A lake needs no connection, so nothing else would tell of a machine that takes its own disk for it.
void require_same_lake(const Task& task, const Json& lakes, const Connections& connections) {
  if (lakes_of(task, connections) == lakes) return;
  throw Error(
      ErrorKind::config,
      fmt::format("{} would use another lake on this machine than on the driver", quote(label_of(task))),
      "give all of them the same INLET_LAKE and connections");
}

Answer run_tasks(const Json& work, const HelperSetting& setting) {
  Job job{work["job"].as_string(), {}};
  for (const Json& task : work["tasks"].items()) job.tasks.push_back(task_from_json(task));
  for (const Json& task : work["left_out"].items()) job.left_out.push_back(task_from_json(task));
  for (size_t i = 0; i < job.tasks.size(); ++i)
    require_same_lake(job.tasks[i], work["lakes"].items().at(i), setting.connections);
  const RunOptions options{.jobs = count_in(work["jobs"]),
                           .threads = setting.threads,
                           .run_id = work["run_id"].as_string(),
                           .takeover = work["adopt"].as_bool()              ? Takeover::adopt
                                       : work["allow_duplicates"].as_bool() ? Takeover::allow_duplicates
                                                                            : Takeover::refuse,
                           .commit_rows = count_in(work["commit_rows"])};
  Answer answer;
  Json reports = Json::array();
  for (const TaskReport& report :
       Run(job, options, setting.state, setting.connections).execute(setting.cancel, [](const TaskReport&) {
       })) {
    reports.push(pack(report));
    answer.is_busy |= report.status == TaskStatus::busy;
  }
  answer.line.set("reports", std::move(reports));
  return answer;
}

Json parse_work_line(std::string_view text) {
  Json line;
  try {
    line = Json::parse(text);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the message below is the more helpful
  }
  if (!line["round"].is_string() || !line["index"].is_number() || !line["work"].is_object()) {
    throw Error(ErrorKind::usage, "stdin does not hold one work line",
                "`inlet run --spread` prints them, for a launcher such as inlet-spark.py");
  }
  if (line["format"] != Json(work_format)) {
    throw Error(ErrorKind::config,
                fmt::format("the work line has format {}, and this inlet reads {}", line["format"].dump(),
                            work_format),
                "install the driver's version of inlet on every machine");
  }
  return line;
}

}  // namespace

Answer do_work(std::string_view text, const HelperSetting& setting) {
  const Json line = parse_work_line(text);
  const Json& work = line["work"];
  Answer answer = work["tasks"].is_null() ? Answer{load_part(work, setting)} : run_tasks(work, setting);
  setting.cancel.check();
  answer.line =
      Json::object({{"round", line["round"]}, {"index", line["index"]}, {"result", std::move(answer.line)}});
  return answer;
}

}  // namespace inlet::spread
