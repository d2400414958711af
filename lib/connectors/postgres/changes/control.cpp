#include "connectors/postgres/changes/control.h"

#include "base/text.h"
#include "base/time.h"

namespace inlet::postgres {
namespace {

constexpr double control_pause_seconds = 0.02;
constexpr double slot_wait_seconds = 3;

/// A session of ours may be idle for long, and waits for the source's own transactions.
void pin_stream_session(Connection& connection, const CancelToken& cancel) {
  connection.run(pinned_settings(connection, "SESSION") + " SET lock_timeout = 0;" +
                     (connection.server_version() >= 140000 ? " SET idle_session_timeout = 0" : ""),
                 cancel);
}

}  // namespace

SlotNames::SlotNames(const StreamName& name)
    : slot(name.slot.empty() ? "inlet_" + name.id : name.slot),
      owns_slot(name.slot.empty()),
      publications{name.publication},
      owns_publications(name.publication.empty()) {
  if (owns_publications) publications = {"inlet_" + name.id, "inlet_" + name.id + "_inserts"};
}

SourceConnection& StreamControl::connection() {
  if (connection_ && (!connection_->is_idle() || !connection_->resume(cancel_))) connection_.reset();
  if (!connection_) {
    connection_ = std::make_unique<SourceConnection>(url_, false, cancel_);
    pin_stream_session(*connection_, cancel_);
  }
  return *connection_;
}

std::vector<Result> StreamControl::run(const std::string& statements) {
  return use([&](Connection& connection) { return connection.run(statements, cancel_); });
}

int StreamControl::server_version() {
  return use([](Connection& connection) { return connection.server_version(); });
}

std::optional<SlotFacts> StreamControl::fetch_slot() {
  const Result slot = query(
      "SELECT plugin = 'pgoutput' AND database = current_database() AND NOT temporary, wal_status = 'lost',"
      " coalesce(confirmed_flush_lsn, '0/0'), coalesce(restart_lsn, '0/0'), pg_current_wal_insert_lsn()"
      " FROM pg_replication_slots WHERE slot_name = " +
      quote_literal(names_.slot));
  if (slot.rows() == 0) return std::nullopt;
  return SlotFacts{slot.boolean(0, 0), slot.boolean(0, 1), parse_lsn(slot.text(0, 2)),
                   parse_lsn(slot.text(0, 3)), parse_lsn(slot.text(0, 4))};
}

std::vector<std::string> StreamControl::fetch_own_streams() {
  const Result slots = query(
      "SELECT substr(slot_name, length('inlet_') + 1) FROM pg_replication_slots"
      " WHERE starts_with(slot_name, 'inlet_') AND database = current_database() AND NOT temporary");
  std::vector<std::string> ids(slots.rows());
  for (size_t row = 0; row < ids.size(); ++row) ids[row] = slots.text(row, 0);
  return ids;
}

Lsn StreamControl::fetch_end() {
  const Result ends = query("SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()");
  const Lsn written = parse_lsn(ends.text(0, 0));
  if (written <= parse_lsn(ends.text(0, 1))) return written;
  // Only flushed log is decoded, and an idle server may leave the rest for long. A commit of ours takes it
  // along: at once if it has written something, and otherwise at the WAL writer's next round.
  try {
    run("BEGIN READ WRITE; SET LOCAL synchronous_commit = local;"
        " SELECT pg_logical_emit_message(true, 'inlet', ''); COMMIT");
  } catch (const Error& error) {
    if (error.code() != "42501") throw;
    run("SELECT txid_current()");
  }
  return written;
}

void StreamControl::await_visibility(uint32_t transaction) {
  const std::string running = fmt::format(
      "SELECT 1 FROM pg_locks WHERE transactionid = '{}' AND mode = 'ExclusiveLock'", transaction);
  while (query(running).rows() > 0) cancel_.sleep(control_pause_seconds);
}

void StreamControl::when_slot_is_free(const std::function<void()>& step) const {
  const double deadline = steady_seconds() + slot_wait_seconds;
  for (;; cancel_.sleep(control_pause_seconds)) {
    try {
      return step();
    } catch (const Error& error) {
      if (error.code() != "55006") throw;
      if (steady_seconds() < deadline) continue;
      throw StreamBusy(Error(ErrorKind::source, error.message(), "run again when its reader has finished")
                           .with_code(error.code())
                           .as_retryable());
    }
  }
}

std::string text_array(const std::vector<std::string>& items) {
  std::vector<std::string> literals;
  literals.reserve(items.size());
  for (const std::string& item : items) literals.push_back(quote_literal(item));
  return fmt::format("ARRAY[{}]::pg_catalog.text[]", join(literals, ", "));
}

std::unique_ptr<Connection> open_sender(const std::string& url, const CancelToken& cancel) {
  auto connection = std::make_unique<Connection>(url, Connection::Role::replication, cancel);
  pin_stream_session(*connection, cancel);
  return connection;
}

}  // namespace inlet::postgres
