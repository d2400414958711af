#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace inlet {

using Options = std::map<std::string, std::string>;

/// Reads a user's options by name, ignoring case, and then refuses those that nobody asked for, so that
/// none is ignored silently.
class OptionReader {
 public:
  explicit OptionReader(Options options) : unread_(std::move(options)) {}

  std::optional<std::string> take(std::string_view name);
  /// An option that has two names.
  std::optional<std::string> take(std::string_view name, std::string_view alias);
  std::optional<bool> take_bool(std::string_view name);
  /// A whole number that is not negative.
  std::optional<int64_t> take_count(std::string_view name);

  /// Throws a config error for any option left. `subject` completes "... is not an option of".
  void finish(std::string_view subject) const;
  /// For a caller that does otherwise with those: the options left, and the names that were asked for.
  const Options& unread() const { return unread_; }
  const std::vector<std::string>& known() const { return known_; }

 private:
  Options unread_;
  std::vector<std::string> known_;
};

Error wrong_option(std::string_view name, std::string_view value, std::string hint);

}  // namespace inlet
