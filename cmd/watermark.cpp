#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "engine/capture/admin.h"
#include "engine/capture/capture.h"
#include "engine/watermark_commands.h"
#include "jobs.h"
#include "state/positions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

const std::vector<std::string> shown_members = {"task", "column", "position", "destination"};

Job read_watermark_tasks(const Arguments& arguments, Context& context) {
  const auto is_incremental = [](const Task& task) { return task.read.method != ReadMethod::full; };
  return read_some_tasks(arguments, context, is_incremental, "such incremental task");
}

int edit_positions(const Job& job, Context& context, const std::function<Json(WatermarkEditor&)>& action) {
  std::vector<Json> lines;
  const int code = for_each_task(job, context, [&](const Task& task) {
    WatermarkEditor editor(task, context.state, context.connections, context.cancel);
    lines.push_back(action(editor));
    if (task.row) lines.back().set("id", *task.row);
    if (const std::optional<int64_t> commit = editor.commit_for_copy()) {
      const std::string warning = write_back(job, task, lines.back()["position"].optional_string(), *commit);
      if (!warning.empty()) print_warning(warning, label_of(task));
    }
    if (const Json* gap = lines.back().find("gap"))
      print_warning("there is a gap: " + gap->text(), label_of(task));
  });
  std::vector<std::string> members = shown_members;
  for (const char* member : {"lag_seconds", "lag_bytes", "retained_bytes"}) {
    if (std::ranges::any_of(lines, [&](const Json& line) { return !line[member].is_null(); }))
      members.insert(members.end() - 1, member);
  }
  context.print_list(lines, members);
  return code;
}

int show(const Arguments& arguments, Context& context) {
  if (arguments.has("JOB") || has_control_options(arguments)) {
    return edit_positions(read_watermark_tasks(arguments, context), context,
                          [](WatermarkEditor& editor) { return editor.show(); });
  }
  if (arguments.has("--table"))
    throw Error(ErrorKind::usage, "--table chooses among the tasks of a JOB", "name the job too");
  context.print_list(fetch_noted_positions(context.state), shown_members);
  return exit_done;
}

int set(const Arguments& given, Context& context) {
  // With a control table, the one word is the value.
  const Arguments arguments = names_control_table(given) && !given.has("VALUE")
                                  ? given.with("VALUE", given.all("JOB")).with("JOB", {})
                                  : given;
  if (!arguments.has("VALUE")) {
    throw Error(ErrorKind::usage, "VALUE is required",
                "write `inlet watermark set JOB VALUE`, or `inlet watermark set VALUE --control-table`");
  }
  const Job job = read_watermark_tasks(arguments, context);
  if (job.tasks.size() > 1 && !arguments.has("--table")) {
    throw Error(ErrorKind::usage, fmt::format("{} has several watermarks", quote(job.name)),
                "choose with --table NAME");
  }
  return edit_positions(job, context, [&](WatermarkEditor& editor) {
    return editor.set(arguments.text("VALUE"), arguments.has("--allow-duplicates"));
  });
}

void release_job(const Job& job, bool allow_duplicates, Context& context) {
  if (capture::find_groups(job, context.connections).empty())
    throw Error(ErrorKind::usage, "--release is for tasks that capture a database's changes", "leave it out");
  // A release cannot be taken back, so it waits until no reset would be refused.
  for (const Task& task : job.tasks) {
    if (task.write.mode == WriteMode::append)
      WatermarkEditor(task, context.state, context.connections, context.cancel).check_reset(allow_duplicates);
  }
  for (const std::string& warning : release_streams(job, context.state, context.connections, context.cancel))
    print_warning(warning, job.name);
}

int reset(const Arguments& arguments, Context& context) {
  const Job job = read_watermark_tasks(arguments, context);
  const bool allow_duplicates = arguments.has("--allow-duplicates");
  const bool releases = arguments.has("--release");
  if (releases) release_job(job, allow_duplicates, context);
  return edit_positions(job, context,
                        [&](WatermarkEditor& editor) { return editor.reset(allow_duplicates, releases); });
}

}  // namespace

Command watermark_command() {
  const Parameters job = job_parameters();
  const Parameters value = {
      {.name = "VALUE", .value = "VALUE", .help = "a value of the watermark column", .optional = true}};
  const Parameters duplicates = {
      {"--allow-duplicates", "", "go back although rows will then be appended again"}};
  const Parameters release = {{"--release", "", "also remove what capturing changes has made on the source"}};
  return {.name = "watermark",
          .summary = "Show or move how far incremental loads have come",
          .examples = {"inlet watermark show Nightly.CopyJob",
                       "inlet watermark set Nightly.CopyJob --table orders '2026-03-01 00:00'"},
          .subcommands = {
              {"show",
               "Show a job's positions, or all that were last seen on this machine",
               {"inlet watermark show Nightly.CopyJob"},
               job,
               show},
              {"set",
               "Make the next load take the rows above a value",
               {"inlet watermark set Nightly.CopyJob --table orders '2026-03-01 00:00'",
                "inlet copy @shop lake/ --table orders --watermark id --plan | inlet watermark set - 1000"},
               job + value + duplicates,
               set},
              {"reset",
               "Make the next load a first one",
               {"inlet watermark reset --control-table --table orders --allow-duplicates"},
               job + duplicates + release,
               reset}}};
}

}  // namespace inlet::cmd
