#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/cancel.h"
#include "base/error.h"
#include "connectors/sql/pool.h"

struct pg_conn;
struct pg_result;

namespace inlet::postgres {

using Oid = uint32_t;

/// What the server lists a source's sessions as. They never write.
constexpr std::string_view reader_application = "inlet source";

/// A string constant. Throws a config error if the text holds a NUL.
std::string quote_literal(std::string_view text);

/// The rows that one statement gave, as text.
class Result {
 public:
  explicit Result(pg_result* result);

  size_t rows() const;
  size_t columns() const;
  /// By an INSERT, UPDATE or DELETE.
  uint64_t rows_changed() const;
  std::string name(size_t column) const;
  /// A domain is given as its base type, with that type's modifier.
  Oid type(size_t column) const;
  int32_t type_modifier(size_t column) const;
  /// The table and the attribute number that a column comes straight from, or 0.
  Oid origin_table(size_t column) const;
  int origin_column(size_t column) const;

  bool is_null(size_t row, size_t column) const;
  /// Valid while the result lives.
  std::string_view bytes(size_t row, size_t column) const;
  /// Empty for NULL.
  std::string text(size_t row, size_t column) const;
  /// 0 for NULL.
  int64_t integer(size_t row, size_t column) const;
  bool boolean(size_t row, size_t column) const { return text(row, column) == "t"; }

 private:
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

/// A statement's parameter.
struct Parameter {
  /// None for NULL.
  std::optional<std::string> value;
  /// 0 leaves it to the server.
  Oid type = 0;
  bool is_binary = false;
};

/// One session, used by one thread at a time. Text is UTF-8. Every wait ends when its token is cancelled.
/// After an exception the connection is not idle, and can only be destroyed; destroying it cancels what the
/// server is doing for it.
class Connection : public sql::Pooled {
 public:
  /// It decides the advice in errors, and what the server lists the session as, unless the user names it.
  /// For `replication` the session is a WAL sender's, which takes `run` and no `execute`.
  enum class Role : uint8_t { source, destination, replication };

  Connection(const std::string& url, Role role, const CancelToken& cancel);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  bool reset(const CancelToken& cancel) override;
  bool resume(const CancelToken& cancel) override;

  /// "host:port/database"
  std::string address() const;
  /// As in 150004.
  int server_version() const;
  /// False for an SQL_ASCII database, whose text is any bytes at all.
  bool has_valid_text() const { return has_valid_text_; }
  /// Alive, and in no transaction.
  bool is_idle() const;

  /// Runs statements in one round trip. Gives a result for each that returns rows.
  std::vector<Result> run(const std::string& statements, const CancelToken& cancel);

  /// Runs one statement, with text for its parameters.
  Result execute(const std::string& statement, const std::vector<std::string>& values,
                 const CancelToken& cancel);
  Result execute_typed(const std::string& statement, const std::vector<Parameter>& parameters,
                       bool gives_binary, const CancelToken& cancel);

  /// Runs statements up to a COPY or START_REPLICATION, and starts that. `look` is given the result of
  /// each before it that returns rows.
  void start_copy(const std::string& statements, const CancelToken& cancel,
                  const std::function<void(const Result&)>& look = {});
  /// Appends the COPY's next message, which is one row. Returns false once the COPY has ended well.
  bool read_copy(Buffer& out, const CancelToken& cancel);
  enum class CopyStep : uint8_t { message, nothing_yet, end };
  /// As read_copy, but takes only what has been received.
  CopyStep poll_copy(Buffer& out, const CancelToken& cancel);
  static constexpr int copy_nap_ms = 2;
  /// Waits a short while for more, and lets it pile up for at most so long.
  void receive_copy_data(const CancelToken& cancel, int nap_ms_max = copy_nap_ms);

  void write_copy(std::string_view data, const CancelToken& cancel);
  /// Throws if the server refused any of what was written.
  void end_copy(const CancelToken& cancel);
  /// Ends our side of a copy that goes both ways. The server's side is still to be read.
  void end_writing(const CancelToken& cancel);

 protected:
  /// The process id that the server gave at login.
  int greeted_pid() const;
  /// Takes the results that are left. After a statement was refused, that makes the connection usable again.
  std::vector<Result> finish(const CancelToken& cancel);

 private:
  void set_up(const CancelToken& cancel);
  void send(const std::string& statements, const CancelToken& cancel);
  void flush(const CancelToken& cancel);
  Error refusal(const pg_result* result) const;
  /// Null after the last.
  pg_result* next_result(const CancelToken& cancel);
  bool wait_for(short events, int timeout_ms);
  void receive();
  Error lost() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  Role role_;
  bool has_valid_text_ = true;
  bool is_tcp_ = false;
  bool has_dropped_statements_ = false;
  uint64_t copied_bytes_ = 0;
  uint64_t copied_at_nap_ = 0;
  int nap_ms_ = copy_nap_ms;
};

/// Statements, each ending in a semicolon, that fix the text of values and lift time limits. They are LOCAL
/// to a transaction by default, so that none stays behind in a pooler's session.
std::string pinned_settings(const Connection& connection, std::string_view scope = "LOCAL");

}  // namespace inlet::postgres
