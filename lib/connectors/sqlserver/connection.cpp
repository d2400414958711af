#include "connectors/sqlserver/connection.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "connectors/odbc/connection.h"
#include "connectors/sqlserver/dblib/transport.h"
#include "connectors/sqlserver/errors.h"
#include "connectors/sqlserver/odbc_transport.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

/// db-lib starts with the defaults of its day: large values cut at 4,096 bytes, padding dropped, overflows as
/// NULL.
constexpr std::string_view session_settings =
    "SET ANSI_NULLS, ANSI_NULL_DFLT_ON, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL,"
    " QUOTED_IDENTIFIER, XACT_ABORT ON; SET IMPLICIT_TRANSACTIONS, NOCOUNT, NUMERIC_ROUNDABORT OFF;"
    " SET TEXTSIZE 2147483647; SET LOCK_TIMEOUT -1; SET TRANSACTION ISOLATION LEVEL READ COMMITTED;";

Connection::Server fetch_server(Connection& connection, const CancelToken& cancel) {
  const TextRow row =
      connection
          .run(
              "SELECT DB_NAME(), SCHEMA_NAME(), CAST(SERVERPROPERTY('ServerName') AS nvarchar(128)),"
              " CAST(SERVERPROPERTY('EngineEdition') AS int), CASE WHEN N'a' = N'A' THEN 1 ELSE 0 END,"
              " d.snapshot_isolation_state, d.is_read_committed_snapshot_on, d.service_broker_guid,"
              " CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(128)), d.is_read_only"
              " FROM (SELECT 1 AS one) AS o LEFT JOIN sys.databases AS d ON d.name = DB_NAME()",
              cancel)
          .at(0);
  constexpr int64_t last_boxed_edition = 4;
  const bool is_azure = integer_of(row[3]) > last_boxed_edition;
  // An availability group's replicas have names of their own, and one database. Azure keeps the name.
  const bool has_guid = !is_azure && row[7].find_first_not_of("0-") != npos;
  const bool is_replica = row[8] == "READ_ONLY" && row[9] != "1";
  return {.database = row[0],
          .default_schema = row[1].empty() ? "dbo" : row[1],
          .id = has_guid ? row[7] : to_lower(row[2]),
          .is_azure = is_azure,
          .ignores_case = row[4] == "1",
          .allows_snapshots = row[5] == "1",
          .reads_snapshots = row[6] == "1" || is_replica,
          .is_replica = is_replica};
}

/// Tries again while the database is unavailable, as one on Azure is while it moves or wakes.
template <class Connect>
std::unique_ptr<Connection> connect_patiently(const Connect& connect, double seconds_max,
                                              const CancelToken& cancel) {
  const double deadline = steady_seconds() + seconds_max;
  for (int attempt = 0;; ++attempt) {
    const double pause = 0.125 * (1 << std::min(attempt, 6));
    try {
      return std::make_unique<Connection>(connect(), cancel);
    } catch (const Error& error) {
      if (!is_passing(error) || steady_seconds() + pause > deadline) throw;
    }
    cancel.sleep(pause);
  }
}

}  // namespace

int64_t integer_of(const std::string& text) { return std::strtoll(text.c_str(), nullptr, 10); }

std::string text_of(const SentColumn& column, const Cell& cell) {
  std::string text;
  if (cell.is_null) return text;
  switch (column.wire) {
    case Wire::integer:
    case Wire::decimal:
      append_decimal(text, cell.number, column.wire == Wire::decimal ? column.scale : 0);
      return text;
    case Wire::real: return fmt::format("{}", cell.real);
    case Wire::moment: return format_ticks(static_cast<int64_t>(cell.number));
    case Wire::text: return std::string(cell.bytes);
    case Wire::binary: break;
  }
  return to_hex(cell.bytes);
}

Connection::Connection(std::unique_ptr<Transport> transport, const CancelToken& cancel)
    : transport_(std::move(transport)) {
  database_ = run(fmt::format("{} SELECT DB_NAME()", session_settings), cancel).at(0).at(0);
}

const Connection::Server& Connection::server(const CancelToken& cancel) {
  if (!server_) server_ = fetch_server(*this, cancel);
  return *server_;
}

sql::Account Connection::account_of(const Endpoint& endpoint, ErrorKind side) {
  const std::string key =
      fmt::format("sqlserver {} {} {}", name_of(side), quote_name(endpoint.database), endpoint.location);
  if (endpoint.location.starts_with(odbc_prefix)) {
    const odbc::Login login = odbc_login_of(endpoint);
    return {odbc::Connection::account_of(login, odbc::Role::destination).server, key,
            [login, side](const CancelToken& cancel) {
              return connect_patiently([&] { return connect_through_odbc(login, side, cancel); },
                                       Address().connect_timeout_seconds, cancel);
            }};
  }
  const Address address = parse_address(endpoint);
  return {address.server(), key, [address, side](const CancelToken& cancel) {
            return connect_patiently([&] { return dblib::connect(address, side, cancel); },
                                     address.connect_timeout_seconds, cancel);
          }};
}

bool Connection::reset(const CancelToken& cancel) {
  if (!is_idle() || is_spoiled_) return false;
  // A trigger or a procedure may have left a transaction open.
  return run(fmt::format("{} SELECT DB_NAME(), @@TRANCOUNT", session_settings), cancel).at(0) ==
         TextRow{database_, "0"};
}

bool Connection::resume(const CancelToken& cancel) { return !run("SELECT 1", cancel).empty(); }

std::vector<TextRow> Connection::run(const std::string& batch, const CancelToken& cancel) {
  std::vector<TextRow> rows;
  for (auto columns = start_rows(batch, cancel); !columns.empty();
       columns = transport_->next_result(cancel)) {
    rows.clear();
    for (std::vector<Cell> cells(columns.size()); transport_->fetch(cells, cancel) != Fetched::end;) {
      TextRow& row = rows.emplace_back();
      for (size_t i = 0; i < cells.size(); ++i) row.push_back(text_of(columns[i], cells[i]));
    }
  }
  is_busy_ = false;
  return rows;
}

uint64_t Connection::change_rows(const std::string& statement, const CancelToken& cancel) {
  run(statement, cancel);
  if (!transport_->has_ignored_duplicates()) return transport_->rows_changed();
  throw Error(ErrorKind::destination, "SQL Server left out rows whose key repeats",
              "look for an index of the table that has IGNORE_DUP_KEY")
      .with_code(std::to_string(ignored_duplicate));
}

void Connection::begin(bool is_snapshot, const CancelToken& cancel) {
  run(is_snapshot ? "SET TRANSACTION ISOLATION LEVEL SNAPSHOT; BEGIN TRANSACTION" : "BEGIN TRANSACTION",
      cancel);
  is_in_transaction_ = true;
}

void Connection::commit(const CancelToken& cancel) {
  if (is_in_transaction_) run("COMMIT TRANSACTION; SET TRANSACTION ISOLATION LEVEL READ COMMITTED", cancel);
  is_in_transaction_ = false;
}

std::vector<SentColumn> Connection::start_rows(const std::string& query, const CancelToken& cancel) {
  is_busy_ = true;
  transport_->send(query, cancel);
  return transport_->next_result(cancel);
}

void Connection::end_rows(const CancelToken& cancel) {
  // An error may follow the last row.
  if (!transport_->next_result(cancel).empty())
    throw Error(ErrorKind::config, "the query gives more than one result", "give one SELECT");
  is_busy_ = false;
}

bool Connection::start_copy(const std::string& table, const CancelToken& cancel) {
  is_busy_ = true;
  copy_ = transport_->start_bulk_copy(table, cancel);
  return is_busy_ = copy_ != nullptr;
}

uint64_t Connection::finish_copy(const CancelToken& cancel) {
  const uint64_t rows = std::exchange(copy_, nullptr)->finish(cancel);
  is_busy_ = false;
  return rows;
}

}  // namespace inlet::sqlserver
