#include "queues/source_queues.h"

#include <algorithm>
#include <charconv>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/azure.h"

namespace inlet::queues {
namespace {

constexpr std::string_view made_prefix = "inlet-";
constexpr const char* bucket_tag = "inlet_bucket";
constexpr const char* source_tag = "inlet_source";
constexpr const char* destination_tag = "inlet_destination";
/// When its set-up ended, in microseconds; 0 until then.
constexpr const char* ready_tag = "inlet_ready";
/// S3 reckons with five minutes.
constexpr int64_t spreading_micros = 600 * micros_per_second;

/// What SQS allows in a tag.
std::string as_tag_value(std::string text) {
  constexpr size_t size_max = 250;
  text.resize(std::min(text.size(), size_max));
  std::ranges::replace_if(
      text,
      [](char c) { return !is_letter(c) && !is_digit(c) && std::string_view("_.:/=+-@").find(c) == npos; },
      '_');
  return text;
}

/// The source's settings that would stand in the way of the credentials that the options bring.
std::vector<std::string> displaced_by(const Options& settings) {
  if (settings.contains("secret_access_key"))
    return {"anonymous", "profile", "session_token", "role_arn", "external_id", "web_identity_token_file"};
  if (settings.contains("connection_string")) return {"anonymous", "account", "account_key", "sas_token"};
  if (settings.contains("client_secret"))
    return {"anonymous", "sas_token", "client_certificate_path", "federated_token_file"};
  if (settings.contains("private_key"))
    return {"anonymous", "credentials_file", "credentials_json", "access_token", "private_key_id"};
  return {};
}

Place place_of(const StoreLocation* store, const QueueOptions& options) {
  if (store == nullptr) {
    if (!options.queue.empty() && !options.path_rewrites.empty())
      return {*options.cloud, CloudSettings(*options.cloud, options.settings)};
    throw Error(
        ErrorKind::config, "a queue tells of objects in a cloud's store, and the source is not in one",
        "leave cloudFiles.useNotifications out; for a bucket that is mounted, name its queue and give "
        "cloudFiles.pathRewrites");
  }
  if (options.cloud && options.cloud != store->cloud) {
    throw Error(ErrorKind::config,
                fmt::format("option '{}' is for another cloud than the source's", options.cloud_option),
                "inlet-queues(7) lists each cloud's options");
  }
  if (store->account == "onelake") {
    throw Error(ErrorKind::unsupported, "OneLake sends no notifications to a queue",
                "leave cloudFiles.useNotifications out");
  }
  CloudSettings settings = store->settings.changed(options.settings, displaced_by(options.settings));
  // The host says which of Azure's clouds has the account.
  if (store->cloud == Cloud::azure && !settings.get("connection_string") &&
      !azure_custom_endpoint(settings, store->account, "queue"))
    settings =
        settings.changed({{"queue_endpoint", "https://" + replace_all(store->host, ".dfs.", ".queue.")}});
  return {store->cloud,
          std::move(settings),
          store->account,
          store->bucket,
          store->key.empty() ? "" : store->key + '/',
          options.resource_group};
}

std::unique_ptr<QueueService> open_service(const Place& place, const CancelToken& cancel) {
  if (place.cloud == Cloud::aws) return open_aws_queues(place, cancel);
  return place.cloud == Cloud::azure ? open_azure_queues(place, cancel) : open_google_queues(place, cancel);
}

}  // namespace

std::string queue_name_of(const Owner& owner) { return std::string(made_prefix) + owner.id; }

SourceQueues::SourceQueues(const StoreLocation* store, const QueueOptions& options, const CancelToken& cancel)
    : options_(options),
      cancel_(cancel),
      bucket_mark_(store != nullptr ? digest(store->bucket) : ""),
      service_(open_service(place_of(store, options), cancel)) {}

OpenQueue SourceQueues::open(const Owner& owner) {
  OpenQueue opened;
  if (!options_.queue.empty()) {
    opened.queue = service_->open_given(options_.queue);
    opened.facts = opened.queue->fetch_facts(cancel_);
    return opened;
  }
  const std::string name = queue_name_of(owner);
  const std::optional<MadeQueue> found = find(name);
  opened.was_set_up = !found || !found->ready_micros || !service_->is_fed(name);
  const int64_t ready = opened.was_set_up ? set_up(owner, found.has_value()) : *found->ready_micros;
  opened.queue = service_->open(name);
  opened.facts = opened.queue->fetch_facts(cancel_);
  opened.facts.incarnation = std::to_string(ready);
  opened.reliable_from_micros = ready + spreading_micros;
  return opened;
}

int64_t SourceQueues::set_up(const Owner& owner, bool exists) {
  const std::string name = queue_name_of(owner);
  Options tags = options_.tags;
  tags[bucket_tag] = bucket_mark_;
  if (service_->takes_paths_in_tags()) {
    tags[source_tag] = as_tag_value(owner.source);
    tags[destination_tag] = as_tag_value(owner.destination);
  }
  // Events have been missed, which the next run must learn even if this one is killed.
  tags[ready_tag] = "0";
  if (exists) {
    service_->tag(name, tags);
  } else {
    service_->create(name, tags);
  }
  service_->feed(name, options_.tags);
  const int64_t now = now_micros();
  tags[ready_tag] = std::to_string(now);
  service_->tag(name, tags);
  return now;
}

std::optional<MadeQueue> SourceQueues::as_made(const TaggedQueue& queue) const {
  Options tags = queue.tags;
  if (tags[bucket_tag] != bucket_mark_) return std::nullopt;
  int64_t ready = 0;
  std::from_chars(tags[ready_tag].data(), tags[ready_tag].data() + tags[ready_tag].size(), ready);
  MadeQueue made{queue.name,
                 tags[source_tag],
                 tags[destination_tag],
                 ready > 0 && ready < timestamp_max ? std::optional(ready) : std::nullopt,
                 {}};
  std::erase_if(tags, [](const auto& tag) { return tag.first.starts_with(own_tag_prefix); });
  made.tags = std::move(tags);
  return made;
}

std::vector<MadeQueue> SourceQueues::list() {
  std::vector<MadeQueue> queues;
  for (const TaggedQueue& queue : service_->list(std::string(made_prefix))) {
    if (std::optional<MadeQueue> made = as_made(queue)) queues.push_back(std::move(*made));
  }
  std::ranges::sort(queues, {}, &MadeQueue::name);
  return queues;
}

std::optional<MadeQueue> SourceQueues::find(const std::string& name) {
  if (!name.starts_with(made_prefix) ||
      name.find_first_not_of("0123456789abcdef", made_prefix.size()) != npos)
    return std::nullopt;
  const std::optional<Options> tags = service_->fetch_tags(name);
  return tags ? as_made({name, *tags}) : std::nullopt;
}

std::optional<MadeQueue> SourceQueues::remove(const std::string& name) {
  std::optional<MadeQueue> made = find(name);
  if (made) service_->remove(name);
  return made;
}

}  // namespace inlet::queues
