#include "scheduling.h"

#include <algorithm>

#include "base/text.h"
#include "connections/url.h"
#include "context.h"
#include "operations/schedule/scheduler.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

using schedule::Settings;

/// In `unit`s, of which there may be at most INT32_MAX.
std::optional<int64_t> short_span(const Arguments& arguments, const std::string& option, int64_t unit) {
  const std::optional<int64_t> span = arguments.span(option, unit);
  if (!span || *span <= INT32_MAX) return span;
  throw Error(ErrorKind::usage, fmt::format("{} cannot be {}", option, quote(arguments.text(option))),
              "give a shorter span of time");
}

std::string occasion_option(size_t occasion) {
  return "--" + replace_all(schedule::occasions[occasion], "_", "-");
}

Recipients read_recipients(const std::vector<std::string>& words) {
  Recipients recipients;
  for (const std::string& word : words) {
    if (word.starts_with(webhook_prefix)) {
      recipients.webhooks.push_back(word.substr(webhook_prefix.size()));
    } else if (word != "none") {
      recipients.emails.push_back(word);
    }
  }
  return recipients;
}

void read_time_options(const Arguments& arguments, Settings& settings) {
  const std::array given = {arguments.has("--cron"), arguments.has("--every"), arguments.has("--continuous")};
  if (std::ranges::count(given, true) > 1)
    throw Error(ErrorKind::usage, "--cron, --every and --continuous cannot be used together",
                "give each its own schedule");
  if (arguments.has("--cron")) {
    settings.kind = Settings::Kind::cron;
    settings.cron = arguments.text("--cron");
  }
  if (const std::optional<int64_t> seconds = short_span(arguments, "--every", micros_per_second)) {
    settings.kind = Settings::Kind::periodic;
    settings.period_seconds = *seconds;
  }
  if (arguments.has("--continuous")) settings.kind = Settings::Kind::continuous;
  if (!arguments.has("--timezone")) return;
  if (settings.kind != Settings::Kind::cron)
    throw Error(ErrorKind::usage, "--timezone is for a schedule with --cron");
  settings.zone = arguments.text("--timezone");
}

}  // namespace

Parameters schedule_edit_parameters() {
  Parameters parameters = {
      {"--cron", "EXPRESSION", "run at the times of a Quartz expression, such as '0 30 2 * * ?'"},
      {"--timezone", "ZONE", "the zone of --cron (default: UTC)"},
      {"--every", "SPAN", "run at this period, counted from now"},
      {"--continuous", "", "keep it running"},
      {"--pause", "", "start no more runs"},
      {"--resume", "", "undo --pause"},
      {"--retries", "N", "try again N times after a passing fault (default: 3)"},
      {"--retry-wait", "SPAN", "wait so long before the first retry, and then twice as long (default: 30s)"},
      {"--timeout", "SPAN", "fail a run that takes longer (default: 0, no limit)"}};
  for (size_t i = 0; i < schedule::occasions.size(); ++i) {
    parameters.push_back({.name = occasion_option(i),
                          .value = "WHO",
                          .help = "tell a mail address, webhook:NAME, or none",
                          .repeats = true});
  }
  return parameters;
}

Settings with_schedule_options(Settings settings, const Arguments& arguments) {
  read_time_options(arguments, settings);
  arguments.refuse_together("--pause", {"--resume"});
  settings.is_paused = arguments.has("--pause") || (settings.is_paused && !arguments.has("--resume"));
  if (const std::optional<uint64_t> retries = arguments.count("--retries"))
    settings.retries = static_cast<int64_t>(std::min<uint64_t>(*retries, INT32_MAX));
  settings.retry_millis = short_span(arguments, "--retry-wait", 1000).value_or(settings.retry_millis);
  settings.timeout_seconds =
      short_span(arguments, "--timeout", micros_per_second).value_or(settings.timeout_seconds);
  for (size_t i = 0; i < schedule::occasions.size(); ++i) {
    if (arguments.has(occasion_option(i)))
      settings.notified[i] = read_recipients(arguments.all(occasion_option(i)));
  }
  return settings;
}

Parameters next_time_parameters() {
  return {{"--next", "N", "show the next N times (default: 1)"},
          {"--after", "TIME", "show the times after this one (default: now)"}};
}

void print_schedules(const Arguments& arguments, Context& context,
                     const std::function<bool(const StoredSchedule&)>& shows) {
  const Arguments shown = arguments.taking(next_time_parameters());
  const size_t count = shown.count("--next", 1).value_or(1);
  const int64_t instant = shown.instant("--after").value_or(now_micros());
  std::vector<Json> lines;
  for (const schedule::Schedule& one : schedule::fetch_schedules(context.state)) {
    if (!shows(one.stored)) continue;
    Json line = describe(context.state, one, instant, std::min<size_t>(count, 100'000));
    for (const std::string& problem : line["problems"].as_strings()) print_warning(problem, one.label());
    lines.push_back(context.json ? line
                                 : line.set("name", one.label()).set("last_run", line["last_run"]["status"]));
    for (size_t i = 1; !context.json && i < line["next_times"].items().size(); ++i) {
      lines.push_back(Json::object({{"name", ""},
                                    {"times", ""},
                                    {"status", ""},
                                    {"last_run", ""},
                                    {"next", line["next_times"].items()[i]}}));
    }
  }
  context.print_list(lines, {"name", "times", "status", "last_run", "next"});
}

void note_if_no_scheduler(const Context& context) {
  if (!schedule::has_scheduler(context.state))
    print_note("schedules take effect while `inlet scheduler` runs, which it does not now");
}

}  // namespace inlet::cmd
