#include "connectors/postgres/changes/table_facts.h"

#include <algorithm>

namespace inlet::postgres {
namespace {

// Each statement follows with_wanted, and its first column is a table's index.

constexpr std::string_view tables_statement =
    " SELECT n, relnamespace::regnamespace,"
    " has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'),"
    " pg_has_role(relowner, 'USAGE'), row_security_active(oid), relnatts,"
    " (SELECT json_agg(attname ORDER BY place) FROM pg_constraint, unnest(conkey) WITH ORDINALITY k(number, "
    "place),"
    "  pg_attribute WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number),"
    " (SELECT condeferrable FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')"
    " FROM wanted JOIN pg_class c USING (oid)";

constexpr std::string_view columns_statement =
    " SELECT n, attnum, attname, atttypid, atttypmod, a.xmin, attgenerated <> '',"
    " (SELECT string_agg(to_hex(hashtext(enumlabel)) || ' ', '' ORDER BY e.oid) FROM pg_type t"
    "  JOIN pg_enum e ON enumtypid = CASE typtype WHEN 'e' THEN t.oid ELSE greatest(typelem, typbasetype) END"
    "  WHERE t.oid = atttypid AND atttypid >= 16384)"
    " FROM wanted JOIN pg_attribute a ON attrelid = oid AND attnum > 0 AND NOT attisdropped ORDER BY n, "
    "attnum";

// The row of a system column is written once, when its table is created.
constexpr std::string_view parts_statement =
    ", tree(n, oid, attached_by, attached_at) AS (SELECT n, oid, NULL::text, NULL::text FROM wanted"
    "  UNION ALL SELECT n, inhrelid, i.xmin::text, i.cmin::text FROM tree JOIN pg_inherits i ON inhparent = "
    "oid)"
    " SELECT n, oid, format('%s.%I', relnamespace::regnamespace, relname), relkind, relpersistence = 'p',"
    " relfilenode, attached_by, attached_at, (SELECT xmin FROM pg_attribute WHERE attrelid = oid AND attnum "
    "= -1),"
    " relreplident = 'f',"
    " (SELECT json_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid"
    "  AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) WHERE indrelid = oid AND indisvalid AND "
    "indimmediate"
    "  AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END),"
    " (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = oid AND atthasmissing)"
    " FROM tree JOIN pg_class USING (oid) ORDER BY n, attached_by IS NOT NULL, oid";

std::string with_wanted(std::span<const CapturedTable> tables) {
  std::vector<std::string> schemas;
  std::vector<std::string> names;
  for (const CapturedTable& table : tables) {
    schemas.push_back(table.source.schema);
    names.push_back(table.source.table);
  }
  // Not by to_regclass, which fails for a schema that the role may not use.
  return fmt::format(
      "WITH RECURSIVE wanted(n, oid) AS (SELECT n - 1, c.oid FROM unnest({}, {}) WITH ORDINALITY t(s, t, n)"
      " JOIN pg_class c ON relname = t::name WHERE CASE s WHEN '' THEN pg_table_is_visible(c.oid)"
      " ELSE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = s::name) END)",
      text_array(schemas), text_array(names));
}

/// The first row of a table counts.
std::string memberships_statement(const SlotNames& names, int server_version) {
  const bool has_filters = server_version >= 150000;
  const std::string by_schema =
      " UNION ALL SELECT n, pnpubid, s.oid, holder, false FROM holders JOIN pg_class c ON c.oid = holder"
      " JOIN pg_publication_namespace s ON pnnspid = relnamespace";
  return fmt::format(
      ", holders(n, holder) AS (SELECT n, oid FROM wanted{0}),"
      " entries(n, publication, entry, holder, is_partial) AS ("
      " SELECT n, prpubid, r.oid, holder, {1} FROM holders JOIN pg_publication_rel r ON prrelid = holder"
      " UNION ALL SELECT n, p.oid, p.oid, holder, false FROM holders, pg_publication p WHERE puballtables{2})"
      " SELECT n, array_position({3}, pubname::text) - 1, entry || ':' || p.xmin,"
      " pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubinsert, bool_or(is_partial) OVER same, "
      "pubviaroot,"
      " pubviaroot AND bool_or(holder <> w.oid) OVER same"
      " FROM entries JOIN wanted w USING (n) JOIN pg_publication p ON p.oid = publication"
      " WHERE pubname = ANY ({3}) WINDOW same AS (PARTITION BY n, publication) ORDER BY 1, 2, entry",
      // In our own publications every table is listed itself, so that it can be taken out alone.
      names.owns_publications ? "" : " UNION SELECT n, relid::oid FROM wanted, pg_partition_ancestors(oid)",
      has_filters ? "prqual IS NOT NULL OR prattrs IS NOT NULL" : "false", has_filters ? by_schema : "",
      text_array(names.publications));
}

std::vector<std::string> names_in(const Result& rows, size_t row, size_t column) {
  return rows.is_null(row, column) ? std::vector<std::string>()
                                   : Json::parse(rows.text(row, column)).as_strings();
}

void take_table(const Result& rows, size_t row, TableFacts& table) {
  table = {.schema = rows.text(row, 1),
           .is_readable = rows.boolean(row, 2),
           .is_owned = rows.boolean(row, 3),
           .has_row_security = rows.boolean(row, 4),
           .last_column = static_cast<int>(rows.integer(row, 5)),
           .primary_key = names_in(rows, row, 6),
           .defers_key = rows.boolean(row, 7)};
}

void take_column(const Result& rows, size_t row, TableFacts& table) {
  (rows.boolean(row, 6) ? table.generated : table.columns)
      .push_back({static_cast<int>(rows.integer(row, 1)), rows.text(row, 2),
                  static_cast<Oid>(rows.integer(row, 3)), static_cast<int32_t>(rows.integer(row, 4)),
                  rows.integer(row, 5), rows.text(row, 7)});
}

void take_part(const Result& rows, size_t row, TableFacts& table) {
  table.parts.push_back({.oid = static_cast<Oid>(rows.integer(row, 1)),
                         .name = rows.text(row, 2),
                         .kind = rows.text(row, 3)[0],
                         .is_logged = rows.boolean(row, 4),
                         .file = static_cast<Oid>(rows.integer(row, 5)),
                         .attached_by = rows.integer(row, 6),
                         .attached_at = rows.integer(row, 7),
                         .created_by = rows.integer(row, 8),
                         .has_full_identity = rows.boolean(row, 9),
                         .identity = names_in(rows, row, 10),
                         .backfilled = names_in(rows, row, 11)});
}

void take_membership(const Result& rows, size_t row, TableFacts& table) {
  if (table.membership) return;
  table.membership = {.publication = static_cast<size_t>(rows.integer(row, 1)),
                      .token = rows.text(row, 2),
                      .has_all_changes = rows.boolean(row, 3),
                      .has_inserts = rows.boolean(row, 4),
                      .is_partial = rows.boolean(row, 5),
                      .is_via_root = rows.boolean(row, 6),
                      .is_via_ancestor = rows.boolean(row, 7)};
}

CatalogFacts run_fact_statements(Connection& connection, const SlotNames& names,
                                 std::span<const CapturedTable> tables, bool begins,
                                 const CancelToken& cancel) {
  const std::vector<Result> results = connection.run(
      fmt::format("{0}{1}{2}; {1}{3}; {1}{4}; {1}{5}; SELECT pg_current_wal_insert_lsn(){6}",
                  begins ? "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " : "", with_wanted(tables),
                  tables_statement, columns_statement, parts_statement,
                  memberships_statement(names, connection.server_version()), begins ? "; COMMIT" : ""),
      cancel);
  CatalogFacts facts{std::vector<std::optional<TableFacts>>(tables.size()),
                     parse_lsn(results.at(4).text(0, 0))};
  size_t statement = 0;
  for (const auto take : {take_table, take_column, take_part, take_membership}) {
    const Result& rows = results[statement++];
    for (size_t row = 0; row < rows.rows(); ++row) {
      std::optional<TableFacts>& table = facts.tables.at(rows.integer(row, 0));
      if (take == take_table) table.emplace();
      if (table) take(rows, row, *table);
    }
  }
  // Whether a name is visible does not keep to the snapshot, so a table may go between two statements.
  for (std::optional<TableFacts>& table : facts.tables) {
    if (table && table->parts.empty()) table.reset();
  }
  return facts;
}

}  // namespace

bool TableFacts::can_publish_updates() const {
  // A new partition inherits the primary key, and no other replica identity.
  if (is_partitioned() && (primary_key.empty() || defers_key)) return false;
  return std::ranges::all_of(parts,
                             [](const PartFacts& part) { return part.kind == 'p' || part.has_identity(); });
}

CatalogFacts fetch_facts(Connection& connection, const SlotNames& names,
                         std::span<const CapturedTable> tables, const CancelToken& cancel) {
  return run_fact_statements(connection, names, tables, false, cancel);
}

CatalogFacts fetch_facts(StreamControl& control, std::span<const CapturedTable> tables) {
  return control.use([&](Connection& connection) {
    return run_fact_statements(connection, control.names(), tables, true, control.cancel());
  });
}

}  // namespace inlet::postgres
