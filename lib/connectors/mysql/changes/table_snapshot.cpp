#include "connectors/mysql/changes/tables.h"
#include "connectors/mysql/errors.h"
#include "connectors/mysql/scan.h"
#include "connectors/mysql/snapshot.h"
#include "connectors/mysql/watermarks.h"
#include "connectors/sql/scanning_source.h"

namespace inlet::mysql::binlog {
namespace {

/// The usual scan, begun at a place in the log that is known exactly.
class LoggedSnapshot final : public TableSnapshot {
 public:
  LoggedSnapshot(const Endpoint& table, const CancelToken& cancel)
      : log_(table, cancel),
        table_(fetch_captured_table(log_.connection(), table, cancel)),
        source_(table, cancel) {
    source_.session().start_snapshot = [this](const std::string& name, size_t count) {
      return start(name, count);
    };
  }

  Source& source() override { return source_; }
  TableMark mark() const override { return mark_; }

 private:
  using Readers = std::vector<sql::Lease<Connection>>;

  struct Begun {
    Readers readers;
    LogFile end;
  };

  Readers start(const std::string& table, size_t count) {
    constexpr int attempts_max = 10;
    const bool is_mariadb = log_.connection().server().is_mariadb;
    std::optional<Begun> begun;
    if (is_mariadb && count == 1) begun = begin_alone(table);
    for (int attempt = 1; !begun; ++attempt) {
      try {
        begun = begin_under_lock(table, count);
      } catch (const Error& error) {
        log_.cancel().check();
        if (is_mariadb) begun = begin_alone(table);
        if (begun) break;
        refuse_unless_busy(error, attempt == attempts_max);
        // Writers that were held up get time to catch up.
        log_.cancel().sleep(0.25 * attempt);
      }
    }
    mark_ = {log_.fetch_place(begun->end).position(),
             fetch_layout(*begun->readers[0], table_, log_.cancel()).to_json()};
    return std::move(begun->readers);
  }

  Readers connect(size_t count) {
    Readers readers = {source_.session().take()};
    if (count > 1) std::ranges::move(source_.session().spares(count - 1), std::back_inserter(readers));
    // PAD_CHAR_TO_FULL_LENGTH would show spaces that the log lacks.
    for (const auto& reader : readers) reader->run("SET SESSION sql_mode = ''", log_.cancel());
    return readers;
  }

  /// While no transaction has the table open for writing, each that changed it is in the log and is visible.
  Begun begin_under_lock(const std::string& table, size_t count) {
    Readers readers = connect(count);
    Connection guard(log_.address(), ErrorKind::source, log_.cancel());
    const Result end = begin_together(guard, readers, table, log_.end_query(), log_.cancel()).at(0);
    return {std::move(readers),
            end.rows.empty() ? log_.fetch_last_file() : LogFile(end.text(0, 0), end.integer(0, 1))};
  }

  /// For MariaDB.
  std::optional<Begun> begin_alone(const std::string& table) {
    Readers readers = connect(1);
    begin_snapshot(*readers[0], table, log_.cancel());
    const std::vector<Result> status = readers[0]->run(
        "SHOW STATUS LIKE 'Binlog_snapshot_file'; SHOW STATUS LIKE 'Binlog_snapshot_position'",
        log_.cancel());
    if (status.at(0).text(0, 1).empty() || has_committed_xa(*readers[0], log_.cancel())) return std::nullopt;
    return Begun{std::move(readers), LogFile(status[0].text(0, 1), status.at(1).integer(0, 1))};
  }

  void refuse_unless_busy(const Error& error, bool is_last_attempt) const {
    if (error.code() == code::database_denied) {
      throw Error(ErrorKind::config, "joining a snapshot to the binary log needs the LOCK TABLES privilege",
                  fmt::format("grant the user LOCK TABLES on {}.*", quote_name(table_.name.schema)));
    }
    const bool is_busy =
        error.kind() == ErrorKind::timeout || (error.kind() == ErrorKind::source && error.retryable());
    if (!is_busy) throw Error(error);
    if (!is_last_attempt) return;
    throw Error(ErrorKind::source,
                "a snapshot needs a moment in which no transaction is writing the table, and none came",
                "run again when the long transaction has ended")
        .as_retryable();
  }

  Log log_;
  TableStatus table_;
  sql::ScanningSource<Session, Scan> source_;
  TableMark mark_;
};

}  // namespace

std::unique_ptr<TableSnapshot> open_table_snapshot(const Endpoint& table, const CancelToken& cancel) {
  return std::make_unique<LoggedSnapshot>(table, cancel);
}

}  // namespace inlet::mysql::binlog
