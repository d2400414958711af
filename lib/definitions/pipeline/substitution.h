#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace inlet::pipeline {

/// Replaces a bundle's `${a.b[0].c}` by what its configuration holds there. `${var.NAME}` is
/// `${variables.NAME.value}`. A text that is one reference takes the type of its value.
class Substitution {
 public:
  /// `root` outlives it.
  explicit Substitution(const Json& root) : root_(root) {}

  /// A reference that leads nowhere stays, and is noted as a fault of `place`.
  Json apply(const Json& value, const std::string& place);
  /// Throws one error that lists the faults, if there are any.
  void finish() const;

 private:
  Json apply_to_text(const std::string& text, const std::string& place);
  std::optional<Json> resolve(const std::string& reference, const std::string& place);
  std::optional<Json> look_up(const std::string& reference, const std::string& place);
  void note_fault(const std::string& place, const std::string& reference, std::string message);

  const Json& root_;
  std::map<std::string, std::optional<Json>> resolved_;
  std::vector<std::string> resolving_;
  size_t copied_bytes_ = 0;
  /// By reference, so that each is told once.
  std::map<std::string, std::string> faults_;
};

}  // namespace inlet::pipeline
