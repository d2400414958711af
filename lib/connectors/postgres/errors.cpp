#include "connectors/postgres/errors.h"

#include <libpq-fe.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"

namespace inlet::postgres {
namespace {

struct Advice {
  /// A SQLSTATE, or the start of one. The first match counts.
  std::string_view code;
  ErrorKind kind;
  bool retryable;
  std::string_view hint;
};

constexpr Advice source_advice[] = {
    {"08", ErrorKind::connection, true, "check the server and the network, then run again"},
    {"22", ErrorKind::data, false, "correct the value, or leave it out with a query"},
    {"25006", ErrorKind::config, false, "a source is only read: give a query that changes nothing"},
    {"40", ErrorKind::source, true, "run again; on a standby, turn on hot_standby_feedback"},
    {"42501", ErrorKind::source, false,
     "grant the role USAGE on the schema and SELECT on the table; under row-level security give it "
     "BYPASSRLS, or accept only the rows that it sees with --option rowSecurity=true"},
    {"42", ErrorKind::source, false, "check the query, which must be one SELECT, and the names in it"},
    {"53", ErrorKind::source, true, "the server is short of memory or disk; run again later"},
    {"55P03", ErrorKind::source, true, "run again when the session that holds the lock has finished"},
    {"57014", ErrorKind::source, true, "the server cancelled the query; run again"},
    {"57", ErrorKind::connection, true, "run again when the server is back"},
    {"", ErrorKind::source, false, "see the server's log"},
};

constexpr Advice destination_advice[] = {
    {"08", ErrorKind::connection, true, "check the server and the network, then run again"},
    {"0A", ErrorKind::destination, false,
     "change the table yourself, or keep its columns with --to-option createTable=false"},
    {"22", ErrorKind::data, false, "correct the value, or change the destination's column"},
    {"23", ErrorKind::destination, false,
     "correct the rows, or the table's constraint; to replace rows by key, use --mode upsert"},
    {"25006", ErrorKind::destination, false, "name a server that takes writes"},
    {"2B", ErrorKind::destination, false,
     "change the table yourself, or keep its columns with --to-option createTable=false"},
    {"40", ErrorKind::destination, true, "run again"},
    {"42501", ErrorKind::destination, false, "grant the role what inlet-postgres(7) lists for a destination"},
    {"53", ErrorKind::destination, true, "the server is short of memory or disk; run again later"},
    {"55P03", ErrorKind::destination, true, "run again when the session that holds the lock has finished"},
    {"57014", ErrorKind::destination, true, "the server cancelled the statement; run again"},
    {"57", ErrorKind::connection, true, "run again when the server is back"},
    {"", ErrorKind::destination, false, "see the server's log"},
};

Error advised(std::span<const Advice> advice, std::string message, const std::string& code,
              std::string_view server_hint = {}) {
  const Advice& found =
      *std::ranges::find_if(advice, [&](const Advice& entry) { return code.starts_with(entry.code); });
  const std::string_view hint = server_hint.empty() || code == "42501" ? found.hint : server_hint;
  const Error error = Error(found.kind, std::move(message), std::string(hint)).with_code(code);
  return found.retryable ? error.as_retryable() : error;
}

/// libpq's lines as one, without its advice and its repeats.
std::string one_line(std::string_view report) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(report, '\n')) {
    if (line.empty() || line.starts_with('\t')) continue;
    std::string text = replace_all(line, "  ", " ");
    if (std::ranges::find(lines, text) == lines.end()) lines.push_back(std::move(text));
  }
  return join(lines, "; ");
}

bool has_any(std::string_view report, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return report.find(phrase) != std::string_view::npos; });
}

std::string field_of(const pg_result* result, int name) {
  const char* value = PQresultErrorField(result, name);
  return value != nullptr ? value : "";
}

}  // namespace

Error source_error(const pg_result* result) {
  const std::string code = field_of(result, PG_DIAG_SQLSTATE);
  if (code.empty()) return lost_connection(PQresultErrorMessage(result));
  return advised(
      source_advice,
      fmt::format("PostgreSQL says: {} (SQLSTATE {})", field_of(result, PG_DIAG_MESSAGE_PRIMARY), code), code,
      field_of(result, PG_DIAG_MESSAGE_HINT));
}

Error destination_error(const pg_result* result) {
  const std::string code = field_of(result, PG_DIAG_SQLSTATE);
  if (code.empty()) return lost_connection(PQresultErrorMessage(result));
  // The detail names the key of a refused row, and the context its column.
  const std::string report =
      fmt::format("{}\n{}\n{}", field_of(result, PG_DIAG_MESSAGE_PRIMARY),
                  field_of(result, PG_DIAG_MESSAGE_DETAIL), field_of(result, PG_DIAG_CONTEXT));
  return advised(destination_advice, fmt::format("PostgreSQL says: {} (SQLSTATE {})", one_line(report), code),
                 code);
}

Error connect_error(std::string_view report, bool sent_password) {
  // libpq keeps no SQLSTATE for a failed login. Trying a password again could lock the account.
  const std::string message = "cannot connect to PostgreSQL: " + one_line(report);
  const bool was_cut_off =
      has_any(report, {"server closed the connection", "could not receive data", "EOF detected",
                       "terminating connection", "the database system is"});
  if (sent_password && !was_cut_off)
    return {ErrorKind::connection, message, "check the user, the password and the database's name"};
  return Error(ErrorKind::connection, message,
               "check that the server is running, and the URL's host, port, database and TLS settings")
      .as_retryable();
}

bool tells_of_no_room(std::string_view report) {
  return has_any(report, {"too many clients already", "too many connections for",
                          "remaining connection slots are reserved", "no more connections allowed",
                          "exceeds max_wal_senders"});
}

Error lost_connection(std::string_view report) {
  return advised(source_advice, "lost the connection to PostgreSQL: " + one_line(report), "08006");
}

}  // namespace inlet::postgres
