#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/scratch.h"
#include "task/change_stream.h"

namespace inlet::capture {

/// The columns that follow a table's own in a spooled batch. They are those of change_field.
namespace spool_field {
enum : size_t { kind, time, unchanged, count };
}

/// One batch in a spool's file.
struct Chunk {
  uint64_t offset;
  uint64_t size;
  /// Any more that it holds were truncated away.
  size_t rows;
  /// Which of the table's successive lists of columns it has.
  size_t shape;
};

/// Whole transactions, for one commit.
struct Segment {
  /// If set, the rows from before the segment are gone.
  std::optional<int64_t> truncated_micros = {};
  std::vector<Chunk> chunks = {};
  /// All that its chunks have, in their latest types. Empty if the stream has named none.
  Schema columns = {};
  /// Where the table stands afterwards.
  TableMark mark = {};
  int64_t clock_micros = 0;
  /// It has no rows, and is there to tell the destination which columns are left.
  bool drops_columns = false;
};

Buffer pack_bad_row(const BadRow& row);
BadRow unpack_bad_row(std::string_view bytes);

/// The file that the spools of one read share, so that their memory is bounded however many they are.
ScratchFile make_spool_file();

/// Keeps one table's changes from one read of its stream.
class Spool : public Follower {
 public:
  /// `clock_micros` is the time of the table's latest version; for scd2 each transaction gets a later one
  /// than the last. The references outlive the spool.
  Spool(ScratchFile& file, const CapturedTable& table, const WriteSpec& write, TableMark mark,
        int64_t clock_micros);

  const CapturedTable& table() const override { return table_; }
  const TableMark& mark() const override { return start_; }
  Findings& findings() override { return findings_; }
  void set_columns(const Schema& columns, const std::vector<std::string>& primary_key) override;
  void set_layout(const Json& layout) override { layout_ = layout; }
  void add(Batch& changes) override;
  void truncate(const LogPosition& position, int64_t time_micros) override;
  void stop(const Error& error) override;

  /// Takes what ChangeStream::read has returned. The calls below need it, and are thread-safe.
  void finish(const LogPosition& end);

  const std::optional<Error>& error() const { return error_; }
  bool is_idle() const { return !error_ && segments_.empty(); }
  /// None if nothing has happened to the table. There are several only where a history has to hold what came
  /// before a truncation, or a dropped column has to be marked.
  const std::vector<Segment>& segments() const { return segments_; }
  /// Where the table stands after all of them.
  const TableMark& end() const { return end_; }
  const std::vector<std::string>& primary_key() const { return primary_key_; }
  /// Whether a row leaves out values that did not change.
  bool has_unchanged() const { return has_unchanged_; }

  /// A chunk's rows with the segment's columns, and then spool_field. It may be read any number of times.
  Batch read(const Segment& segment, const Chunk& chunk) const;
  /// Repeats to a load what the stream has found, bad rows included.
  void replay_findings(Findings& findings) const;

 private:
  bool keeps_history() const { return write_.mode == WriteMode::scd2; }
  Chunk store(std::string_view bytes, size_t rows);
  bool keep_bad_row(const BadRow& row);
  void enter_transaction(std::string_view position, int64_t time_micros);
  void stamp(const Column& positions, Column& times);
  void drop_last_rows(size_t count);
  void unite_columns(Segment& segment);

  ScratchFile& file_;
  const CapturedTable& table_;
  const WriteSpec& write_;
  TableMark start_;
  TableMark end_;
  Json layout_;
  Findings findings_;
  std::optional<Error> error_;
  std::vector<Schema> shapes_;
  std::vector<std::string> primary_key_;
  std::vector<Segment> segments_{1};
  std::vector<Chunk> bad_rows_;
  bool has_unchanged_ = false;

  // Only for a history: the latest transaction with its time and its rows so far, and the one before it.
  TableMark latest_;
  int64_t clock_micros_;
  size_t latest_rows_ = 0;
  TableMark previous_;
};

}  // namespace inlet::capture
