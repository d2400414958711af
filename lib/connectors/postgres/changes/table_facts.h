#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/postgres/changes/control.h"

// What the catalog says of captured tables. Names are quoted for SQL, but for those of columns.
namespace inlet::postgres {

struct ColumnFacts {
  int number = 0;
  std::string name;
  Oid type = 0;
  int32_t modifier = -1;
  /// The transaction that last altered it.
  int64_t altered_by = 0;
  /// For an enum, or an array or a domain of one: a hash of each label, the oldest first.
  std::string labels = {};

  bool operator==(const ColumnFacts&) const = default;
};

/// The table itself, or a partition of it at any depth.
struct PartFacts {
  Oid oid = 0;
  std::string name;
  /// pg_class.relkind.
  char kind = 'r';
  bool is_logged = true;
  /// It changes when the part is rewritten or truncated. 0 for one that has no rows of its own.
  Oid file = 0;
  /// The transaction that made it a partition, and the command within that.
  int64_t attached_by = 0;
  int64_t attached_at = 0;
  int64_t created_by = 0;
  bool has_full_identity = false;
  /// The columns of the index that is its replica identity.
  std::vector<std::string> identity = {};
  /// Columns that were added with a default which older rows show.
  std::vector<std::string> backfilled = {};

  bool has_identity() const { return has_full_identity || !identity.empty(); }
  bool operator==(const PartFacts&) const = default;
};

/// How one of the stream's publications has a table.
struct Membership {
  /// An index into SlotNames::publications.
  size_t publication = 0;
  /// It differs once the table has been out of the publication, or that has been altered.
  std::string token;
  bool has_all_changes = false;
  bool has_inserts = false;
  /// There is a row filter or a list of columns.
  bool is_partial = false;
  /// Partitions' changes go by the name of this table, or of one that it is a partition of.
  bool is_via_root = false;
  bool is_via_ancestor = false;

  bool operator==(const Membership&) const = default;
};

struct TableFacts {
  std::string schema;
  bool is_readable = false;
  bool is_owned = false;
  bool has_row_security = false;
  /// The highest number that a column has had.
  int last_column = 0;
  /// Without the generated ones, which the log lacks.
  std::vector<ColumnFacts> columns = {};
  std::vector<ColumnFacts> generated = {};
  std::vector<std::string> primary_key = {};
  bool defers_key = false;
  /// The table itself is first.
  std::vector<PartFacts> parts = {};
  std::optional<Membership> membership = {};

  const PartFacts& root() const { return parts.front(); }
  bool is_partitioned() const { return root().kind == 'p'; }
  /// Whether its own updates and deletes go on working when they are published, also in later partitions.
  bool can_publish_updates() const;
  bool operator==(const TableFacts&) const = default;
};

struct CatalogFacts {
  /// One for each table asked for; none if there is no such table.
  std::vector<std::optional<TableFacts>> tables;
  /// All that they show was committed before this.
  Lsn position = 0;
};

/// As the connection's transaction sees them, which must be REPEATABLE READ.
CatalogFacts fetch_facts(Connection& connection, const SlotNames& names,
                         std::span<const CapturedTable> tables, const CancelToken& cancel);
/// As they are now.
CatalogFacts fetch_facts(StreamControl& control, std::span<const CapturedTable> tables);

}  // namespace inlet::postgres
