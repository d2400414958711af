#include "queues/options.h"

#include <algorithm>

#include "base/http_url.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet::queues {
namespace {

constexpr int64_t readers_max = 64;
/// Pub/Sub's limit.
constexpr int64_t hide_seconds_max = 600;

bool has_reference(std::string_view value) { return value.find("${") != npos; }

bool is_made_of(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_letter(c) || is_digit(c) || marks.find(c) != npos;
  });
}

/// These go into URLs and host names.
void check_word(std::string_view name, const std::string& value, std::string_view marks, const char* hint) {
  if (!has_reference(value) && (!is_made_of(value, marks) || value.find("..") != npos))
    throw wrong_option(name, value, hint);
}

Options parse_rewrites(const std::string& text) {
  Options rewrites;
  try {
    const Json json = Json::parse(text);
    for (const auto& [prefix, target] : json.members()) rewrites[prefix] = target.as_string();
  } catch (const Error&) {
    rewrites.clear();
  }
  if (!rewrites.empty()) return rewrites;
  throw Error(ErrorKind::config, "option 'pathRewrites' is no JSON object of paths",
              R"(write it as {"BUCKET/FOLDER": "/mnt/folder"})");
}

Options take_tags(OptionReader& reader) {
  Options tags;
  for (const auto& [option, value] : Options(reader.unread())) {
    if (!equals_ignoring_case(option.substr(0, tag_prefix.size()), tag_prefix)) continue;
    reader.take(option);
    const std::string name = option.substr(tag_prefix.size());
    if (!is_made_of(name, "_.:/=+-@ ") || to_lower(name).starts_with(own_tag_prefix)) {
      throw Error(ErrorKind::config, fmt::format("{} cannot be the name of a tag", quote(name)),
                  fmt::format("use letters, digits and '_', and do not start with '{}'", own_tag_prefix));
    }
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' || c == 0x7f; }))
      throw wrong_option(option, value, "leave out the control characters");
    tags[name] = value;
  }
  return tags;
}

int take_hide_seconds(OptionReader& reader, int fallback) {
  const std::optional<std::string> text = reader.take("visibilityTimeout");
  if (!text) return fallback;
  const int64_t seconds = parse_span(*text).value_or(0) / micros_per_second;
  if (seconds < 1 || seconds > hide_seconds_max)
    throw wrong_option("visibilityTimeout", *text, "give a span of time from 1s to 10m");
  return static_cast<int>(seconds);
}

void require_together(const Options& given, const std::string& one, const std::string& other) {
  if (given.contains(one) == given.contains(other)) return;
  throw Error(ErrorKind::config, fmt::format("options '{}' and '{}' go together", one, other),
              "give both, or leave both out to use the source's credentials");
}

void check_values(const Options& given) {
  for (const auto& [name, value] : given) {
    if (value.empty()) throw wrong_option(name, value, "give a value, or leave it out");
    if (name == "queueUrl" && !has_reference(value)) static_cast<void>(SqsUrl(value));
    if (name == "queueName") check_word(name, value, "-", "give the name of a storage queue");
    if (name == "subscription")
      check_word(name, value, "-_.~+%/:", "give NAME, or projects/PROJECT/subscriptions/NAME");
    const bool is_in_path = name == "resourceGroup" || name == "subscriptionId" || name == "projectId";
    if (is_in_path && !has_reference(value) && (value.find('/') != npos || value.ends_with('.')))
      throw wrong_option(name, value, "give the name alone");
    if (name == "region") check_word(name, value, "-", "give a region such as eu-west-1");
  }
  require_together(given, "awsAccessKey", "awsSecretKey");
  require_together(given, "clientEmail", "privateKey");
}

}  // namespace

const std::vector<OptionRule>& option_rules() {
  static const std::vector<OptionRule> rules = {
      {"fetchParallelism"},
      {"pathRewrites"},
      {"region", Cloud::aws, "region"},
      {"queueUrl", Cloud::aws},
      {"awsAccessKey", Cloud::aws, "access_key_id"},
      {"awsSecretKey", Cloud::aws, "secret_access_key", OptionKind::secret},
      {"roleArn", Cloud::aws, "role_arn"},
      {"roleExternalId", Cloud::aws, "external_id"},
      {"roleSessionName", Cloud::aws, "role_session_name"},
      {"stsEndpoint", Cloud::aws, "sts_endpoint", OptionKind::address},
      {"queueName", Cloud::azure},
      {"connectionString", Cloud::azure, "connection_string", OptionKind::secret},
      {"resourceGroup", Cloud::azure},
      {"subscriptionId", Cloud::azure, "subscription_id"},
      {"tenantId", Cloud::azure, "tenant_id"},
      {"clientId", Cloud::azure, "client_id"},
      {"clientSecret", Cloud::azure, "client_secret", OptionKind::secret},
      {"projectId", Cloud::google, "project"},
      {"subscription", Cloud::google},
      {"client", Cloud::google},
      {"clientEmail", Cloud::google, "client_email"},
      {"privateKey", Cloud::google, "private_key", OptionKind::secret},
      {"privateKeyId", Cloud::google, "private_key_id"},
  };
  return rules;
}

QueueOptions::QueueOptions(const Options& options) {
  // OptionReader would quote the values.
  std::vector<std::string> names;
  for (const auto& option : options) {
    if (std::ranges::count(names, to_lower(option.first)) > 0)
      throw Error(ErrorKind::config, fmt::format("option {} is there twice", quote(option.first)),
                  "give it once");
    names.push_back(to_lower(option.first));
  }

  OptionReader reader(options);
  Options given;
  for (const OptionRule& rule : option_rules()) {
    const std::optional<std::string> value = rule.cloud ? reader.take(rule.name) : std::nullopt;
    if (!value) continue;
    if (cloud && cloud != rule.cloud) {
      throw Error(ErrorKind::config,
                  fmt::format("options '{}' and '{}' are for different clouds", cloud_option, rule.name),
                  "keep those of the source's cloud");
    }
    cloud = rule.cloud;
    cloud_option = rule.name;
    given[cloud_option] = *value;
    if (!rule.setting.empty()) settings[std::string(rule.setting)] = *value;
  }
  check_values(given);
  if (cloud) queue = given[std::string(queue_option_of(*cloud))];
  resource_group = given["resourceGroup"];

  const int64_t count = reader.take_count("fetchParallelism").value_or(1);
  if (count < 1 || count > readers_max) {
    throw wrong_option("fetchParallelism", std::to_string(count),
                       fmt::format("give a number from 1 to {}", readers_max));
  }
  readers = count;
  if (const std::optional<std::string> text = reader.take("pathRewrites"))
    path_rewrites = parse_rewrites(*text);
  tags = take_tags(reader);
  hide_seconds = take_hide_seconds(reader, hide_seconds);
  is_exclusive = reader.take_bool("exclusiveQueue").value_or(queue.empty());
  lists_on_start = reader.take_bool("listOnStart") == true;
  reader.finish("a queue");
}

bool is_secret_option(std::string_view name) {
  return std::ranges::any_of(option_rules(), [&](const OptionRule& rule) {
    return rule.kind == OptionKind::secret && equals_ignoring_case(name, rule.name);
  });
}

std::optional<std::string> find_literal_secret(const Options& options) {
  for (const auto& [name, value] : options) {
    const bool is_reference = value.starts_with("${") && value.rfind("${") == 0 && value.ends_with('}');
    if (is_secret_option(name) && !is_reference) return name;
  }
  return std::nullopt;
}

std::string_view queue_option_of(Cloud cloud) {
  return cloud == Cloud::aws ? "queueUrl" : cloud == Cloud::azure ? "queueName" : "subscription";
}

SqsUrl::SqsUrl(std::string_view url) {
  const size_t host = is_http(url) ? url.find("//") + 2 : 0;
  const size_t slash = std::min(url.find('/', host), url.size());
  origin = url.substr(0, slash);
  path = url.substr(slash);
  const std::string name = to_lower(url.substr(host, slash - host));
  if (!is_made_of(path, "/-_.") || split(path, '/').size() < 3 || path.ends_with('/') ||
      (host == 0 ? slash > 0 : !is_made_of(name, "-_.:[]"))) {
    throw wrong_option("queueUrl", is_http(url) ? bare_url(url) : std::string(url),
                       "give a URL such as https://sqs.eu-west-1.amazonaws.com/123456789012/landing");
  }
  is_at_aws =
      name.ends_with(".amazonaws.com") || name.ends_with(".amazonaws.com.cn") || name.ends_with(".api.aws");
  // sqs.REGION.amazonaws.com, ENDPOINT.sqs.REGION.vpce.amazonaws.com, and once REGION.queue.amazonaws.com.
  const std::vector<std::string_view> labels = split(name, '.');
  for (size_t i = 0; is_at_aws && i + 3 < labels.size(); ++i) {
    if (labels[i] == "sqs" || labels[i] == "sqs-fips") region = labels[i + 1];
    if (labels[i + 1] == "queue") region = labels[i];
  }
}

}  // namespace inlet::queues
