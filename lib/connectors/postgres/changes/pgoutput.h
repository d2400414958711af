#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/connection.h"

// The messages of the replication protocol, and within them those of pgoutput's version 1. Nothing here does
// any I/O, or reads outside the bytes that it is given.
namespace inlet::postgres {

/// A place in the write-ahead log. As a position, it covers the transactions whose commit starts before it.
using Lsn = uint64_t;

/// As the server writes it, but padded so that it sorts.
std::string format_lsn(Lsn lsn);
/// Throws a gap error for other text.
Lsn parse_lsn(std::string_view text);

struct TupleValue {
  enum class Form : char { null = 'n', unchanged = 'u', text = 't', binary = 'b' };

  Form form = Form::null;
  std::string_view bytes = {};

  bool is_present() const { return form == Form::text || form == Form::binary; }
};

using Tuple = std::vector<TupleValue>;

/// A column of the tuples that follow, as it was when they were written.
struct LoggedColumn {
  std::string name;
  Oid type = 0;
  int32_t modifier = -1;
  /// It is part of the replica identity, and so of old rows.
  bool identifies = false;
};

/// Only the members that its kind has are set. Tuples point into the parsed bytes.
struct LogMessage {
  enum class Kind : uint8_t { keepalive, begin, commit, relation, insert, update, remove, truncate, other };

  Kind kind = Kind::other;
  /// Keepalive: how far the log has been decoded. Begin: where the commit starts. Commit: where it ends.
  Lsn lsn = 0;
  /// Keepalive.
  bool wants_reply = false;
  /// Begin. The time is the commit's, in the server's microseconds.
  int64_t time = 0;
  uint32_t transaction = 0;
  /// Relation, insert, update and remove.
  Oid table = 0;
  std::vector<LoggedColumn> columns;
  /// `old_row` is set only if `has_old_row`, which a removal always has.
  bool has_old_row = false;
  Tuple old_row;
  Tuple new_row;
  std::vector<Oid> truncated;
};

/// Parses one CopyData message into `message`, whose memory it reuses. Throws malformed_data().
void parse_log_message(std::string_view bytes, LogMessage& message);

/// A standby status update. A `confirmed` of 0 confirms nothing.
std::string status_update(Lsn received, Lsn confirmed, bool wants_reply);

}  // namespace inlet::postgres
