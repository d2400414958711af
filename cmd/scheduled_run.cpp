#include "scheduled_run.h"

#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include "base/text.h"
#include "connections/url.h"
#include "context.h"
#include "control_place.h"
#include "definitions/copyjob/item.h"
#include "engine/report.h"
#include "jobs.h"
#include "operations/schedule/attempt.h"
#include "operations/schedule/scheduler.h"
#include "storage/local.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

bool is_scheduled() { return std::getenv(schedule::schedule_variable) != nullptr; }

}  // namespace

std::string job_identity(const Arguments& arguments) {
  if (names_control_table(arguments)) {
    const control_table::Place place = read_place(arguments);
    return Json(std::vector{redact(arguments.text("--control")), to_lower(place.main_table),
                            to_lower(arguments.text("--pipeline")),
                            to_lower(arguments.get("--trigger").value_or("Manual"))})
        .dump();
  }
  const std::string path = arguments.text("JOB");
  return path == "-" || access(path.c_str(), F_OK) != 0 ? "" : canonical_path(copyjob::definition_file(path));
}

void tell_scheduler(const Error& error) {
  if (!is_scheduled()) return;
  const std::string line =
      Json::object({{"status", "failed"}, {"error", inlet::to_json(error)}}).dump() + '\n';
  // Not `print`, which throws.
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

JobTurn::JobTurn(const Arguments& arguments, Context& context) {
  // A state file that does not exist yet has no scheduler.
  if (arguments.has("--dry-run") || access(context.state.path().c_str(), W_OK) != 0) return;
  const std::string identity = job_identity(arguments);
  if (identity.empty()) return;
  const auto acquire = is_scheduled() ? Lock::try_acquire : Lock::try_share;
  if (std::optional<Lock> lock = acquire(context.state.lock_file(), schedule::job_lock_name(identity))) {
    lock_.emplace(std::move(*lock));
    return;
  }
  is_busy_ = true;
  print_note(is_scheduled() ? "this job is running already"
                            : "the scheduler is running this job; try again later");
}

}  // namespace inlet::cmd
