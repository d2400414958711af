#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "state/state_file.h"
#include "task/task.h"

namespace inlet {

struct Connection {
  std::string name;
  std::string url;
  /// From an INLET_CONNECTION_ variable, which beats the state file.
  bool from_environment = false;
};

/// The location of a connection, or of a path under it: "@NAME/path".
std::string connection_location(std::string_view name, std::string_view path = {});

struct NamedLocation {
  std::string name;
  std::string_view path;
};
/// The reverse. None for any other location.
std::optional<NamedLocation> parse_named(std::string_view location);

/// The word as a shell takes it, for the commands that messages suggest.
std::string shell_word(std::string_view word);

/// The user's connections, and the lake for those that need not exist. Names ignore case. Thread-safe.
class Connections {
 public:
  Connections(StateFile& state, std::string lake) : state_(state), lake_(std::move(lake)) {}

  /// Replaces any connection of that name. Local paths are made absolute.
  void add(const std::string& name, const std::string& url);
  /// False if the state file has no such connection.
  bool remove(const std::string& name);
  std::optional<Connection> find(const std::string& name) const;
  std::vector<Connection> list() const;

  /// Throws one error that lists every unknown name, with the commands that add them.
  void require(const std::vector<Endpoint>& endpoints) const;

  /// The folder of the lake that the endpoint falls back on, if it does. It may hold a store's settings.
  std::optional<std::string> lake_folder(const Endpoint& endpoint) const;

  /// The endpoint as a connector takes it. It may hold secrets, so it is never shown or stored.
  Endpoint resolve(const Endpoint& endpoint) const;
  /// The same for a place that an option names. A store's URL gets the settings of the `resolved` location.
  std::string resolve_beside(const std::string& place, const std::string& resolved) const;
  /// Where the endpoint leads, for reports.
  std::string describe(const Endpoint& endpoint) const;
  /// The scheme, such as "postgres", if it leads to a database. Otherwise empty.
  std::string database_kind(const Endpoint& endpoint) const;
  /// Whether one of Endpoint::values is a password or the like.
  bool has_secret_value(const Endpoint& endpoint) const;

 private:
  std::optional<Connection> find_any(const std::string& name, const std::vector<std::string>& aliases) const;
  /// A Databricks path as a path under a connection, if there is one for it.
  std::string follow_mount(const std::string& location) const;
  void forget_recent();
  Endpoint locate(const Endpoint& endpoint, bool with_secrets) const;

  StateFile& state_;
  std::string lake_;

  /// Each of thousands of tasks asks several times. Answers are kept only for a moment, so that a run that
  /// goes on sees edits.
  mutable std::mutex recent_mutex_;
  mutable std::map<std::string, std::optional<Connection>> recent_;
  mutable double recent_until_ = 0;
};

}  // namespace inlet
