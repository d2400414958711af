#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"

namespace inlet {

enum class Cloud { aws, azure, google };

/// A location such as s3://bucket/folder?region=eu-west-1, taken apart.
struct SplitLocation {
  std::string_view bare;
  /// Without the '?'.
  std::string_view query;
};

/// The query starts at the first '?' that `name=` follows. Any other '?' is a wildcard.
SplitLocation split_query(std::string_view location);

/// The decoded parameters. Those of a pasted Azure signature (`sv=...&sig=...`) become one `sas_token`.
Options parse_settings(std::string_view query);

/// Whether a setting of this name, of any cloud, holds a secret.
bool is_secret_setting(std::string_view name);

/// How to reach a cloud and sign in to it: what the user named for one location, and then the environment.
/// Named settings choose where credentials are sent, so they must be the user's own text, never a row's.
/// Their names ignore case, '_' and '-'.
class CloudSettings {
 public:
  /// Throws a config error for a name that is neither one of inlet-credentials(7) nor in `also`.
  explicit CloudSettings(Cloud cloud, const Options& named = {}, const std::vector<std::string>& also = {});

  /// The named setting, or else the first of these variables that is filled.
  std::optional<std::string> get(std::string_view name,
                                 std::initializer_list<const char*> variables = {}) const;
  bool is_on(std::string_view name, std::initializer_list<const char*> variables = {}) const;
  /// As get(), checked to be an http:// or https:// URL, and without a '/' at the end.
  std::optional<std::string> get_url(std::string_view name,
                                     std::initializer_list<const char*> variables = {}) const;

  /// With these named settings in place of its own, and without those others.
  CloudSettings changed(const Options& named, const std::vector<std::string>& dropped = {}) const;

  /// The same for equal settings, and shows none of them.
  std::string fingerprint() const;

 private:
  Options named_;
};

/// The URL without a '/' at the end. Throws a config error that names `origin` if it is unfit to be a root.
std::string checked_endpoint(std::string url, std::string_view origin);

}  // namespace inlet
