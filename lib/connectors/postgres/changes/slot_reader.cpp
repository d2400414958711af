#include "connectors/postgres/changes/slot_reader.h"

#include <chrono>

#include "base/text.h"
#include "base/time.h"
#include "connectors/postgres/codec.h"
#include "connectors/postgres/errors.h"
#include "connectors/sql/statement.h"

namespace inlet::postgres {
namespace {

constexpr double heartbeat_seconds = 0.5;
constexpr double rest_seconds_max = 30;
constexpr double farewell_seconds = 2;
/// The server sends each change by itself. While it is not read, its kernel joins them into few packets.
constexpr int stream_nap_ms_max = 100;

/// The server sends a value as text if its type has no binary form, but fails if that is so only of its
/// parts.
bool publishes_binary(StreamControl& control) {
  constexpr std::string_view statement =
      "WITH RECURSIVE part(outer_type, inner_type) AS ("
      " SELECT oid, greatest(typbasetype, typelem) FROM pg_type WHERE typbasetype <> 0 OR typelem <> 0"
      " UNION ALL SELECT reltype, atttypid FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum "
      "> 0"
      " UNION ALL SELECT rngtypid, rngsubtype FROM pg_range UNION ALL SELECT rngmultitypid, rngsubtype FROM "
      "pg_range),"
      " lacking(oid) AS (SELECT outer_type FROM part JOIN pg_type t ON t.oid = inner_type WHERE typsend = 0"
      " UNION SELECT outer_type FROM part JOIN lacking ON oid = inner_type)"
      " SELECT 1 FROM pg_attribute a JOIN lacking ON oid = atttypid WHERE attrelid >= 16384 AND EXISTS ("
      " SELECT FROM pg_publication, pg_get_publication_tables(pubname::text) t"
      " WHERE pubname = ANY ({}) AND t.relid = a.attrelid) LIMIT 1";
  return control.query(fmt::format(statement, text_array(control.names().publications))).rows() == 0;
}

std::string start_statement(StreamControl& control, Lsn start) {
  std::vector<std::string> publications;
  for (const std::string& name : control.names().publications) publications.push_back(sql::quote_name(name));
  // Replication commands know no backslash escapes.
  return fmt::format(
      "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {}, binary '{}')",
      sql::quote_name(control.names().slot), format_lsn(start), enclose(join(publications, ","), '\''),
      publishes_binary(control));
}

}  // namespace

SlotReader::SlotReader(StreamControl& control, Lsn start) : cancel_(control.cancel()), position_(start) {
  const std::string statement = start_statement(control, start);
  control.when_slot_is_free([&] {
    connection_ = open_sender(control.url(), cancel_);
    connection_->start_copy(statement, cancel_);
  });
  keeper_ = std::thread([this] { keep_alive(); });
}

SlotReader::~SlotReader() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_all();
  keeper_.join();
  hang_up();
}

bool SlotReader::wake() {
  const std::scoped_lock lock(mutex_);
  resting_since_.reset();
  return connection_ != nullptr;
}

void SlotReader::rest() {
  const std::scoped_lock lock(mutex_);
  resting_since_ = steady_seconds();
}

const LogMessage* SlotReader::next() {
  const std::scoped_lock lock(mutex_);
  bytes_.clear();
  Connection::CopyStep step = connection_->poll_copy(bytes_, cancel_);
  if (step == Connection::CopyStep::nothing_yet) {
    // The keeper may never get the lock from a caller who does nothing but wait.
    if (steady_seconds() - last_status_ > heartbeat_seconds) send_status(0, false, cancel_);
    connection_->receive_copy_data(cancel_, stream_nap_ms_max);
    step = connection_->poll_copy(bytes_, cancel_);
  }
  if (step == Connection::CopyStep::nothing_yet) return nullptr;
  if (step == Connection::CopyStep::end) throw lost_connection("the server has ended the stream");
  parse_log_message(bytes_.view(), message_);
  note(message_);
  return &message_;
}

void SlotReader::note(const LogMessage& message) {
  using enum LogMessage::Kind;
  if (message.kind == relation) columns_[message.table] = message.columns;
  if (message.kind == begin || message.kind == commit) is_in_transaction_ = message.kind == begin;
  if ((message.kind == commit || message.kind == keepalive) && !is_in_transaction_ && message.lsn > position_)
    position_.store(message.lsn, std::memory_order_relaxed);
  if (message.kind == keepalive && message.wants_reply) send_status(0, false, cancel_);
}

const std::vector<LoggedColumn>& SlotReader::columns_of(Oid table) const {
  const auto found = columns_.find(table);
  if (found == columns_.end()) throw malformed_data();
  return found->second;
}

void SlotReader::ask_position() {
  const std::scoped_lock lock(mutex_);
  send_status(0, true, cancel_);
}

void SlotReader::confirm(Lsn position) {
  const std::scoped_lock lock(mutex_);
  send_status(position, false, cancel_);
  // While the last status confirms something, a server that shuts down waits for all to be confirmed, and may
  // count us as a synchronous standby.
  send_status(0, false, cancel_);
}

void SlotReader::send_status(Lsn confirmed, bool wants_reply, const CancelToken& cancel) {
  connection_->write_copy(status_update(position_, confirmed, wants_reply), cancel);
  last_status_ = steady_seconds();
}

void SlotReader::keep_alive() {
  std::unique_lock lock(mutex_);
  while (
      !ending_.wait_for(lock, std::chrono::duration<double>(heartbeat_seconds), [&] { return is_ending_; })) {
    if (resting_since_ && steady_seconds() - *resting_since_ > rest_seconds_max) return hang_up();
    try {
      send_status(0, false, CancelToken(nullptr, farewell_seconds));
    } catch (const std::exception&) {
      // A reader at work meets the failure itself.
      if (resting_since_) return hang_up();
    }
  }
}

void SlotReader::hang_up() noexcept {
  if (!connection_) return;
  try {
    // When the server has answered, it has taken all confirmations and freed the slot.
    const CancelToken patience(nullptr, farewell_seconds);
    connection_->end_writing(patience);
    for (Buffer dropped; connection_->read_copy(dropped, patience);) dropped.clear();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A confirmation that is lost is made again by a later run.
  }
  connection_.reset();
}

}  // namespace inlet::postgres
