#include "connectors/mysql/connection.h"

#include <fcntl.h>
#include <mariadb/errmsg.h>
#include <mariadb/mysql.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>

#include "base/buffer.h"
#include "base/text.h"
#include "connectors/mysql/errors.h"
#include "connectors/sql/statement.h"

namespace inlet::mysql {
namespace {

/// The library's wait takes no argument of ours, so the call that this thread is in leaves them here.
struct Waiting {
  const CancelToken* cancel = nullptr;
  bool naps = false;
};
thread_local Waiting waiting;

/// Positive when the socket is ready. Outside a call, as when closing, it does not wait at all.
int wait_for_socket(my_socket socket, my_bool is_read, int /*timeout*/) {
  // The server sends 16 KiB at a time, and waking for each piece costs both sides more than decoding it.
  constexpr int nap_ms = 2;
  if (waiting.naps) poll(nullptr, 0, nap_ms);
  pollfd wanted = {socket, static_cast<short>(is_read != 0 ? POLLIN : POLLOUT), 0};
  while (waiting.cancel != nullptr && !waiting.cancel->is_cancelled()) {
    if (poll(&wanted, 1, CancelToken::poll_ms) > 0) return 1;
  }
  return 0;
}

std::vector<ResultColumn> columns_of(MYSQL_STMT* statement) {
  std::vector<ResultColumn> columns;
  const MYSQL_FIELD* fields = mariadb_stmt_fetch_fields(statement);
  columns.reserve(mysql_stmt_field_count(statement));
  for (unsigned i = 0; i < mysql_stmt_field_count(statement); ++i) columns.push_back(column_of(fields[i]));
  return columns;
}

std::string settings(const Connection::Server& server, ErrorKind side) {
  std::string statements = fmt::format(
      "SET NAMES utf8mb4; SET SESSION time_zone = '+00:00', autocommit = 1, completion_type = 0,"
      " sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0,"
      " sql_auto_is_null = 0, group_concat_max_len = 1073741824, net_write_timeout = 86400,"
      " wait_timeout = 86400, {} = 0",
      server.is_mariadb ? "max_statement_time" : "max_execution_time");
  if (!server.is_mariadb && server.version >= 80003) statements += ", information_schema_stats_expiry = 0";
  if (side == ErrorKind::source) {
    return statements + "; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";
  }
  return statements +
         ", sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_notes = 1,"
         " innodb_lock_wait_timeout = 100000000, lock_wait_timeout = 31536000;"
         " SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
}

}  // namespace

std::string quote_name(std::string_view name) { return sql::quote_name(name, '`'); }

std::string quote_literal(std::string_view text) { return fmt::format("_utf8mb4 X'{}'", to_hex(text)); }

std::string Result::text(size_t row, std::string_view column) const {
  const auto found = std::ranges::find(names, column);
  return found == names.end() ? "" : text(row, static_cast<size_t>(found - names.begin()));
}

/// Lets the library wait on this thread for as long as it lives.
class Connection::Call {
 public:
  Call(Connection& connection, const CancelToken& cancel, bool naps = false)
      : connection_(connection), cancel_(cancel) {
    waiting = {&cancel, naps};
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { waiting = {}; }

  [[noreturn]] void fail() const {
    MYSQL* handle = connection_.handle_.get();
    fail(mysql_errno(handle), mysql_error(handle));
  }
  [[noreturn]] void fail(MYSQL_STMT* statement) const {
    fail(mysql_stmt_errno(statement), mysql_stmt_error(statement));
  }

 private:
  [[noreturn]] void fail(unsigned number, const char* message) const {
    cancel_.check();
    // An error of the server's own has ended the statement.
    if (!IS_MYSQL_ERROR(number) && !IS_MARIADB_ERROR(number)) connection_.is_busy_ = false;
    throw error_of(number, message, connection_.side_);
  }

  Connection& connection_;
  const CancelToken& cancel_;
};

Connection::Connection(Address address, ErrorKind side, const CancelToken& cancel)
    : address_(std::move(address)),
      side_(side),
      statement_(nullptr, [](MYSQL_STMT* statement) { mysql_stmt_close(statement); }),
      handle_(log_in(address_, cancel)) {
  // Under TLS the library calls our wait only if the socket does not block.
  const int socket = mysql_get_socket(handle_.get());
  fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_NONBLOCK);
  mysql_optionsv(handle_.get(), MARIADB_OPT_IO_WAIT, wait_for_socket);
  const int idle_seconds = 60;
  is_tcp_ = setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds) == 0;
  set_up(cancel);
}

Connection::~Connection() {
  handle_.reset();
  if (is_busy_) kill_on_server();
}

sql::Account Connection::account_of(const Endpoint& endpoint, ErrorKind side) {
  constexpr unsigned usual_port = 3306;
  Address address = parse_address(endpoint.location);
  // A schema is a database, and stands in if the URL names none.
  if (address.database.empty()) address.database = endpoint.schema;
  const std::string server = fmt::format("{}:{}", address.host.empty() ? "localhost" : address.host,
                                         address.port == 0 ? usual_port : address.port);
  return {to_lower(address.socket.empty() ? server : address.socket),
          fmt::format("{} {} {}", name_of(side), to_hex(address.database), endpoint.location),
          [address, side](const CancelToken& cancel) {
            return std::make_unique<Connection>(address, side, cancel);
          }};
}

bool Connection::reset(const CancelToken& cancel) {
  if (!is_idle()) return false;
  {
    const Call call(*this, cancel);
    statement_.reset();
    if (mysql_reset_connection(handle_.get()) != 0) return false;
  }
  // The one thing that a reset leaves is the default database.
  const std::string database = server_.database;
  set_up(cancel);
  return server_.database == database;
}

bool Connection::resume(const CancelToken& /*cancel*/) {
  // An idle session is sent nothing but its end.
  pollfd socket = {mysql_get_socket(handle_.get()), POLLIN, 0};
  return poll(&socket, 1, 0) == 0;
}

void Connection::set_up(const CancelToken& cancel) {
  server_.is_mariadb = mariadb_connection(handle_.get()) != 0;
  server_.version = mysql_get_server_version(handle_.get());
  const Result facts =
      run(fmt::format("{}; SELECT CONNECTION_ID(), {}, CONCAT(@@hostname, ':', @@port), DATABASE(),"
                      " @@lower_case_table_names, @@max_allowed_packet, @@sql_mode",
                      settings(server_, side_),
                      server_.is_mariadb ? "CONCAT('server_id ', @@global.server_id)" : "@@server_uuid"),
          cancel)
          .at(0);
  session_id_ = facts.integer(0, 0);
  server_.id = facts.text(0, 1);
  server_.instance = facts.text(0, 2);
  server_.database = facts.text(0, 3);
  server_.ignores_case = facts.integer(0, 4) != 0;
  server_.packet_bytes_max = facts.integer(0, 5);
  server_.has_backslash_escapes = facts.text(0, 6).find("NO_BACKSLASH_ESCAPES") == std::string::npos;
}

void Connection::kill_on_server() const noexcept {
  try {
    const CancelToken patience(nullptr, 2);
    Connection killer(address_, side_, patience);
    // Behind a balancer this may be another server, where the number is someone else's.
    if (killer.server_.instance != server_.instance || killer.session_id_ <= session_id_) return;
    killer.send(fmt::format("KILL {}", session_id_), patience);
    killer.is_busy_ = false;
    killer.receive(patience);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The server stops by itself when it next writes to the closed connection.
  }
}

bool Connection::is_idle() const {
  return !is_busy_ && handle_->status == MYSQL_STATUS_READY && mysql_get_socket(handle_.get()) >= 0 &&
         (handle_->server_status & SERVER_STATUS_IN_TRANS) == 0;
}

std::vector<Result> Connection::run(std::string_view statements, const CancelToken& cancel) {
  send(statements, cancel);
  return receive(cancel);
}

void Connection::send(std::string_view statements, const CancelToken& cancel) {
  cancel.check();
  const Call call(*this, cancel);
  if (mysql_send_query(handle_.get(), statements.data(), statements.size()) != 0) call.fail();
  is_busy_ = true;
}

std::vector<Result> Connection::receive(const CancelToken& cancel) {
  const Call call(*this, cancel);
  if (mysql_read_query_result(handle_.get()) != 0) call.fail();
  std::vector<Result> results;
  for (;;) {
    if (mysql_field_count(handle_.get()) > 0) results.push_back(take_result(call));
    if (mysql_more_results(handle_.get()) == 0) break;
    // For a connection that breaks here the library gives -1, as it does for the end of the results.
    if (mysql_next_result(handle_.get()) != 0) call.fail();
  }
  is_busy_ = false;
  return results;
}

Result Connection::take_result(const Call& call) {
  const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> stored(mysql_store_result(handle_.get()),
                                                                mysql_free_result);
  if (!stored) call.fail();
  Result result;
  while (const MYSQL_FIELD* field = mysql_fetch_field(stored.get())) result.names.emplace_back(field->name);
  while (MYSQL_ROW row = mysql_fetch_row(stored.get())) {
    const unsigned long* lengths = mysql_fetch_lengths(stored.get());
    auto& values = result.rows.emplace_back(result.names.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (row[i] != nullptr) values[i].emplace(row[i], lengths[i]);
    }
  }
  return result;
}

uint64_t Connection::affected_rows() const { return mysql_affected_rows(handle_.get()); }
unsigned Connection::warnings() const { return mysql_warning_count(handle_.get()); }

void Connection::prepare(const std::string& statement, const Call& call) {
  statement_.reset(mysql_stmt_init(handle_.get()));
  if (!statement_) throw std::bad_alloc();
  is_busy_ = true;
  if (mysql_stmt_prepare(statement_.get(), statement.data(), statement.size()) != 0)
    call.fail(statement_.get());
  is_busy_ = false;
  if (mysql_stmt_field_count(statement_.get()) == 0 || mysql_stmt_param_count(statement_.get()) > 0) {
    throw Error(ErrorKind::config, "the query gives no rows, or has a ? parameter", "give one SELECT");
  }
}

std::vector<ResultColumn> Connection::describe(const std::string& statement, const CancelToken& cancel) {
  cancel.check();
  prepare(statement, Call(*this, cancel));
  return columns_of(statement_.get());
}

std::vector<ResultColumn> Connection::start_rows(const std::string& statement, const CancelToken& cancel) {
  cancel.check();
  const Call call(*this, cancel);
  prepare(statement, call);
  is_busy_ = true;
  if (mysql_stmt_execute(statement_.get()) != 0) call.fail(statement_.get());
  streamed_bytes_ = 0;
  return columns_of(statement_.get());
}

std::string_view Connection::read_row(const CancelToken& cancel) {
  constexpr uint64_t long_stream_bytes = 256 << 10;
  const Call call(*this, cancel, is_tcp_ && streamed_bytes_ > long_stream_bytes);
  // Taking packets spares the library's copy of each value into a bound buffer.
  const unsigned long length = mysql_net_read_packet(handle_.get());
  if (length == packet_error) call.fail();
  const std::string_view packet(reinterpret_cast<const char*>(handle_->net.read_pos), length);
  streamed_bytes_ += length;
  if (packet[0] == '\0') [[likely]] {
    return packet;
  }
  end_rows(packet);
  return {};
}

void Connection::start_dump(std::string_view request, const CancelToken& cancel) {
  const Call call(*this, cancel);
  if (handle_->methods->db_command(handle_.get(), COM_BINLOG_DUMP, request.data(), request.size(), 1,
                                   nullptr) != 0)
    call.fail();
}

std::string_view Connection::read_event(const CancelToken& cancel) {
  const Call call(*this, cancel);
  const unsigned long length = mysql_net_read_packet(handle_.get());
  if (length == packet_error) call.fail();
  const std::string_view packet(reinterpret_cast<const char*>(handle_->net.read_pos), length);
  return packet[0] == '\0' ? packet.substr(1) : std::string_view();
}

/// Tells the library what it would have learnt from the EOF packet.
void Connection::end_rows(std::string_view packet) {
  if (packet[0] != '\xFE' || packet.size() < 5) throw malformed_row();
  handle_->warning_count = load<uint16_t>(packet.data() + 1);
  handle_->server_status = load<uint16_t>(packet.data() + 3);
  handle_->status = MYSQL_STATUS_READY;
  statement_->state = MYSQL_STMT_FETCH_DONE;
  is_busy_ = false;
}

}  // namespace inlet::mysql
