#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/changes/tables.h"
#include "connectors/mysql/errors.h"

namespace inlet::mysql::binlog {
namespace {

class CaptureCheck {
 public:
  explicit CaptureCheck(Log& log) : log_(log), is_mariadb_(log.connection().server().is_mariadb) {
    const std::string user = log.query("SELECT CURRENT_USER()").text(0, 0);
    needs_lock_ = !is_mariadb_ || has_committed_xa(log.connection(), log.cancel());
    const size_t at = user.rfind('@');
    grantee_ = quote_name(user.substr(0, at)) + '@' + quote_name(user.substr(at + 1));
  }

  std::vector<ChangeStream::Obstacle> run(std::span<const CapturedTable> tables) {
    check_settings();
    check_log_rights();
    for (size_t i = 0; i < tables.size(); ++i) {
      try {
        check_table(i, tables[i]);
      } catch (const Error& error) {
        if (!is_lasting(error)) throw;
        obstacles_.push_back({i, error});
      }
    }
    return std::move(obstacles_);
  }

 private:
  static bool is_lasting(const Error& error) {
    return !error.retryable() && (error.kind() == ErrorKind::source || error.kind() == ErrorKind::config ||
                                  error.kind() == ErrorKind::unsupported);
  }

  /// Whether the server refuses it for want of a right. Any other lasting error is none of its business.
  template <class Attempt>
  static bool is_denied(const Attempt& attempt, std::initializer_list<std::string_view> codes) {
    try {
      attempt();
      return false;
    } catch (const Error& error) {
      if (!is_lasting(error)) throw;
      return std::ranges::find(codes, error.code()) != codes.end();
    }
  }

  void add(std::optional<size_t> table, std::string message, std::string hint) {
    obstacles_.push_back({table, Error(ErrorKind::config, std::move(message), std::move(hint))});
  }

  void add_right(std::optional<size_t> table, std::string_view right, std::string_view object) {
    add(table, fmt::format("capturing changes needs the {} privilege", right),
        fmt::format("run GRANT {} ON {} TO {}", right, object, grantee_));
  }

  void check_settings() {
    const Result listed = log_.query(
        "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image',"
        " 'binlog_row_metadata', 'log_slave_updates', 'log_replica_updates', 'wsrep_on')");
    for (size_t row = 0; row < listed.rows.size(); ++row)
      settings_[listed.text(row, 0)] = listed.text(row, 1);
    if (settings_["log_bin"] != "ON")
      add({}, "the server keeps no binary log",
          "put log_bin under [mysqld] in its option file, and restart it");
    if (settings_["binlog_row_metadata"].empty()) {
      return add({}, "the server is too old to log the names of columns",
                 "upgrade to MySQL 8.0 or MariaDB 10.5");
    }
    require("binlog_format", "ROW");
    require("binlog_row_image", "FULL");
    require("binlog_row_metadata", "FULL");
  }

  void require(const std::string& name, std::string_view value) {
    if (settings_[name] == value) return;
    add({}, fmt::format("{} is {}, and capturing changes needs {}", name, settings_[name], value),
        fmt::format("run SET {} {} = '{}'{}, and let the writers connect again",
                    is_mariadb_ ? "GLOBAL" : "PERSIST", name, value,
                    is_mariadb_ ? ", put it in the option file too" : ""));
  }

  void check_log_rights() {
    if (is_denied([&] { end_ = log_.query(log_.end_query()); }, {code::needs_privilege})) {
      add_right({}, "REPLICATION CLIENT", "*.*");
    } else {
      check_replica();
    }
    const LogFile file(end_.rows.empty() ? "" : end_.text(0, 0), 0);
    if (is_denied([&] { log_.fetch_place(file); }, {code::needs_privilege, code::access_denied}))
      add_right({}, "REPLICATION SLAVE", "*.*");
  }

  void check_replica() {
    const char* name =
        settings_.contains("log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
    if (settings_[name] != "OFF") return;
    const bool is_replica = is_mariadb_
                                ? log_.query("SHOW GLOBAL STATUS LIKE 'Slave_running'").text(0, 1) == "ON"
                                : !log_.query("SHOW REPLICA STATUS").rows.empty();
    if (!is_replica && settings_["wsrep_on"] != "ON") return;
    add({}, "the server does not log the changes that it gets from another",
        fmt::format("put {} under [mysqld] in its option file, and restart it", name));
  }

  void check_table(size_t index, const CapturedTable& table) {
    Connection& connection = log_.connection();
    const std::string database = database_of(connection, table.source.schema);
    const std::string name = quote_name(database) + '.' + quote_name(table.source.table);
    check_filters(index, database);
    // The right is looked for before the table, so this one need not exist, and nothing is locked.
    const std::string lock =
        fmt::format("LOCK TABLES {}._inlet_no_such_table READ; UNLOCK TABLES", quote_name(database));
    if (needs_lock_ && is_denied([&] { connection.run(lock, log_.cancel()); }, {code::database_denied}))
      add_right(index, "LOCK TABLES", quote_name(database) + ".*");
    if (table.source.query.empty() &&
        is_denied([&] { log_.query(fmt::format("SELECT * FROM {} LIMIT 0", name)); },
                  {code::database_denied, code::table_denied, code::column_denied})) {
      return add_right(index, "SELECT", name);
    }
    const Layout layout = fetch_layout(
        connection, fetch_captured_table(connection, table.source, log_.cancel()), log_.cancel());
    if (!table.appends && table.key.empty() && layout.key.empty()) {
      add(index, fmt::format("{} has no primary key to apply its changes by", quote(layout.table)),
          fmt::format("name the key's columns, or run ALTER TABLE {} ADD PRIMARY KEY (...)", name));
    }
  }

  void check_filters(size_t index, const std::string& database) {
    if (end_.rows.empty()) return;
    const std::string logged = end_.text(0, "Binlog_Do_DB"), ignored = end_.text(0, "Binlog_Ignore_DB");
    const auto lists = [&](const std::string& names) {
      return std::ranges::count(split(names, ','), database) > 0;
    };
    if (logged.empty() ? !lists(ignored) : lists(logged)) return;
    const char* option = logged.empty() ? "binlog_ignore_db" : "binlog_do_db";
    add(index, fmt::format("{} keeps the changes of {} out of the binary log", option, quote(database)),
        fmt::format("remove {} from the server's option file, and restart it", option));
  }

  Log& log_;
  bool is_mariadb_;
  bool needs_lock_;
  std::string grantee_;
  std::map<std::string, std::string> settings_;
  Result end_;
  std::vector<ChangeStream::Obstacle> obstacles_;
};

}  // namespace

std::vector<ChangeStream::Obstacle> fetch_obstacles(Log& log, std::span<const CapturedTable> tables) {
  return CaptureCheck(log).run(tables);
}

}  // namespace inlet::mysql::binlog
