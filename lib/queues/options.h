#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "cloud/settings.h"

// The options of a task's queue. They have Auto Loader's names without the prefix; see inlet-queues(7).
namespace inlet::queues {

/// What an option's value is, and so who may give it.
enum class OptionKind {
  plain,
  secret,
  /// Credentials are sent there.
  address,
};

struct OptionRule {
  std::string_view name;
  /// None for an option of all three.
  std::optional<Cloud> cloud = {};
  /// The setting of inlet-credentials(7) that it stands for, if any.
  std::string_view setting = {};
  OptionKind kind = OptionKind::plain;
};

/// All of Auto Loader's but the tags.
const std::vector<OptionRule>& option_rules();
/// A tag's name follows.
constexpr std::string_view tag_prefix = "resourceTag.";
/// Starts the names of the tags that inlet sets itself.
constexpr std::string_view own_tag_prefix = "inlet_";

struct QueueOptions {
  /// Throws a config error, which shows no secret. A value that holds a reference is not checked.
  explicit QueueOptions(const Options& options);

  /// The cloud that some option belongs to, and that option.
  std::optional<Cloud> cloud;
  std::string cloud_option;
  /// The URL or name of the user's queue. If it is empty, inlet makes one.
  std::string queue;
  Options settings;
  std::string resource_group;
  Options tags;
  /// From "BUCKET/PREFIX" to the location where that is mounted.
  Options path_rewrites;
  size_t readers = 1;
  int hide_seconds = 30;
  /// Nothing else reads the queue, so messages about other files may be deleted.
  bool is_exclusive = false;
  bool lists_on_start = false;
};

bool is_secret_option(std::string_view name);
/// The name of an option whose secret is written out, rather than referred to.
std::optional<std::string> find_literal_secret(const Options& options);

/// The option that names an existing queue in that cloud.
std::string_view queue_option_of(Cloud cloud);

/// An SQS queue's URL taken apart.
struct SqsUrl {
  /// Throws a config error.
  explicit SqsUrl(std::string_view url);

  /// "https://host", or empty for a URL that is only a path.
  std::string origin;
  /// "/ACCOUNT/NAME".
  std::string path;
  bool is_at_aws = false;
  /// Empty unless the host tells.
  std::string region;
};

}  // namespace inlet::queues
