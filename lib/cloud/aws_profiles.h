#pragma once

#include <map>
#include <optional>
#include <string>

#include "cloud/settings.h"

namespace inlet {

/// A section's settings. One that is indented under another is "outer.inner".
struct AwsProfile {
  std::optional<std::string> get(const std::string& key) const;

  std::string name;
  Options values = {};
};

/// AWS's `config` and `credentials` files, as they are now.
class AwsProfiles {
 public:
  static AwsProfiles read();
  /// The files' contents. Where both have a setting, `credentials` wins.
  AwsProfiles(std::string_view config, std::string_view credentials);

  /// Throws a config error if it does not exist.
  const AwsProfile& named(const std::string& name) const;
  /// The one that the settings or AWS_PROFILE name, or else "default", which may be empty.
  AwsProfile chosen(const CloudSettings& settings) const;
  std::optional<std::string> endpoint(const AwsProfile& profile, std::string_view service) const;

 private:
  void parse(std::string_view text, bool is_config);
  AwsProfile* open_section(std::string_view title, bool is_config);

  std::map<std::string, AwsProfile> profiles_;
  std::map<std::string, AwsProfile> services_;
};

}  // namespace inlet
