#include "operations/schedule/runner.h"

#include <algorithm>
#include <cmath>

#include "engine/report.h"

namespace inlet::schedule {
namespace {

/// A clock that goes back further than this was wrong before.
constexpr int64_t clock_setback_max = 3 * 3600 * micros_per_second;
constexpr double busy_pause_seconds = 2;
constexpr double retry_pause_seconds_max = 900;
/// A continuous run that lasted so long was healthy, so its failure is the first.
constexpr double healthy_seconds = 600;

double pause_after(int64_t failures, const Settings& settings) {
  const double first = std::max(0.1, static_cast<double>(settings.retry_millis) / 1000);
  const double doubled = std::ldexp(first, static_cast<int>(std::clamp<int64_t>(failures - 1, 0, 20)));
  return std::min(doubled, std::max(first, retry_pause_seconds_max));
}

}  // namespace

Runner::Runner(Schedule schedule, const RunnerServices& services)
    : schedule_(std::move(schedule)),
      services_(services),
      progress_(fetch_progress(services.state, schedule_.stored)) {
  due_ = progress_.unfinished;
  has_begun_ = due_.has_value();
  log_problems();
}

void Runner::log_problems() const {
  for (const std::string& problem : schedule_.problems) log("warning", Json::object({{"message", problem}}));
}

void Runner::update(Schedule schedule) {
  const bool is_edited = is_retired_ || schedule.stored.settings != schedule_.stored.settings ||
                         schedule.stored.job != schedule_.stored.job || schedule.since != schedule_.since ||
                         schedule.revision != schedule_.revision;
  const bool has_news = schedule.problems != schedule_.problems;
  const bool must_restart =
      is_continuous() && (schedule.since != schedule_.since || schedule.stored.job != schedule_.stored.job ||
                          (schedule.stored.pipeline.empty() && schedule.revision != schedule_.revision));
  schedule_ = std::move(schedule);
  is_retired_ = false;
  if (has_news) log_problems();
  if (!is_edited) return;
  log("changed");
  is_held_ = false;
  not_before_ = 0;
  if (attempt_ && (must_restart || (schedule_.is_endless && schedule_.settings.is_paused))) attempt_->stop();
}

void Runner::retire() {
  if (std::exchange(is_retired_, true)) return;
  log("removed");
  if (attempt_ && schedule_.is_endless) attempt_->stop();
}

void Runner::interrupt() {
  is_interrupted_ = true;
  if (attempt_) attempt_->stop();
}

std::optional<int64_t> Runner::advance(int64_t now) {
  if (attempt_) {
    const std::optional<AttemptEnd> end = attempt_->look([&](const Json& report) { log("task", report); });
    if (!end) return std::nullopt;
    const double seconds = attempt_->seconds();
    attempt_.reset();
    end_attempt(*end, seconds);
  }
  if (is_interrupted_ || is_held_) return std::nullopt;
  if (is_retired_ || schedule_.settings.is_paused) {
    if (due_) drop_run();
    return std::nullopt;
  }
  if (!has_begun_) find_due(now);
  return steady_seconds() >= not_before_ ? due_ : std::nullopt;
}

void Runner::find_due(int64_t now) {
  if (is_continuous()) {
    due_ = due_.value_or(now);
    return;
  }
  if (progress_.since != schedule_.since) {
    progress_.since = schedule_.since;
    progress_.handled = std::max(progress_.handled, schedule_.since);
  }
  if (progress_.handled > now + clock_setback_max) {
    log("warning",
        Json::object({{"message", "the clock was set back by over three hours; times count from now"}}));
    progress_.handled = now;
    put_progress(services_.state, schedule_.stored, progress_);
  }
  if (const std::optional<int64_t> latest =
          latest_time(schedule_.timings, due_.value_or(progress_.handled), now))
    due_ = latest;
}

void Runner::note_waiting(std::string_view reason) {
  if (std::exchange(waits_for_, reason) != reason) log("waiting", Json::object({{"reason", reason}}));
}

void Runner::start() {
  Json details = Json::object({{"attempt", failures_ + 1}});
  if (!has_begun_ && !is_continuous()) {
    const std::optional<int64_t> first = next_time(schedule_.timings, progress_.handled);
    if (first && *first < *due_) details.set("missed_since", format_instant(*first));
    ScheduleProgress begun = progress_;
    begun.handled = std::max(begun.handled, *due_);
    begun.unfinished = due_;
    put_progress(services_.state, schedule_.stored, begun);
    progress_ = std::move(begun);
  }
  const bool is_first = !std::exchange(has_begun_, true);
  try {
    attempt_ = std::make_unique<Attempt>(schedule_, *due_, services_.variables);
  } catch (const Error& error) {
    return end_attempt({AttemptEnd::Status::failed, inlet::to_json(error)}, 0);
  }
  log("started", details.set("pid", attempt_->child().id()));
  if (is_first) tell(on_start, Json::object());
}

void Runner::end_attempt(const AttemptEnd& end, double seconds) {
  using enum AttemptEnd::Status;
  Json details = Json::object({{"seconds", std::round(seconds * 1000) / 1000}});
  if (end.status == busy) {
    not_before_ = steady_seconds() + busy_pause_seconds;
    return note_waiting("the job is busy");
  }
  if (end.status == stopped && is_interrupted_) return log("interrupted", details);
  if (end.status != failed) {
    if (end.status == succeeded) tell(on_success, details);
    return end_run(end.status == succeeded ? "succeeded" : "stopped", details);
  }
  failures_ = is_continuous() && seconds > healthy_seconds ? 1 : failures_ + 1;
  details.set("attempts", failures_).set("error", end.error).set("failed_tasks", end.failed_tasks);
  const bool is_passing = end.error["retryable"] == Json(true);
  const bool tries_again = is_passing && (is_continuous() || failures_ <= schedule_.settings.retries);
  // A continuous job has no last attempt, so its first failure is told.
  if (!tries_again || (is_continuous() && failures_ == 1)) tell(on_failure, details);
  if (!tries_again) {
    is_held_ = is_continuous();
    return end_run("failed", details);
  }
  const double pause = pause_after(failures_, schedule_.settings);
  not_before_ = steady_seconds() + pause;
  log("retrying", details.set("wait_seconds", pause));
}

void Runner::end_run(std::string_view status, Json details) {
  log(status, details);
  progress_.last_run = details.set("status", status)
                           .set("scheduled", format_instant(*due_))
                           .set("ended", format_instant(now_micros()));
  if (is_continuous()) not_before_ = steady_seconds() + pause_after(1, schedule_.settings);
  drop_run();
}

void Runner::drop_run() {
  due_ = progress_.unfinished = std::nullopt;
  has_begun_ = false;
  failures_ = 0;
  waits_for_.clear();
  put_progress(services_.state, schedule_.stored, progress_);
}

void Runner::log(std::string_view event, const Json& details) const {
  Json line = due_ ? Json::object({{"scheduled", format_instant(*due_)}}) : Json::object();
  for (const auto& [key, value] : details.members()) line.set(key, value);
  services_.log(event, schedule_, line);
}

void Runner::tell(Occasion occasion, const Json& details) const {
  constexpr std::array<const char*, occasions.size()> verbs = {"started", "succeeded", "failed"};
  const Recipients& recipients = schedule_.settings.notified[occasion];
  if (recipients.emails.empty() && recipients.webhooks.empty()) return;
  Notice notice{std::string(occasions[occasion]), schedule_.label(), verbs[occasion], details};
  notice.details.set("scheduled", format_instant(*due_));
  if (!schedule_.stored.pipeline.empty()) notice.details.set("pipeline_id", schedule_.stored.pipeline);
  services_.notify(schedule_, recipients, std::move(notice));
}

}  // namespace inlet::schedule
