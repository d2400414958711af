#pragma once

#include "engine/capture/staging/area.h"
#include "engine/capture/staging/frames.h"
#include "storage/scratch.h"

// A piece is a file with all that a stream told one Follower in one read, so that it can be told again.
namespace inlet::capture {

/// Keeps one track's part of a read.
class Recorder : public Follower {
 public:
  /// `file` outlives it.
  Recorder(ScratchFile& file, CapturedTable table, TableMark mark);

  const CapturedTable& table() const override { return table_; }
  const TableMark& mark() const override { return start_; }
  Findings& findings() override { return findings_; }
  void set_columns(const Schema& columns, const std::vector<std::string>& primary_key) override;
  void set_layout(const Json& layout) override;
  void add(Batch& changes) override;
  void truncate(const LogPosition& position, int64_t time_micros) override;
  void stop(const Error& error) override;

  /// Takes what ChangeStream::read has returned, writes a piece if the table has changed, and moves the head.
  /// The piece counts once the head is saved.
  void finish(const LogPosition& end, const StagingArea& area, const std::string& track, Head& head);

 private:
  void record(std::string_view event, Json note, std::string_view payload = {});

  ScratchFile& file_;
  CapturedTable table_;
  TableMark start_;
  Json layout_;
  Findings findings_;
  std::optional<Error> error_;
  /// The offsets and sizes of its frames in the file.
  std::vector<std::pair<uint64_t, size_t>> frames_;
  bool has_changes_ = false;
};

/// Where a piece ends. None if it is missing or damaged.
std::optional<LogPosition> fetch_piece_end(const StagingArea& area, const std::string& track, int64_t number);

/// The number of the piece with the first change after `position`, or Head::end_piece if there is no such
/// change. Throws a gap error if that piece is gone.
int64_t find_piece(const StagingArea& area, const std::string& track, const Head& head,
                   const LogPosition& position);

/// Gives the follower what has been staged after its mark, in whole pieces, and returns how far that goes.
/// Stops it with a gap if some of that is gone, and with the head's error if that comes next.
LogPosition replay_track(const StagingArea& area, const std::string& track, const Head& head,
                         Follower& follower, const ReadLimits& limits);

}  // namespace inlet::capture
