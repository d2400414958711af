#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/error.h"
#include "base/json.h"
#include "connections/connections.h"

// Mail and webhooks. Sending never throws: it returns a warning for each delivery that failed.
namespace inlet {

struct Recipients {
  /// Mail goes through the connection named `smtp`.
  std::vector<std::string> emails = {};
  /// Names of the user's connections, so that no definition chooses a URL.
  std::vector<std::string> webhooks = {};
};

struct Notice {
  /// Such as "on-update-failure".
  std::string event;
  /// The pipeline or the job.
  std::string name;
  /// Completes a sentence about `name`, as "failed" does.
  std::string happened;
  /// Further members of a webhook's body, and lines of a mail.
  Json details = Json::object();
};

/// The secret URL behind a connection "webhook:URL". Throws a config error for any other name.
std::string webhook_url(const std::string& name, const Connections& connections);

std::vector<std::string> notify(const Recipients& recipients, const Notice& notice,
                                const Connections& connections, const CancelToken& cancel);

/// The end of an update, or of one of its tables.
struct PipelineOutcome {
  std::string pipeline_id;
  std::string update_id;
  /// None for a success. One that is not retryable is a fatal failure.
  std::optional<Error> error = {};
  /// Set, with `error`, for the failure of this table alone.
  std::string flow = {};
};

/// Tells those entries of the spec's `notifications` whose `alerts` cover the outcome, each recipient once.
/// An entry has `email_recipients`, `webhooks`, or both.
std::vector<std::string> notify_outcome(const Json& spec, const PipelineOutcome& outcome,
                                        const Connections& connections, const CancelToken& cancel);

}  // namespace inlet
