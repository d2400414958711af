#pragma once

#include <string>
#include <vector>

#include "connectors/postgres/catalog.h"
#include "connectors/postgres/changes/control.h"
#include "connectors/postgres/copy_decoder.h"

namespace inlet::postgres {

/// What the changes of one transaction share.
struct CommitStamp {
  /// As a position, and as its text.
  Lsn lsn = 0;
  LogPosition position;
  /// In the server's microseconds.
  int64_t time = 0;
};

/// Turns one table's changes into batches for its follower. They are laid out as the rows of a COPY, so that
/// the decoder of a scan gives the values. Those that a scan has the server convert are sent back to the
/// server, for the same expression.
class ChangeRows {
 public:
  /// `key` is for messages. `follower` and `control` outlive it.
  ChangeRows(std::vector<SourceColumn> columns, std::vector<size_t> key, Follower& follower,
             StreamControl& control);

  /// `row` has a value for each column. Throws a gap error for one that the server can no longer read.
  void add(ChangeKind kind, const Tuple& row, const CommitStamp& commit);
  /// Hands over all that was added.
  void flush();

 private:
  /// A change that waits for its conversions.
  struct Held {
    ChangeKind kind;
    CommitStamp commit;
    std::vector<TupleValue::Form> forms = {};
    std::vector<std::string> values = {};
  };

  bool needs_server(size_t column, TupleValue::Form form) const;
  void hold(ChangeKind kind, const Tuple& row, const CommitStamp& commit);
  void release_held();
  void convert(size_t column);
  void write(ChangeKind kind, const Tuple& row, const CommitStamp& commit);
  void hand_over();

  std::vector<SourceColumn> columns_;
  Follower& follower_;
  StreamControl& control_;
  bool has_conversions_ = false;
  RowLayout layout_;
  CopyDecoder decoder_;
  Schema schema_;
  Batch batch_;
  std::vector<Held> held_;
  size_t held_bytes_ = 0;
};

}  // namespace inlet::postgres
