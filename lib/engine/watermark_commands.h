#pragma once

#include <optional>
#include <string>

#include "engine/open_task.h"
#include "engine/watermark_state.h"
#include "state/state_file.h"

// Looking at an incremental task's position, and moving it by a commit of its own.
namespace inlet {

/// How far a position has come, for reports: a watermark, a place in a log, or "12 files".
std::optional<std::string> progress_of(const std::optional<Position>& position);

/// A position as `inlet watermark show` prints it, and as the state file keeps a copy of it.
Json describe_position(const OpenTask& open, const std::string& destination,
                       const std::optional<Position>& position);

class WatermarkEditor {
 public:
  WatermarkEditor(const Task& task, StateFile& state, const Connections& connections,
                  const CancelToken& cancel);

  Json show();
  /// The next load takes the rows above `value`.
  Json set(const std::string& value, bool allow_duplicates);
  /// The next load is a first one. A captured table stays on its stream, unless that `is_released`.
  Json reset(bool allow_duplicates, bool is_released = false);
  /// Throws if reset would refuse.
  void check_reset(bool allow_duplicates) const;

  /// After a move, as TaskReport::commit.
  std::optional<int64_t> commit_for_copy() const { return commit_for_copy_; }

 private:
  void compare_with_rows(const Schema& source, const Field& column, Watermarks& order,
                         const std::string& value) const;
  void refuse_duplicates(bool allowed, std::string_view action) const;
  Json commit(Position position, const Schema& source);

  StateFile& state_;
  const Connections& connections_;
  const CancelToken& cancel_;
  OpenTask open_;
  std::string shown_;
  DestinationState destination_;
  bool awaits_refresh_;
  std::optional<int64_t> commit_for_copy_;
};

}  // namespace inlet
