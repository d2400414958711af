#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/json.h"
#include "command.h"
#include "connections/connections.h"
#include "state/state_file.h"

namespace inlet::spread {
class Cluster;
}

namespace inlet::cmd {

/// The options that every command takes.
Parameters common_parameters();

/// What those options set up.
class Context {
 public:
  Context(const Arguments& arguments, const CancelToken& signals);

  /// Prints objects as JSON Lines, or these of their members as aligned text. Those in `spare` are left
  /// out, one after another, while a terminal is too narrow.
  void print_list(const std::vector<Json>& objects, const std::vector<std::string>& members,
                  const std::vector<std::string>& spare = {}) const;

  const CancelToken& cancel;
  /// Whether stdout gets JSON rather than text.
  bool json;
  StateFile state;
  std::string lake;
  Connections connections;
  /// Made by the first run that spreads.
  std::shared_ptr<spread::Cluster> cluster;
};

}  // namespace inlet::cmd
