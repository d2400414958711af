#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

// The actions of a Delta log. One that is malformed is a data error. Each to_action gives a whole line,
// `{"name": body}`. Times are milliseconds since 1970.
namespace inlet::delta {

int64_t now_millis();

struct Protocol {
  int64_t reader_version = 1;
  int64_t writer_version = 2;
  std::vector<std::string> reader_features = {};
  std::vector<std::string> writer_features = {};

  bool operator==(const Protocol&) const = default;
};

struct Metadata {
  std::string id;
  Json name;
  Json description;
  /// A struct type, in the log's form.
  Json schema;
  std::vector<std::string> partition_columns;
  std::optional<int64_t> created_time;
  std::map<std::string, std::string> properties;

  /// Names are matched ignoring case. The typed forms throw a config error for a malformed value.
  std::optional<std::string> property(std::string_view key) const;
  bool flag(std::string_view key, bool fallback = false) const;
  int64_t number(std::string_view key, int64_t fallback) const;
  std::optional<int64_t> span_millis(std::string_view key) const;
};

/// The last version that an application committed.
struct Txn {
  std::string app_id;
  int64_t version = 0;
  std::optional<int64_t> last_updated;

  bool operator==(const Txn&) const = default;
};

/// An `add` or a `remove`.
struct FileAction {
  bool is_remove = false;
  /// A URI reference, as the log spells it.
  std::string path;
  /// By physical name. Null only in a remove that does not give them.
  Json partition_values;
  std::optional<int64_t> size;
  /// When the file was written, or removed.
  int64_t time = 0;
  bool data_change = true;
  /// JSON, or empty.
  std::string stats;
  Json tags;
  /// The descriptor, or null.
  Json deletion_vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;
  Json clustering_provider;

  /// Equal for two actions on the same rows: the path and the deletion vector.
  std::string identity() const;
  /// Null if they are absent or damaged.
  Json statistics() const;
  /// The rows in the file, deleted ones included, if its statistics say.
  std::optional<int64_t> stored_rows() const;
  std::optional<int64_t> live_rows() const;
  /// The remove that cancels this add.
  FileAction removal(int64_t removed_at) const;
};

/// Takes a whole line. None if it is another kind of action.
std::optional<FileAction> parse_file_action(const Json& action);

Json to_action(const Protocol& protocol);
Json to_action(const Metadata& metadata);
Json to_action(const Txn& txn);
Json to_action(const FileAction& file);
Json domain_action(const std::string& domain, const std::string& configuration);

/// Everything about one version of a table but its files.
struct TableState {
  /// -1 before the first commit.
  int64_t version = -1;
  Protocol protocol;
  Metadata metadata;
  std::map<std::string, Txn> txns;
  /// Each domain's configuration.
  std::map<std::string, std::string> domains;

  /// Takes a whole line. Kinds that are not held here change nothing.
  void apply(const Json& action);
  std::optional<Txn> txn_of(const std::string& app_id) const;
};

}  // namespace inlet::delta
