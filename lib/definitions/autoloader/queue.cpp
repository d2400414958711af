#include "definitions/autoloader/queue.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "queues/options.h"

namespace inlet::autoloader {
namespace {

constexpr const char* service_credential = "databricks.serviceCredential";

class QueueReader {
 public:
  explicit QueueReader(OptionReader& given) : given_(given) {
    for (const queues::OptionRule& rule : queues::option_rules()) move("cloudFiles.", rule.name);
    move("inlet.", "exclusiveQueue");
    move("inlet.", "visibilityTimeout");
    const std::string tag = fmt::format("cloudFiles.{}", queues::tag_prefix);
    for (const auto& option : Options(given.unread())) {
      if (equals_ignoring_case(option.first.substr(0, tag.size()), tag))
        move("cloudFiles.", std::string(queues::tag_prefix) + option.first.substr(tag.size()));
    }
    for (const char* name : {"cloudFiles.resourceTag", "cloudFiles.resourceTags"}) {
      if (std::optional<std::string> text = take(name)) tag_maps_.emplace(name, std::move(*text));
    }
    has_service_credential_ = take(service_credential).has_value();
  }

  /// Those that were given, with their prefixes.
  const std::vector<std::string>& names() const { return names_; }

  Options finish() {
    if (has_service_credential_) {
      throw Error(ErrorKind::unsupported, fmt::format("{} needs Unity Catalog", service_credential),
                  "leave it out; the queue is reached with the source's credentials");
    }
    for (const auto& [name, text] : tag_maps_) add_tags(name, text);
    return std::move(options_);
  }

 private:
  std::optional<std::string> take(const std::string& name) {
    // Given twice, it would be quoted in an error.
    const auto is_it = [&](const auto& option) { return equals_ignoring_case(option.first, name); };
    if (std::ranges::count_if(given_.unread(), is_it) > 1)
      throw Error(ErrorKind::config, fmt::format("option {} is there twice", quote(name)), "give it once");
    std::optional<std::string> value = given_.take(name);
    if (value) names_.push_back(name);
    return value;
  }

  void move(std::string_view group, std::string_view name) {
    if (std::optional<std::string> value = take(fmt::format("{}{}", group, name)))
      options_.emplace(name, std::move(*value));
  }

  void add_tags(const std::string& name, const std::string& text) {
    try {
      const Json tags = Json::parse(text);
      for (const auto& [key, value] : tags.members())
        options_.emplace(std::string(queues::tag_prefix) + key, value.as_string());
    } catch (const Error&) {
      throw wrong_option(name, text, "give each tag as cloudFiles.resourceTag.NAME, or all as a JSON object");
    }
  }

  OptionReader& given_;
  Options options_;
  Options tag_maps_;
  std::vector<std::string> names_;
  bool has_service_credential_ = false;
};

void confine_to_connections(Options& options) {
  for (const auto& [name, value] : options) {
    if (value.find("${") != npos)
      throw Error(ErrorKind::config, fmt::format("option '{}' cannot hold '${{' here", name),
                  "write its value");
  }
  for (const queues::OptionRule& rule : queues::option_rules()) {
    if (rule.kind == queues::OptionKind::plain || !options.contains(std::string(rule.name))) continue;
    throw Error(ErrorKind::unsupported,
                fmt::format("cloudFiles.{} is not supported in a definition, which holds no {}", rule.name,
                            rule.kind == queues::OptionKind::secret ? "secret" : "address for credentials"),
                fmt::format("give the source's connection the setting {}", rule.setting));
  }
  // Without its host, the queue is looked for where the user's own settings say.
  if (const auto url = options.find("queueUrl"); url != options.end()) {
    const queues::SqsUrl parts(url->second);
    if (!parts.region.empty()) options["region"] = parts.region;
    url->second = parts.path;
  }
}

}  // namespace

std::optional<Options> take_queue(OptionReader& given, bool is_users_own,
                                  std::vector<std::string>& warnings) {
  const bool is_used = given.take_bool("cloudFiles.useNotifications") == true;
  const bool lists_on_start = given.take_bool("cloudFiles.listOnStart") == true;
  QueueReader reader(given);
  if (!is_used) {
    if (!reader.names().empty()) {
      warnings.push_back(fmt::format("no queue of notifications is read, so these have no effect: {}",
                                     join(reader.names(), ", ")));
    }
    return std::nullopt;
  }
  Options options = reader.finish();
  if (lists_on_start) options["listOnStart"] = "true";
  if (!is_users_own) confine_to_connections(options);
  if (const queues::QueueOptions checked(options); !checked.queue.empty() && !checked.tags.empty())
    warnings.emplace_back("cloudFiles.resourceTag has no effect on a queue that inlet has not made");
  return options;
}

}  // namespace inlet::autoloader
