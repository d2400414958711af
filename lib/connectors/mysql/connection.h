#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "connectors/mysql/login.h"
#include "connectors/mysql/types.h"
#include "connectors/sql/pool.h"
#include "task/task.h"

struct st_mysql_stmt;  // NOLINT(readability-identifier-naming): the library's name

namespace inlet::mysql {

/// `name`
std::string quote_name(std::string_view name);
/// A string constant that means the same under every sql_mode.
std::string quote_literal(std::string_view text);

/// The rows that one statement gave, as text.
struct Result {
  /// Empty for NULL, or if there is no such column.
  std::string text(size_t row, std::string_view column) const;
  std::string text(size_t row, size_t column) const { return rows.at(row).at(column).value_or(""); }
  /// 0 for NULL.
  template <class Column>
  int64_t integer(size_t row, Column column) const {
    return std::strtoll(text(row, column).c_str(), nullptr, 10);
  }

  std::vector<std::string> names;
  std::vector<std::vector<std::optional<std::string>>> rows;
};

/// One session in UTC, used by one thread at a time. Text is UTF-8. Every wait ends when its token is
/// cancelled. Destroying it ends what the server is doing for it.
class Connection : public sql::Pooled {
 public:
  /// `side` is the kind of the server's refusals: source or destination. A source's session is read-only.
  Connection(Address address, ErrorKind side, const CancelToken& cancel);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  /// The way to borrow one.
  static sql::Account account_of(const Endpoint& endpoint, ErrorKind side);
  bool reset(const CancelToken& cancel) override;
  bool resume(const CancelToken& cancel) override;

  struct Server {
    bool is_mariadb = false;
    /// As in 80402.
    unsigned long version = 0;
    /// The same under any host name, and after a restart.
    std::string id;
    /// Its own host name and port.
    std::string instance;
    /// The session's default, or empty.
    std::string database;
    bool ignores_case = false;
    bool has_backslash_escapes = true;
    uint64_t packet_bytes_max = 0;

    /// What Field::declared starts with.
    std::string_view prefix() const { return is_mariadb ? "mariadb:" : "mysql:"; }
  };
  const Server& server() const { return server_; }
  /// Alive, with no statement under way, and in no transaction.
  bool is_idle() const;

  /// Runs statements in one round trip. Gives a result for each that returns rows.
  std::vector<Result> run(std::string_view statements, const CancelToken& cancel);
  /// The two halves of run, between which the server works alone.
  void send(std::string_view statements, const CancelToken& cancel);
  std::vector<Result> receive(const CancelToken& cancel);
  /// Of the last statement. An UPDATE counts the rows that it matched.
  uint64_t affected_rows() const;
  unsigned warnings() const;

  /// The columns that a statement would give. It is not run.
  std::vector<ResultColumn> describe(const std::string& statement, const CancelToken& cancel);
  /// Starts a query whose rows come in the binary protocol, and gives their columns.
  std::vector<ResultColumn> start_rows(const std::string& statement, const CancelToken& cancel);
  /// The next row's packet, valid until the next call. Empty once the rows have ended well.
  std::string_view read_row(const CancelToken& cancel);

  /// Sends COM_BINLOG_DUMP, after which the session serves nothing but read_event and must not be pooled.
  void start_dump(std::string_view request, const CancelToken& cancel);
  /// Valid until the next call. Empty when the server sends no more.
  std::string_view read_event(const CancelToken& cancel);

 private:
  class Call;

  void set_up(const CancelToken& cancel);
  void prepare(const std::string& statement, const Call& call);
  Result take_result(const Call& call);
  void end_rows(std::string_view packet);
  void kill_on_server() const noexcept;

  Address address_;
  ErrorKind side_;
  /// Before the handle, so that it is freed after it, when the library no longer reads its rows to the end.
  std::unique_ptr<st_mysql_stmt, void (*)(st_mysql_stmt*)> statement_;
  Handle handle_;
  Server server_;
  uint64_t session_id_ = 0;
  bool is_tcp_ = false;
  /// The server may be working on a statement.
  bool is_busy_ = false;
  uint64_t streamed_bytes_ = 0;
};

}  // namespace inlet::mysql
