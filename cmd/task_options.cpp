#include "task_options.h"

#include <algorithm>
#include "base/text.h"

namespace inlet::cmd {

void require_incremental(const Job& job, const Arguments& arguments, const std::string& option) {
  const auto is_full = [](const Task& task) { return task.read.method == ReadMethod::full; };
  if (!arguments.has(option) || job.tasks.empty() ||
      !std::all_of(job.tasks.begin(), job.tasks.end(), is_full))
    return;
  throw Error(ErrorKind::usage, fmt::format("{} is for incremental loads, and this is a full one", option),
              "leave it out, or load by a watermark");
}

Parameters task_parameters() {
  return {
      {"--lookback", "SPAN", "read again this far below the watermark, to catch late rows"},
      {"--compression",
       "CODEC",
       "how to compress Parquet (default: snappy)",
       {"snappy", "zstd", "gzip", "none"}},
      {"--on-bad-row", "ACTION", "fail the task (default), or set the row aside", {"fail", "quarantine"}},
      {"--strict", "", "fail on a value that Delta cannot hold exactly"},
      {"--detach-after", "SPAN", "how long a source keeps changes for a table that is behind (default: 3d)"}};
}

void apply_task_options(const Arguments& arguments, Job& job) {
  require_incremental(job, arguments, "--lookback");
  require_incremental(job, arguments, "--detach-after");
  for (Task& task : job.tasks) {
    if (arguments.has("--detach-after") && task.read.method == ReadMethod::changes)
      task.read.capture.detach_after_seconds = *arguments.seconds("--detach-after");
    if (arguments.has("--lookback") && task.read.method == ReadMethod::watermark)
      task.read.lookback = arguments.text("--lookback");
    if (arguments.has("--compression"))
      task.destination.options["compression"] = arguments.text("--compression");
    if (arguments.has("--on-bad-row"))
      task.policy.quarantine = arguments.text("--on-bad-row") == "quarantine";
    if (arguments.has("--strict")) task.policy.strict = true;
  }
}

Parameters refresh_parameters(bool is_optional) {
  const Parameters flag = {{"--refresh", "", "load everything again, and replace the rows in one commit"}};
  return (is_optional ? flag : Parameters()) +
         Parameters{{"--discard-history", "", "let a refresh lose earlier versions, or cleaned files' rows"}};
}

void apply_refresh_options(const Arguments& arguments, Job& job) {
  const bool discards = arguments.has("--discard-history");
  if (arguments.takes("--refresh") && !arguments.has("--refresh")) {
    if (discards) throw Error(ErrorKind::usage, "--discard-history goes with --refresh");
    return;
  }
  for (const char* option : {"--adopt", "--allow-duplicates"}) {
    if (!arguments.has(option)) continue;
    throw Error(ErrorKind::usage, fmt::format("{} keeps the rows that a refresh replaces", option),
                "leave it out");
  }
  for (Task& task : job.tasks) {
    task.refresh.is_requested = true;
    task.refresh.discards_history |= discards;
  }
}

}  // namespace inlet::cmd
