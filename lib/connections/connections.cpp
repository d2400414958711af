#include "connections/connections.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/http_url.h"
#include "base/text.h"
#include "base/time.h"
#include "connections/mounts.h"
#include "connections/template.h"
#include "connections/url.h"
#include "storage/local.h"
#include "storage/local_only.h"
#include "storage/stores/location.h"

namespace inlet {
namespace {

constexpr std::string_view variable_prefix = "INLET_CONNECTION_";
constexpr double recent_seconds = 0.5;

std::string variable_of(std::string_view name) {
  std::string variable = to_upper(name);
  std::replace_if(
      variable.begin(), variable.end(), [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  return std::string(variable_prefix) + variable;
}

/// A stored connection is used from any working folder.
std::string anchored(const std::string& url) {
  if (url.starts_with(webhook_prefix) || local_mount_of(url) != url) return url;
  const std::string prefix = url.starts_with("sqlite:") ? "sqlite:" : "";
  const std::string_view path = std::string_view(url).substr(prefix.size());
  const bool is_local = !prefix.empty() || (scheme_of(url).empty() && !is_database(url));
  if (!is_local || path.starts_with('/') || path.starts_with("${")) return url;
  return prefix + join_path(canonical_path("."), path.starts_with("./") ? path.substr(2) : path);
}

/// Such as s3:/bucket, which is what a library for paths makes of a URL. A folder may really have that name.
bool is_mistyped_store(std::string_view location) {
  const std::string first_name(location.substr(0, location.find('/')));
  const size_t colon = first_name.find(':');
  return colon != npos && scheme_of(location).empty() && is_store(first_name.substr(0, colon) + "://") &&
         access(first_name.c_str(), F_OK) != 0;
}

/// Without this, a mistyped URL would become the name of a local folder, password and all.
void refuse_mistyped_url(std::string_view location) {
  if (location.starts_with(webhook_prefix)) return;
  const size_t colon = location.find(':');
  if (location.starts_with("sqlite:")) refuse_store(location.substr(colon + 1), "a SQLite database");
  refuse_tilde(location.starts_with("sqlite:") ? location.substr(colon + 1) : location);
  if (location.starts_with("jdbc:")) {
    throw Error(
        ErrorKind::config, "a location is a JDBC URL",
        "write it as postgres://, mysql:// or sqlserver://USER@HOST:PORT/DATABASE, or as odbc:STRING");
  }
  if (is_mistyped_store(location)) {
    throw Error(ErrorKind::config,
                fmt::format("a location starts with '{}:', but is no URL", location.substr(0, colon)),
                fmt::format("write {}://, or put ./ before a local path", location.substr(0, colon)));
  }
  if (is_database(location) || !scheme_of(location).empty() || !has_literal_secret(location)) return;
  throw Error(ErrorKind::config, "a location holds a password, but is no URL",
              "write it as postgres://user@host/database");
}

/// Whether a file source's option is a location.
bool names_place(std::string_view option) {
  const std::string name = to_lower(option);
  return name == "schemalocation" || name == "cloudfiles.schemalocation" || name == "badrecordspath";
}

/// The lake as a location like any other, for the endpoint that falls back on its folder `name`.
Endpoint lake_for(const Endpoint& endpoint, const std::string& name, const std::string& lake) {
  constexpr std::string_view place = "{workspaceId}";
  if (lake.find(place) != npos && endpoint.workspace.empty()) {
    throw Error(
        ErrorKind::config,
        fmt::format("the lake has a {}, and the workspace of {} is not known", place, quote(name)),
        fmt::format("name the workspace in --lake, or: inlet connections add {} URL", shell_word(name)));
  }
  return {replace_all(lake, place, percent_encode(path_segment(endpoint.workspace), "~"))};
}

/// A pipeline's /Volumes/CATALOG/PATH is compiled to that path in the catalog. Empty for any other endpoint.
std::string volume_of(const Endpoint& endpoint) {
  const std::optional<NamedLocation> named = parse_named(endpoint.location);
  if (!named || !endpoint.lake || named->path.empty()) return {};
  return fmt::format("/Volumes/{}/{}", path_segment(named->name), named->path);
}

std::optional<Connection> fetch_stored(StateFile& state, const std::string& name) {
  const StateFile::Access database = state.read();
  sqlite::Statement row = database->prepare("SELECT name, url FROM connections WHERE name = ?", name);
  if (!row.step()) return std::nullopt;
  return Connection{std::string(row.text(0)), std::string(row.text(1))};
}

}  // namespace

std::string shell_word(std::string_view word) {
  if (percent_encode(word) == word) return std::string(word);
  return "'" + replace_all(word, "'", "'\\''") + "'";
}

std::string connection_location(std::string_view name, std::string_view path) {
  return join_path("@" + percent_encode(name), path);
}

std::optional<NamedLocation> parse_named(std::string_view location) {
  if (!location.starts_with('@')) return std::nullopt;
  const size_t slash = std::min(location.find('/'), location.size());
  return NamedLocation{percent_decode(location.substr(1, slash - 1)),
                       location.substr(std::min(slash + 1, location.size()))};
}

void Connections::add(const std::string& name, const std::string& url) {
  if (name.empty() || name.starts_with('@') || name.find("://") != std::string::npos || is_database(name)) {
    throw Error(ErrorKind::usage, "a connection's name cannot be empty, start with '@' or be a URL",
                "the order is: inlet connections add NAME URL");
  }
  if (url.empty() || url == "-" || url.starts_with('@')) {
    throw Error(ErrorKind::usage, fmt::format("connection {} needs a URL or a path", quote(name)),
                "give one such as postgres://user@host/database, sqlite:shop.db or /data/lake");
  }
  refuse_mistyped_url(url);
  state_.write()->run("INSERT OR REPLACE INTO connections VALUES (?, ?)", name, anchored(url));
  forget_recent();
}

bool Connections::remove(const std::string& name) {
  if (!state_.read()->prepare("SELECT 1 FROM connections WHERE name = ?", name).step()) return false;
  state_.write()->run("DELETE FROM connections WHERE name = ?", name);
  forget_recent();
  return true;
}

void Connections::forget_recent() {
  const std::scoped_lock lock(recent_mutex_);
  recent_.clear();
}

std::optional<Connection> Connections::find(const std::string& name) const {
  if (const char* url = filled_variable(variable_of(name).c_str())) return Connection{name, url, true};
  const std::scoped_lock lock(recent_mutex_);
  if (const double now = steady_seconds(); now > recent_until_) {
    recent_.clear();
    recent_until_ = now + recent_seconds;
  }
  if (const auto known = recent_.find(name); known != recent_.end()) return known->second;
  return recent_.emplace(name, fetch_stored(state_, name)).first->second;
}

std::optional<Connection> Connections::find_any(const std::string& name,
                                                const std::vector<std::string>& aliases) const {
  std::optional<Connection> found = find(name);
  for (size_t i = 0; !found && i < aliases.size(); ++i) found = find(aliases[i]);
  return found;
}

std::vector<Connection> Connections::list() const {
  std::vector<Connection> connections;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (!text.starts_with(variable_prefix) || equals >= text.size() - 1) continue;
    const std::string_view name = text.substr(variable_prefix.size(), equals - variable_prefix.size());
    connections.push_back({std::string(name), std::string(text.substr(equals + 1)), true});
  }
  const StateFile::Access database = state_.read();
  for (auto row = database->prepare("SELECT name, url FROM connections"); row.step();) {
    connections.push_back({std::string(row.text(0)), std::string(row.text(1))});
  }
  std::stable_sort(connections.begin(), connections.end(), [](const Connection& a, const Connection& b) {
    return variable_of(a.name) < variable_of(b.name);
  });
  return connections;
}

void Connections::require(const std::vector<Endpoint>& endpoints) const {
  std::vector<std::string> unknown;
  for (const Endpoint& endpoint : endpoints) {
    const std::optional<NamedLocation> named = parse_named(endpoint.location);
    if (!named || endpoint.lake || std::count(unknown.begin(), unknown.end(), named->name) > 0) continue;
    if (has_literal_secret(named->name)) {
      throw Error(ErrorKind::usage, "that is a URL, not a connection's name",
                  "give it a name with `inlet connections add NAME URL`");
    }
    if (!find_any(named->name, endpoint.aliases)) unknown.push_back(named->name);
  }
  if (unknown.empty()) return;
  std::string hint = fmt::format("say where {} leads:", unknown.size() == 1 ? "it" : "each");
  for (const std::string& name : unknown) {
    hint +=
        fmt::format("\n  inlet connections add {} URL    # or set {}", shell_word(name), variable_of(name));
  }
  throw Error(ErrorKind::config,
              fmt::format("unknown connection{} {}", unknown.size() == 1 ? "" : "s", quote_all(unknown)),
              hint);
}

std::optional<std::string> Connections::lake_folder(const Endpoint& endpoint) const {
  const std::optional<NamedLocation> named = parse_named(endpoint.location);
  if (!named || !endpoint.lake || find_any(named->name, endpoint.aliases)) return std::nullopt;
  return join_location(locate(lake_for(endpoint, named->name, lake_), false).location,
                       path_segment(named->name));
}

std::string Connections::follow_mount(const std::string& location) const {
  for (const Mount& mount : mounts_of(location)) {
    const std::optional<Connection> connection = find(mount.name);
    if (!connection || is_database(connection->url)) continue;
    if (mount.unless_local.empty() || access(mount.unless_local.c_str(), F_OK) != 0)
      return connection_location(mount.name, mount.rest);
  }
  return location;
}

std::string Connections::resolve_beside(const std::string& place, const std::string& resolved) const {
  if (is_store(place)) return open_storage(is_store(resolved) ? resolved : "")->with_settings(place);
  const std::string followed = follow_mount(place);
  return followed.starts_with('@') ? resolve({followed}).location : local_mount_of(followed);
}

Endpoint Connections::locate(const Endpoint& endpoint, bool with_secrets) const {
  const auto open = [&](std::string_view text) {
    return with_secrets ? expand_references(text) : redact(text);
  };
  Endpoint located = endpoint;
  std::string path;
  std::string given = follow_mount(volume_of(endpoint));
  if (!given.starts_with('@')) given = follow_mount(endpoint.location);
  if (const std::optional<NamedLocation> named = parse_named(given)) {
    if (with_secrets) require({endpoint});
    std::optional<Connection> connection = find_any(named->name, endpoint.aliases);
    if (connection && !endpoint.values.empty()) {
      connection->url = fill_template(connection->url, endpoint.values);
    } else if (connection && with_secrets && is_template(connection->url)) {
      throw Error(ErrorKind::config, fmt::format("connection {} is a template", quote(named->name)),
                  "its {...} are filled for the rows of a control table; add another for other uses");
    }
    if (!connection && endpoint.lake) {
      const std::string lake = locate(lake_for(endpoint, named->name, lake_), with_secrets).location;
      if (is_database(lake))
        throw Error(ErrorKind::config, "the lake leads to a database",
                    "give --lake a folder or a store's URL");
      located.location = join_location(lake, path_segment(named->name));
    } else {
      located.location = open(connection ? connection->url : connection_location(named->name));
    }
    path = open(named->path);
  } else {
    located.location = open(endpoint.location);
  }

  if (with_secrets && located.location.starts_with(webhook_prefix)) {
    throw Error(ErrorKind::config,
                fmt::format("{} is a webhook, which holds no data", quote(redact(endpoint.location))),
                "name a database or a folder");
  }
  if (with_secrets) refuse_mistyped_url(located.location);
  if (is_database(located.location)) {
    located.location = with_database(located.location, endpoint.database);
    if (!path.empty() && !endpoint.lake) {
      throw Error(ErrorKind::usage,
                  fmt::format("{} is a database, which has no paths", quote(redact(endpoint.location))),
                  "name the table with --table");
    }
    return located;
  }
  // Outside a database, a schema and a table are folders.
  located.location = join_location(local_mount_of(located.location), path);
  if (endpoint.query.empty()) {
    for (const std::string& name : {endpoint.schema, endpoint.table})
      located.location = join_location(located.location, path_segment(name));
    located.schema = located.table = "";
  }
  for (auto& [name, value] : located.options) {
    if (with_secrets && names_place(name)) value = resolve_beside(value, located.location);
  }
  return located;
}

Endpoint Connections::resolve(const Endpoint& endpoint) const { return locate(endpoint, true); }

std::string Connections::database_kind(const Endpoint& endpoint) const {
  std::string location = locate(endpoint, false).location;
  try {
    if (location.starts_with("${")) location = resolve(endpoint).location;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a plan may be made where the secrets are not
  }
  return is_database(location) ? to_lower(location.substr(0, location.find(':'))) : "";
}

bool Connections::has_secret_value(const Endpoint& endpoint) const {
  const std::optional<NamedLocation> named = parse_named(endpoint.location);
  const std::optional<Connection> connection =
      named && !endpoint.values.empty() ? find_any(named->name, endpoint.aliases) : std::nullopt;
  return connection && fills_secret(connection->url, endpoint.values);
}

std::string Connections::describe(const Endpoint& endpoint) const {
  Endpoint located = locate(endpoint, false);
  located.location.resize(without_settings(located.location).size());
  // Such a file has no schemas, so one name in two of them is one table.
  if (located.location.starts_with("sqlite:")) located.schema.clear();
  return located.table.empty() ? located.location
                               : fmt::format("{} {}", located.location, table_name(located));
}

}  // namespace inlet
