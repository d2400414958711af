#include "connectors/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <cstdlib>

#include "base/text.h"
#include "connectors/postgres/errors.h"
#include "connectors/postgres/login.h"
#include "connectors/sql/statement.h"

namespace inlet::postgres {

std::string quote_literal(std::string_view text) {
  sql::refuse_nul(text);
  return "E" + enclose(replace_all(text, "\\", "\\\\"), '\'');
}

Result::Result(pg_result* result) : result_(result, PQclear) {}

size_t Result::rows() const { return PQntuples(result_.get()); }
size_t Result::columns() const { return PQnfields(result_.get()); }
uint64_t Result::rows_changed() const { return std::strtoull(PQcmdTuples(result_.get()), nullptr, 10); }
std::string Result::name(size_t column) const { return PQfname(result_.get(), column); }
Oid Result::type(size_t column) const { return PQftype(result_.get(), column); }
int32_t Result::type_modifier(size_t column) const { return PQfmod(result_.get(), column); }
Oid Result::origin_table(size_t column) const { return PQftable(result_.get(), column); }
int Result::origin_column(size_t column) const { return PQftablecol(result_.get(), column); }

bool Result::is_null(size_t row, size_t column) const { return PQgetisnull(result_.get(), row, column) != 0; }

std::string_view Result::bytes(size_t row, size_t column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

std::string Result::text(size_t row, size_t column) const {
  return is_null(row, column) ? "" : PQgetvalue(result_.get(), row, column);
}

int64_t Result::integer(size_t row, size_t column) const {
  return std::strtoll(text(row, column).c_str(), nullptr, 10);
}

Connection::Connection(const std::string& url, Role role, const CancelToken& cancel)
    : connection_(log_in(url, role == Role::destination ? "inlet destination" : reader_application,
                         role == Role::replication, cancel),
                  PQfinish),
      role_(role) {
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(connection_.get(), 1) != 0) throw lost();
  is_tcp_ = *PQhostaddr(connection_.get()) != '\0';
  set_up(cancel);
}

void Connection::set_up(const CancelToken& cancel) {
  const auto reports = [&](const char* name, std::string_view value) {
    const char* reported = PQparameterStatus(connection_.get(), name);
    return reported != nullptr && reported == value;
  };
  // Asked for UTF-8, such a server would fail a whole statement at the first invalid byte.
  has_valid_text_ = !reports("server_encoding", "SQL_ASCII");
  if (!has_valid_text_) run("SET client_encoding = SQL_ASCII", cancel);
  if (reports("standard_conforming_strings", "off")) run("SET standard_conforming_strings = on", cancel);
}

Connection::~Connection() {
  if (PQtransactionStatus(connection_.get()) == PQTRANS_ACTIVE) cancel_statement(connection_.get());
}

bool Connection::reset(const CancelToken& cancel) {
  if (!is_idle()) return false;
  run("DISCARD ALL", cancel);
  set_up(cancel);
  return true;
}

// An idle session is sent nothing but its end.
bool Connection::resume(const CancelToken& /*cancel*/) { return !wait_for(POLLIN, 0); }

int Connection::greeted_pid() const { return PQbackendPID(connection_.get()); }

std::string Connection::address() const {
  const pg_conn* handle = connection_.get();
  return fmt::format("{}:{}/{}", is_tcp_ ? PQhostaddr(handle) : PQhost(handle), PQport(handle), PQdb(handle));
}

int Connection::server_version() const { return PQserverVersion(connection_.get()); }

bool Connection::is_idle() const {
  return !has_dropped_statements_ && PQtransactionStatus(connection_.get()) == PQTRANS_IDLE;
}

std::vector<Result> Connection::run(const std::string& statements, const CancelToken& cancel) {
  send(statements, cancel);
  return finish(cancel);
}

Result Connection::execute(const std::string& statement, const std::vector<std::string>& values,
                           const CancelToken& cancel) {
  std::vector<Parameter> parameters;
  parameters.reserve(values.size());
  for (const std::string& value : values) parameters.push_back({value});
  return execute_typed(statement, parameters, false, cancel);
}

Result Connection::execute_typed(const std::string& statement, const std::vector<Parameter>& parameters,
                                 bool gives_binary, const CancelToken& cancel) {
  cancel.check();
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
  for (const auto& [value, type, is_binary] : parameters) {
    if (value && !is_binary) sql::refuse_nul(*value);
    types.push_back(type);
    values.push_back(value ? value->c_str() : nullptr);
    lengths.push_back(value ? static_cast<int>(value->size()) : 0);
    formats.push_back(is_binary ? 1 : 0);
  }
  if (PQsendQueryParams(connection_.get(), statement.c_str(), static_cast<int>(values.size()), types.data(),
                        values.data(), lengths.data(), formats.data(), gives_binary ? 1 : 0) == 0)
    throw lost();
  flush(cancel);
  PGresult* result = next_result(cancel);
  Result owner(result);
  if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK)
    throw refusal(result);
  finish(cancel);
  return owner;
}

void Connection::start_copy(const std::string& statements, const CancelToken& cancel,
                            const std::function<void(const Result&)>& look) {
  send(statements, cancel);
  copied_bytes_ = copied_at_nap_ = 0;
  for (;;) {
    PGresult* result = next_result(cancel);
    const Result owner(result);
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_IN || status == PGRES_COPY_BOTH) return;
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) throw refusal(result);
    if (status == PGRES_TUPLES_OK && look) look(owner);
  }
}

bool Connection::read_copy(Buffer& out, const CancelToken& cancel) {
  CopyStep step{};
  while ((step = poll_copy(out, cancel)) == CopyStep::nothing_yet) receive_copy_data(cancel);
  return step == CopyStep::message;
}

Connection::CopyStep Connection::poll_copy(Buffer& out, const CancelToken& cancel) {
  char* message = nullptr;
  const int length = PQgetCopyData(connection_.get(), &message, 1);
  if (length > 0) [[likely]] {
    const std::unique_ptr<char, void (*)(void*)> owner(message, PQfreemem);
    out.append({message, static_cast<size_t>(length)});
    copied_bytes_ += length;
    return CopyStep::message;
  }
  if (length == 0) return CopyStep::nothing_yet;
  if (length != -1) throw lost();
  finish(cancel);
  return CopyStep::end;
}

void Connection::write_copy(std::string_view data, const CancelToken& cancel) {
  // libpq moves all that is unsent after each write to the socket, so it is given little at a time.
  constexpr size_t piece_max = 256 << 10;
  for (size_t at = 0; at < data.size(); at += piece_max) {
    const std::string_view piece = data.substr(at, piece_max);
    if (PQputCopyData(connection_.get(), piece.data(), static_cast<int>(piece.size())) != 1) throw lost();
    flush(cancel);
  }
}

void Connection::end_copy(const CancelToken& cancel) {
  end_writing(cancel);
  finish(cancel);
}

void Connection::end_writing(const CancelToken& cancel) {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) throw lost();
  flush(cancel);
}

void Connection::send(const std::string& statements, const CancelToken& cancel) {
  // Statements that are never sent may be settings, which a later borrower would count on.
  has_dropped_statements_ = true;
  cancel.check();
  if (PQsendQuery(connection_.get(), statements.c_str()) == 0) throw lost();
  has_dropped_statements_ = false;
  flush(cancel);
}

void Connection::flush(const CancelToken& cancel) {
  while (const int unsent = PQflush(connection_.get())) {
    if (unsent < 0) throw lost();
    cancel.check();
    if (wait_for(POLLIN | POLLOUT, CancelToken::poll_ms)) receive();
  }
}

pg_result* Connection::next_result(const CancelToken& cancel) {
  while (PQisBusy(connection_.get()) != 0) {
    cancel.check();
    if (wait_for(POLLIN, CancelToken::poll_ms)) receive();
  }
  return PQgetResult(connection_.get());
}

std::vector<Result> Connection::finish(const CancelToken& cancel) {
  std::vector<Result> results;
  while (PGresult* result = next_result(cancel)) {
    Result owner(result);
    if (PQresultStatus(result) == PGRES_TUPLES_OK) {
      results.push_back(std::move(owner));
    } else if (PQresultStatus(result) != PGRES_COMMAND_OK) {
      throw refusal(result);
    }
  }
  return results;
}

bool Connection::wait_for(short events, int timeout_ms) {
  pollfd socket = {PQsocket(connection_.get()), events, 0};
  if (socket.fd < 0) throw lost();
  return poll(&socket, 1, timeout_ms) > 0;
}

void Connection::receive() {
  if (PQconsumeInput(connection_.get()) == 0) throw lost();
}

void Connection::receive_copy_data(const CancelToken& cancel, int nap_ms_max) {
  // The server sends 8 KiB at a time, and waking for each piece costs both sides more than decoding it. So a
  // long COPY lets pieces pile up, where the socket has room for them.
  constexpr uint64_t long_copy_bytes = 256 << 10;
  constexpr uint64_t pile_bytes_max = 4 << 20;
  cancel.check();
  if (!wait_for(POLLIN, 0)) {
    if (is_tcp_ && copied_bytes_ > long_copy_bytes) {
      const bool is_too_long = copied_bytes_ - std::exchange(copied_at_nap_, copied_bytes_) > pile_bytes_max;
      nap_ms_ = std::clamp(is_too_long ? nap_ms_ / 2 : nap_ms_ * 2, copy_nap_ms, nap_ms_max);
      poll(nullptr, 0, nap_ms_);
    }
    wait_for(POLLIN, CancelToken::poll_ms);
  }
  receive();
}

Error Connection::refusal(const pg_result* result) const {
  return role_ == Role::destination ? destination_error(result) : source_error(result);
}

Error Connection::lost() const { return lost_connection(PQerrorMessage(connection_.get())); }

std::string pinned_settings(const Connection& connection, std::string_view scope) {
  // lc_monetary is left alone: it says where the point of a stored amount is.
  std::vector<std::string_view> settings = {"TimeZone = 'UTC'",
                                            "DateStyle = ISO",
                                            "IntervalStyle = postgres",
                                            "extra_float_digits = 3",
                                            "bytea_output = hex",
                                            "statement_timeout = 0",
                                            "idle_in_transaction_session_timeout = 0"};
  if (connection.server_version() >= 110000) settings.emplace_back("jit = off");
  if (connection.server_version() >= 170000) settings.emplace_back("transaction_timeout = 0");
  std::string statements;
  for (const std::string_view setting : settings) statements += fmt::format(" SET {} {};", scope, setting);
  return statements;
}

}  // namespace inlet::postgres
