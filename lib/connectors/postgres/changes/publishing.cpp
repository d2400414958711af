#include "connectors/postgres/changes/publishing.h"

#include <set>

#include "base/text.h"
#include "connectors/postgres/changes/checks.h"
#include "connectors/sql/statement.h"

namespace inlet::postgres {
namespace {

/// Indexes into SlotNames::publications.
constexpr size_t of_all_changes = 0;
constexpr size_t of_inserts = 1;

void alter_source(StreamControl& control, const std::string& statements) {
  try {
    control.run(fmt::format("BEGIN READ WRITE; {}; COMMIT", statements));
  } catch (const Error& error) {
    // Another process has done the same meanwhile.
    if (error.code() == "42710" || error.code() == "23505") throw error.as_retryable();
    throw;
  }
}

/// ONLY leaves out heirs, and not partitions.
std::string alter_publication(const SlotNames& names, size_t publication, std::string_view verb,
                              const std::string& table) {
  return fmt::format("ALTER PUBLICATION {} {} TABLE ONLY {}",
                     sql::quote_name(names.publications[publication]), verb, table);
}

// Both are made before the slot and at once, since decoding fails at a change that is older than one of them.
// Partitions go by their own names: by their root's, the truncation of one would not be told.
bool ensure_publications(StreamControl& control) {
  std::vector<std::string> statements;
  for (const size_t publication : {of_all_changes, of_inserts}) {
    const std::string& name = control.names().publications[publication];
    if (control.query("SELECT 1 FROM pg_publication WHERE pubname = " + quote_literal(name)).rows() > 0)
      continue;
    statements.push_back(
        fmt::format("CREATE PUBLICATION {}{}", sql::quote_name(name),
                    publication == of_inserts ? " WITH (publish = 'insert, truncate')" : ""));
  }
  if (!statements.empty()) alter_source(control, join(statements, "; "));
  return !statements.empty();
}

void drop_slot(StreamControl& control) {
  control.when_slot_is_free([&] {
    control.run(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
        " WHERE database = current_database() AND slot_name = " +
        quote_literal(control.names().slot));
  });
}

bool ensure_slot(StreamControl& control) {
  const std::optional<SlotFacts> slot = control.fetch_slot();
  if (slot && !slot->is_lost) return false;
  if (slot) drop_slot(control);
  alter_source(control, fmt::format("SELECT pg_create_logical_replication_slot({}, 'pgoutput')",
                                    quote_literal(control.names().slot)));
  return true;
}

bool ensure_memberships(StreamControl& control, std::span<const CapturedTable> tables) {
  const SlotNames& names = control.names();
  const CatalogFacts catalog = fetch_facts(control, tables);
  std::set<Oid> added;
  for (size_t i = 0; i < tables.size(); ++i) {
    const std::optional<TableFacts>& facts = catalog.tables[i];
    if (!facts || !table_faults(tables[i], *facts, names, control.server_version()).empty()) continue;
    const std::optional<Membership>& membership = facts->membership;
    if (membership && (tables[i].appends || membership->publication == of_all_changes)) continue;
    if (!added.insert(facts->root().oid).second) continue;
    const std::string& name = facts->root().name;
    // One at a time, since each is locked until the commit.
    alter_source(control,
                 "SET LOCAL synchronous_commit = local; " +
                     (membership ? alter_publication(names, of_inserts, "DROP", name) + "; " : "") +
                     alter_publication(names, facts->can_publish_updates() ? of_all_changes : of_inserts,
                                       "ADD", name));
  }
  return !added.empty();
}

}  // namespace

bool publish_tables(StreamControl& control, std::span<const CapturedTable> tables) {
  const SlotNames& names = control.names();
  bool has_changed = names.owns_publications && ensure_publications(control);
  has_changed |= names.owns_slot && ensure_slot(control);
  has_changed |= names.owns_publications && ensure_memberships(control, tables);
  return has_changed;
}

void withdraw_table(StreamControl& control, const CapturedTable& table) {
  if (!control.names().owns_publications) return;
  const std::optional<TableFacts> facts = fetch_facts(control, {&table, 1}).tables[0];
  if (!facts || !facts->membership) return;
  alter_source(control, alter_publication(control.names(), facts->membership->publication, "DROP",
                                          facts->root().name));
}

void withdraw_harmed_tables(StreamControl& control) {
  if (!control.names().owns_publications) return;
  const Result published = control.query(
      "SELECT nspname, relname FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid"
      " JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE pubname = " +
      quote_literal(control.names().publications[of_all_changes]));
  std::vector<CapturedTable> tables(published.rows());
  for (size_t row = 0; row < tables.size(); ++row)
    tables[row].source = {"", published.text(row, 0), published.text(row, 1)};
  if (tables.empty()) return;
  for (const std::optional<TableFacts>& facts : fetch_facts(control, tables).tables) {
    if (facts && facts->is_owned && !facts->can_publish_updates())
      alter_source(control, alter_publication(control.names(), of_all_changes, "DROP", facts->root().name));
  }
}

void drop_slot_and_publications(StreamControl& control) {
  const SlotNames& names = control.names();
  if (names.owns_slot) drop_slot(control);
  if (!names.owns_publications) return;
  alter_source(control, fmt::format("DROP PUBLICATION IF EXISTS {}, {}",
                                    sql::quote_name(names.publications[of_all_changes]),
                                    sql::quote_name(names.publications[of_inserts])));
}

}  // namespace inlet::postgres
