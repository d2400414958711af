#include "connectors/sqlite/relation.h"

#include <sqlite3.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "connectors/sql/key_ranges.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"

namespace inlet::sqlite {
namespace {

std::string canonical_path(const Endpoint& endpoint) {
  OptionReader options(endpoint.options);
  // One thread reads a file, so these have no effect.
  sql::Partitioning::take(options);
  options.finish("an SQLite source");
  const std::string path = path_of(endpoint);
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) == nullptr) throw system_error("open", path, errno);
  return resolved;
}

std::string stem_of(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const size_t dot = name.rfind('.');
  return dot == 0 ? name : name.substr(0, dot);
}

}  // namespace

std::string path_of(const Endpoint& endpoint) {
  const std::string path = endpoint.location.substr(endpoint.location.find(':') + 1);
  return path.starts_with("//") ? path.substr(2) : path;
}

struct File::Handle : sql::Pooled {
  Handle(const std::string& path, const CancelToken& cancel)
      : database(path, SQLITE_OPEN_READONLY, ErrorKind::source) {
    database.watch(cancel);
  }

  static sql::Account account_of(const std::string& path) {
    return {path, "sqlite",
            [path](const CancelToken& cancel) { return std::make_unique<Handle>(path, cancel); }};
  }

  bool reset(const CancelToken& /*cancel*/) override {
    static const CancelToken never;
    database.watch(never);
    return sqlite3_get_autocommit(database.handle()) != 0;
  }

  bool resume(const CancelToken& cancel) override {
    database.watch(cancel);
    int has_moved = 0;
    sqlite3_file_control(database.handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    // Preparing a statement does not notice that the schema has changed; running one does.
    if (has_moved == 0) database.run("SELECT 1 FROM sqlite_master LIMIT 1");
    return has_moved == 0;
  }

  Database database;
};

File::File(const Endpoint& endpoint, const CancelToken& cancel)
    : path(canonical_path(endpoint)),
      handle(sql::borrow<Handle>(Handle::account_of(path), cancel)),
      database(handle->database) {}

std::vector<TableName> File::fetch_tables() {
  Statement rows = database.prepare(
      "SELECT name, type = 'view' FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow'"
      " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name");
  std::vector<TableName> tables;
  while (rows.step()) tables.push_back({"", std::string(rows.text(0)), rows.integer(1) != 0});
  return tables;
}

Relation::Relation(File& file, const Endpoint& endpoint) : database_(file.database) {
  const std::string stem = stem_of(file.path);
  if (!endpoint.query.empty()) {
    select_ = sql::bare_query(endpoint.query, sql::sqlite_syntax);
    if (sqlite3_bind_parameter_count(database_.prepare(fmt::format("SELECT * FROM ({})", select_)).handle()) >
        0) {
      throw Error(ErrorKind::config, "the query has a parameter", "write the value in its place");
    }
  } else if (endpoint.table.empty()) {
    throw sql::unnamed_table("SQLite");
  } else {
    // A file has no schemas, but may stand in for a database that has.
    Statement found = database_.prepare(
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name COLLATE NOCASE IN (?, ?)"
        " ORDER BY length(name) DESC",
        table_name(endpoint), endpoint.table);
    if (!found.step()) throw sql::missing_table({"", endpoint.table}, stem, file.fetch_tables());
    table_ = found.text(0);
    select_ = fmt::format("SELECT * FROM main.{}", sql::quote_name(table_));
  }
  identity_ =
      sql::identity_of("sqlite", stem, {"", table_.empty() ? endpoint.table : table_}, endpoint.query);
  identity_.server = file.path;
}

std::vector<DeclaredColumn> Relation::fetch_columns() const {
  // Preparing a statement does not notice that the schema has changed; running one does.
  database_.run("SELECT 1 FROM sqlite_master LIMIT 1");
  const Statement statement = database_.prepare(select_);
  std::vector<DeclaredColumn> columns;
  for (int i = 0; i < sqlite3_column_count(statement.handle()); ++i) {
    const char* type = sqlite3_column_decltype(statement.handle(), i);
    columns.push_back({sqlite3_column_name(statement.handle(), i), type != nullptr ? type : ""});
  }
  return columns;
}

std::vector<std::string> Relation::fetch_key() const {
  std::vector<std::string> names;
  if (table_.empty()) return names;
  Statement rows =
      database_.prepare("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", table_);
  while (rows.step()) names.emplace_back(rows.text(0));
  return names;
}

std::string Relation::with_rows(size_t count) const {
  std::vector<std::string> names;
  for (size_t i = 1; i <= count; ++i) names.push_back(fmt::format("c{}", i));
  return fmt::format("WITH inlet_rows({}) AS NOT MATERIALIZED ({})", join(names, ", "), select_);
}

}  // namespace inlet::sqlite
