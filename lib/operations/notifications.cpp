#include "operations/notifications.h"

#include <algorithm>

#include "base/http.h"
#include "base/http_url.h"
#include "base/mail.h"
#include "base/text.h"
#include "base/time.h"
#include "connections/url.h"
#include "engine/report.h"

namespace inlet {
namespace {

constexpr long delivery_seconds = 10;
constexpr int webhook_attempts = 2;

std::string headline_of(const Notice& notice) { return fmt::format("{} {}", notice.name, notice.happened); }

/// Further lines of a value are indented, so that none passes for a field.
std::string mail_text_of(const Notice& notice) {
  std::string text;
  const auto add_line = [&](std::string_view key, const Json& value) {
    const std::string shown = replace_all(value.is_string() ? value.text() : value.dump(), "\r", "");
    if (!shown.empty()) text += fmt::format("{}: {}\n", key, replace_all(shown, "\n", "\n    "));
  };
  add_line("name", notice.name);
  add_line("event", notice.event);
  for (const auto& [key, value] : notice.details.members()) {
    if (!value.is_object()) {
      add_line(key, value);
      continue;
    }
    for (const auto& [inner, part] : value.members()) add_line(fmt::format("{} {}", key, inner), part);
  }
  return text;
}

std::string webhook_body_of(const Notice& notice) {
  const std::string& message = notice.details["error"]["message"].text();
  // Chat services show `text`.
  Json body = Json::object({{"event", notice.event},
                            {"name", notice.name},
                            {"time", format_instant(now_micros())},
                            {"text", headline_of(notice) + (message.empty() ? "" : ": " + message)}});
  for (const auto& [key, value] : notice.details.members()) body.set(key, value);
  return body.dump();
}

std::string delivery_warning(std::string_view recipient, const Error& error) {
  return fmt::format("{} was not notified: {}{}", recipient, error.message(),
                     error.hint().empty() ? "" : "; " + error.hint());
}

void send_mails(const std::vector<std::string>& addresses, const Notice& notice,
                const Connections& connections, const CancelToken& cancel,
                std::vector<std::string>& warnings) {
  size_t done = 0;
  try {
    const std::optional<Connection> server = connections.find("smtp");
    if (!server) {
      throw Error(ErrorKind::config, "no mail server is set",
                  "run `inlet connections add smtp smtp://HOST:587`, or set INLET_CONNECTION_SMTP");
    }
    Mailer mailer(expand_references(server->url), cancel, delivery_seconds);
    for (; done < addresses.size(); ++done) {
      try {
        mailer.send(addresses[done], "[inlet] " + headline_of(notice), mail_text_of(notice));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::destination) throw;
        warnings.push_back(delivery_warning(quote(addresses[done]), error));
      }
    }
  } catch (...) {
    const std::vector<std::string> left(addresses.begin() + static_cast<ptrdiff_t>(done), addresses.end());
    warnings.push_back(delivery_warning(quote_all(left), current_error()));
  }
}

void call_webhook(const std::string& name, const Notice& notice, const Connections& connections,
                  const CancelToken& cancel) {
  const std::string url = webhook_url(name, connections);
  const std::string body = webhook_body_of(notice);
  const CancelToken deadline(&cancel, delivery_seconds);
  const HttpResponse response = HttpClient(deadline, delivery_seconds)
                                    .send({.url = url,
                                           .headers = {"Content-Type: application/json"},
                                           .method = "POST",
                                           .body = body,
                                           .attempts = webhook_attempts,
                                           .shown_as = name});
  // The answer's body may repeat the URL.
  if (!response.is_success())
    throw Error(ErrorKind::connection, fmt::format("it answered with status {}", response.status));
}

void add_distinct(std::vector<std::string>& names, const Json& list) {
  if (!list.is_array()) return;
  for (const Json& item : list.items()) {
    if (std::ranges::count(names, item.text()) == 0) names.push_back(item.text());
  }
}

/// The last is the most exact.
std::vector<std::string> alerts_of(const PipelineOutcome& outcome) {
  if (!outcome.error) return {"on-update-success"};
  if (!outcome.flow.empty()) return {"on-flow-failure"};
  if (outcome.error->retryable()) return {"on-update-failure"};
  return {"on-update-failure", "on-update-fatal-failure"};
}

}  // namespace

std::string webhook_url(const std::string& name, const Connections& connections) {
  const std::optional<Connection> connection =
      name.find("://") == std::string::npos ? connections.find(name) : std::nullopt;
  const bool is_webhook = connection && connection->url.starts_with(webhook_prefix);
  std::string url = is_webhook ? expand_references(connection->url.substr(webhook_prefix.size())) : "";
  if (is_http(url)) return url;
  throw Error(ErrorKind::config, connection ? "its connection is no webhook" : "no connection has that name",
              "run `inlet connections add NAME webhook:https://HOST/PATH`");
}

std::vector<std::string> notify(const Recipients& recipients, const Notice& notice,
                                const Connections& connections, const CancelToken& cancel) {
  std::vector<std::string> warnings;
  if (!recipients.emails.empty()) send_mails(recipients.emails, notice, connections, cancel, warnings);
  for (const std::string& name : recipients.webhooks) {
    try {
      call_webhook(name, notice, connections, cancel);
    } catch (...) {
      const bool is_url = name.find("://") != std::string::npos;
      warnings.push_back(delivery_warning(is_url ? "a webhook given as a URL" : "the webhook " + quote(name),
                                          current_error()));
    }
  }
  return warnings;
}

std::vector<std::string> notify_outcome(const Json& spec, const PipelineOutcome& outcome,
                                        const Connections& connections, const CancelToken& cancel) {
  if (!spec["notifications"].is_array()) return {};
  const std::vector<std::string> alerts = alerts_of(outcome);
  Recipients recipients;
  for (const Json& entry : spec["notifications"].items()) {
    std::vector<std::string> wanted;
    add_distinct(wanted, entry["alerts"]);
    if (std::ranges::find_first_of(wanted, alerts, equals_ignoring_case) == wanted.end()) continue;
    add_distinct(recipients.emails, entry["email_recipients"]);
    add_distinct(recipients.webhooks, entry["webhooks"]);
  }
  Notice notice{alerts.back(), spec["name"].text().empty() ? outcome.pipeline_id : spec["name"].text(),
                outcome.error ? "failed" : "succeeded",
                Json::object({{"pipeline_id", outcome.pipeline_id}, {"update_id", outcome.update_id}})};
  if (!outcome.flow.empty()) {
    notice.happened = "failed to load " + outcome.flow;
    notice.details.set("flow", outcome.flow);
  }
  if (outcome.error) notice.details.set("error", to_json(*outcome.error));
  return notify(recipients, notice, connections, cancel);
}

}  // namespace inlet
