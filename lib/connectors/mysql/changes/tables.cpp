#include "connectors/mysql/changes/tables.h"

#include "connectors/mysql/spelling.h"
#include "connectors/sql/naming.h"

namespace inlet::mysql::binlog {

TableStatus fetch_captured_table(Connection& connection, const Endpoint& table, const CancelToken& cancel) {
  const std::string hint = "capture the tables that it reads, or load it by a watermark column or in full";
  if (!table.query.empty()) throw Error(ErrorKind::unsupported, "a query has no changes to capture", hint);
  const TableName name = {database_of(connection, table.schema), table.table};
  const std::optional<TableStatus> status = fetch_status(connection, name, cancel);
  if (!status) throw sql::missing_table({"", name.table}, name.schema, {});
  if (status->name.is_view)
    throw Error(ErrorKind::unsupported,
                fmt::format("the view {} has no changes to capture", quote(name.table)), hint);
  if (status->engine != "InnoDB") {
    throw Error(ErrorKind::unsupported,
                fmt::format("the engine of {} is {}, which has no snapshot to join to the log",
                            quote(name.table), status->engine),
                fmt::format("run ALTER TABLE {} ENGINE = InnoDB", status->sql()));
  }
  return *status;
}

Layout fetch_layout(Connection& connection, const TableStatus& table, const CancelToken& cancel) {
  const std::vector<Result> results = connection.run(
      fmt::format(
          "SHOW FULL COLUMNS FROM {0}; SHOW INDEX FROM {0} WHERE Key_name = 'PRIMARY';"
          " SELECT SUBSTRING_INDEX(TABLE_COLLATION, '_', 1), TABLE_TYPE FROM information_schema.TABLES"
          " WHERE TABLE_SCHEMA = {1} AND TABLE_NAME = {2}",
          table.sql(), quote_literal(table.name.schema), quote_literal(table.name.table)),
      cancel);
  const Result &columns = results.at(0), &key = results.at(1), &facts = results.at(2);
  if (facts.rows.empty()) throw sql::missing_table({"", table.name.table}, table.name.schema, {});
  if (facts.text(0, 1) == "SYSTEM VERSIONED") {
    throw Error(ErrorKind::unsupported,
                fmt::format("{} is system-versioned, and the log mixes its history with its rows",
                            quote(table.name.table)),
                "load it by a watermark column, or in full");
  }
  Layout layout = {connection.server().id, table.name.schema, table.name.table, facts.text(0, 0)};
  for (size_t row = 0; row < columns.rows.size(); ++row) {
    LayoutColumn column = {.name = columns.text(row, "Field"),
                           .type = declared_type(columns, row),
                           .is_required = columns.text(row, "Null") == "NO",
                           .counts = columns.text(row, "Extra").find("auto_increment") != npos};
    column.charset = Spelling(column.type).charset();
    // MySQL names no collation for labels that are bytes.
    if (column.charset.empty() && (column.type.starts_with("enum(") || column.type.starts_with("set(")))
      column.type += " COLLATE binary";
    if (!is_capturable(column.type)) {
      throw Error(ErrorKind::unsupported,
                  fmt::format("column {} is a {}, which cannot be read from the binary log",
                              quote(column.name), quote(column.type)),
                  fmt::format("change its type; a time in an old format needs only ALTER TABLE {} FORCE",
                              table.sql()));
    }
    layout.columns.push_back(std::move(column));
  }
  for (size_t row = 0; row < key.rows.size(); ++row) layout.key.push_back(key.text(row, "Column_name"));
  return layout;
}

bool has_committed_xa(Connection& connection, const CancelToken& cancel) {
  return connection.run("SHOW GLOBAL STATUS LIKE 'Com_xa_commit'", cancel).at(0).integer(0, 1) > 0;
}

void warn_of_cascades(Log& log, const Layout& layout, Findings& findings) {
  const Connection::Server server = log.connection().server();
  if (!server.is_mariadb && server.version >= 90600 &&
      log.query("SELECT @@innodb_native_foreign_keys").integer(0, 0) == 0)
    return;
  std::string definition;
  try {
    // MariaDB's catalog hides constraints from a user who may only read.
    definition = log.query(fmt::format("SHOW CREATE TABLE {}.{}", quote_name(layout.database),
                                       quote_name(layout.table)))
                     .text(0, 1);
  } catch (const Error& error) {
    // The log will tell what became of the table.
    if (error.kind() != ErrorKind::source) throw;
  }
  for (const std::string_view line : split(definition, '\n')) {
    const bool cascades = line.find(" CASCADE") != npos || line.find(" SET NULL") != npos;
    if (!line.starts_with("  CONSTRAINT ") || line.find(" FOREIGN KEY ") == npos || !cascades) continue;
    findings.warn(
        fmt::format("the server does not log the rows that the foreign key {} deletes or updates, so only a "
                    "refresh brings those changes",
                    trim(line.substr(13, line.find(" FOREIGN KEY ") - 13))));
  }
}

}  // namespace inlet::mysql::binlog
