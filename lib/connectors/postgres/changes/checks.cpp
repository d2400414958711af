#include "connectors/postgres/changes/checks.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/postgres/catalog.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"

namespace inlet::postgres {
namespace {

constexpr std::string_view load_otherwise = "load it by a watermark column, or in full";

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool has_column(const std::vector<ColumnFacts>& columns, const std::string& name) {
  return std::ranges::find(columns, name, &ColumnFacts::name) != columns.end();
}

class TableJudge {
 public:
  TableJudge(const CapturedTable& table, const TableFacts& facts, const SlotNames& names)
      : table_(table),
        facts_(facts),
        names_(names),
        name_(quote(facts.root().name)),
        key_(key_of(table, facts)) {}

  std::vector<Error> judge(int server_version) {
    judge_storage();
    if (!faults_.empty()) return faults_;
    if (!table_.appends) judge_key();
    if (!table_.appends && faults_.empty()) judge_identity();
    if (server_version >= 180000 && names_.owns_publications) judge_generated();
    if (!names_.owns_publications) judge_publication();
    return faults_;
  }

 private:
  void add(const std::string& message, std::string_view hint, ErrorKind kind = ErrorKind::config) {
    faults_.emplace_back(kind, message, std::string(hint));
  }

  void judge_storage() {
    for (const PartFacts& part : facts_.parts) {
      if (part.kind != 'r' && part.kind != 'p') {
        add(quote(part.name) + " is no ordinary table, so the log has none of its changes", load_otherwise,
            ErrorKind::unsupported);
      } else if (part.kind == 'r' && !part.is_logged) {
        add(quote(part.name) + " is unlogged", fmt::format("run: ALTER TABLE {} SET LOGGED", part.name));
      }
    }
    if (!facts_.is_partitioned() && facts_.parts.size() > 1) {
      add(fmt::format("{} inherits from {}, and the changes of heirs are not captured",
                      quote(facts_.parts[1].name), name_),
          load_otherwise, ErrorKind::unsupported);
    }
  }

  void judge_key() {
    if (key_.empty() || (facts_.is_partitioned() && facts_.primary_key.empty() && names_.owns_publications)) {
      return add(
          name_ + " has no primary key",
          fmt::format("run: ALTER TABLE {} ADD PRIMARY KEY (COLUMNS); or {}append its rows",
                      facts_.root().name, facts_.is_partitioned() ? "" : "name its key with --key, or "));
    }
    for (const std::string& column : key_) {
      if (has_column(facts_.columns, column)) continue;
      add(has_column(facts_.generated, column)
              ? fmt::format("the key column {} of {} is generated, so the log lacks it", quote(column), name_)
              : fmt::format("{} has no column {} for its key", name_, quote(column)),
          "name other columns as the key");
    }
    // Two rows may then have one key for a moment, and the removal of one would take both.
    if (facts_.defers_key &&
        (facts_.is_partitioned() || std::ranges::is_permutation(key_, facts_.primary_key))) {
      add(fmt::format("the primary key of {} is deferrable", name_),
          "make it NOT DEFERRABLE, or name other columns as the key", ErrorKind::unsupported);
    }
  }

  void judge_identity() {
    const bool is_via_root = facts_.membership && facts_.membership->is_via_root;
    for (const PartFacts& part : facts_.parts) {
      if (part.kind == 'p' && !(is_via_root && &part == &facts_.root())) continue;
      const auto identifies = [&](const std::string& column) { return has_name(part.identity, column); };
      if (part.has_full_identity || std::ranges::all_of(key_, identifies)) continue;
      add(part.has_identity()
              ? fmt::format("the replica identity of {} does not hold the key {}", quote(part.name),
                            quote_all(key_))
              : fmt::format("{} has no replica identity, so its own updates would fail if it were published",
                            quote(part.name)),
          fmt::format("run: ALTER TABLE {} REPLICA IDENTITY {}", part.name,
                      std::ranges::is_permutation(key_, facts_.primary_key) ? "DEFAULT" : "FULL"));
    }
  }

  void judge_generated() {
    for (const PartFacts& part : facts_.parts) {
      for (const ColumnFacts& column : facts_.generated) {
        if (!part.has_full_identity && !has_name(part.identity, column.name)) continue;
        return add(
            fmt::format("the replica identity of {} holds the generated column {}, so its own updates "
                        "would fail if it were published",
                        quote(part.name), quote(column.name)),
            fmt::format(
                "run: ALTER TABLE {} REPLICA IDENTITY USING INDEX INDEX, with an index on other columns",
                part.name));
      }
    }
  }

  void judge_publication() {
    const std::string publication = "the publication " + quote(names_.publications[0]);
    const std::string alter = "run: ALTER PUBLICATION " + sql::quote_name(names_.publications[0]);
    if (!facts_.membership) {
      return add(fmt::format("{} is not in {}", name_, publication),
                 fmt::format("{} ADD TABLE {}", alter, facts_.root().name));
    }
    const Membership& membership = *facts_.membership;
    if (!(table_.appends ? membership.has_inserts : membership.has_all_changes)) {
      add(publication + " leaves out some kinds of change",
          alter + " SET (publish = 'insert, update, delete, truncate')");
    }
    if (membership.is_partial) {
      add(fmt::format("{} has only some rows or columns of {}", publication, name_),
          fmt::format("{0} DROP TABLE {1}; then {0} ADD TABLE {1}", alter, facts_.root().name));
    }
    if (membership.is_via_ancestor) {
      add(fmt::format("{} gives the changes of {} as those of its parent", publication, name_),
          alter + " SET (publish_via_partition_root = false); or capture the parent");
    }
  }

  const CapturedTable& table_;
  const TableFacts& facts_;
  const SlotNames& names_;
  std::string name_;
  std::vector<std::string> key_;
  std::vector<Error> faults_;
};

class ServerJudge {
 public:
  explicit ServerJudge(StreamControl& control) : control_(control), names_(control.names()) {}

  std::vector<ChangeStream::Obstacle> judge(std::span<const CapturedTable> tables) {
    if (!judge_server()) return obstacles_;
    const CatalogFacts catalog = fetch_facts(control_, tables);
    for (size_t i = 0; i < tables.size(); ++i) {
      table_ = i;
      if (const std::optional<TableFacts>& facts = catalog.tables[i]) {
        judge_table(tables[i], *facts);
      } else {
        obstacles_.push_back({i, absence_of(tables[i].source)});
      }
    }
    return obstacles_;
  }

 private:
  void add(const std::string& message, const std::string& hint, ErrorKind kind = ErrorKind::config) {
    obstacles_.push_back({table_, Error(kind, message, hint)});
  }

  /// Returns false if the tables cannot be looked at.
  bool judge_server() {
    if (control_.server_version() < 140000) {
      add("change capture needs PostgreSQL 14 or later", "upgrade the server, or load by a watermark column",
          ErrorKind::unsupported);
      return false;
    }
    const Result server = control_.query(fmt::format(
        "SELECT pg_is_in_recovery(), quote_ident(rolname), quote_ident(current_database()),"
        " current_setting('wal_level'), rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r"
        "  WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'USAGE')),"
        " current_setting('max_wal_senders'), current_setting('max_replication_slots'),"
        " (SELECT count(*) FROM pg_replication_slots WHERE NOT temporary),"
        " has_database_privilege(current_database(), 'CREATE'),"
        " (SELECT count(*) FROM pg_publication WHERE pubname = ANY ({}))"
        " FROM pg_roles WHERE rolname = current_user",
        text_array(names_.publications)));
    if (server.boolean(0, 0)) {
      add("changes cannot be captured from a standby", "name the primary server", ErrorKind::unsupported);
      return false;
    }
    role_ = server.text(0, 1);
    if (server.text(0, 3) != "logical") require_setting("wal_level", server.text(0, 3), "logical");
    if (!server.boolean(0, 4))
      add(fmt::format("the role {} may not replicate", quote(role_)),
          fmt::format("run: ALTER ROLE {} REPLICATION", role_));
    // A snapshot takes a sender and a slot beside the stream's.
    if (server.integer(0, 5) < 2) require_setting("max_wal_senders", server.text(0, 5), "10");
    judge_slot(server.integer(0, 6), server.integer(0, 7));
    if (static_cast<size_t>(server.integer(0, 9)) == names_.publications.size()) return true;
    if (!names_.owns_publications) {
      add("there is no publication " + quote(names_.publications[0]),
          fmt::format("run: CREATE PUBLICATION {}", sql::quote_name(names_.publications[0])));
    } else if (!server.boolean(0, 8)) {
      add(fmt::format("the role {} may not create a publication", quote(role_)),
          fmt::format("run: GRANT CREATE ON DATABASE {} TO {}; or name a publication of your own",
                      server.text(0, 2), role_));
    }
    return true;
  }

  void require_setting(std::string_view name, std::string_view found, std::string_view wanted) {
    add(fmt::format("the server's {} is {}, which is too low for change capture", name, quote(found)),
        fmt::format("run: ALTER SYSTEM SET {} = {}; then restart the server", name, wanted));
  }

  void judge_slot(int64_t slots_max, int64_t slots) {
    const std::optional<SlotFacts> slot = control_.fetch_slot();
    const std::string name = quote(names_.slot);
    const std::string create =
        fmt::format("SELECT pg_create_logical_replication_slot({}, 'pgoutput')", enclose(names_.slot, '\''));
    if (!slot && names_.owns_slot) {
      if (slots + 2 > slots_max)
        require_setting("max_replication_slots", std::to_string(slots_max), std::to_string(slots + 10));
    } else if (!slot) {
      add("there is no replication slot " + name, "run: " + create);
    } else if (!slot->fits) {
      add(fmt::format("the slot {} is not a lasting pgoutput slot of this database", name),
          "name another slot");
    } else if (slot->is_lost && !names_.owns_slot) {
      add(fmt::format("the server has removed log that the slot {} needs", name),
          fmt::format("run: SELECT pg_drop_replication_slot({}); {}; then refresh the tables",
                      enclose(names_.slot, '\''), create),
          ErrorKind::gap);
    }
  }

  void judge_table(const CapturedTable& table, const TableFacts& facts) {
    for (const Error& fault : table_faults(table, facts, names_, control_.server_version()))
      obstacles_.push_back({table_, fault});
    const std::string& name = facts.root().name;
    if (!facts.is_readable) {
      add(fmt::format("the role {} may not read all of {}", quote(role_), quote(name)),
          fmt::format("run: GRANT USAGE ON SCHEMA {0} TO {2}; GRANT SELECT ON {1} TO {2}", facts.schema, name,
                      role_));
    }
    if (facts.has_row_security) {
      add(fmt::format("row-level security hides rows of {} that its changes would show", quote(name)),
          fmt::format("run: ALTER ROLE {} BYPASSRLS", role_));
    }
    if (names_.owns_publications && !facts.membership && !facts.is_owned) {
      add(fmt::format("only the owner of {} may publish it", quote(name)),
          fmt::format("run: ALTER TABLE {} OWNER TO {}; or name a publication of your own", name, role_));
    }
  }

  Error absence_of(const Endpoint& table) {
    Session session(table, control_.cancel());
    if (!offered_) offered_ = fetch_table_names(session);
    return sql::missing_table({table.schema, table.table}, session.connection().database(), *offered_);
  }

  StreamControl& control_;
  const SlotNames& names_;
  std::string role_;
  /// The table being judged.
  std::optional<size_t> table_;
  std::optional<std::vector<TableName>> offered_;
  std::vector<ChangeStream::Obstacle> obstacles_;
};

}  // namespace

std::vector<ChangeStream::Obstacle> fetch_obstacles(StreamControl& control,
                                                    std::span<const CapturedTable> tables) {
  return ServerJudge(control).judge(tables);
}

std::vector<Error> table_faults(const CapturedTable& table, const TableFacts& facts, const SlotNames& names,
                                int server_version) {
  return TableJudge(table, facts, names).judge(server_version);
}

std::vector<std::string> key_of(const CapturedTable& table, const TableFacts& facts) {
  if (table.key.empty()) return facts.primary_key;
  std::vector<std::string> key = table.key;
  for (std::string& name : key) {
    if (has_column(facts.columns, name)) continue;
    const auto found = std::ranges::find_if(
        facts.columns, [&](const ColumnFacts& column) { return equals_ignoring_case(column.name, name); });
    if (found != facts.columns.end()) name = found->name;
  }
  return key;
}

}  // namespace inlet::postgres
