#pragma once

#include <optional>
#include <string>

#include "task/change_stream.h"
#include "task/sink.h"

// What a captured table keeps at its destination.
namespace inlet::capture {

/// A table's place in a stream. It outlives a reset.
struct Membership {
  /// StreamName::id.
  std::string stream;
  std::string seat;
  /// A Roster's.
  Json roster = {};
};

/// How far a table has come.
struct Standing {
  /// Names the commit that the rest goes on from.
  std::string step;
  /// SourceIdentity::server.
  std::string server;
  TableMark mark;
  /// When the latest version in its history starts.
  int64_t clock_micros = 0;
  /// The source has stopped keeping the table's changes.
  bool is_detached = false;
  /// Names the snapshot that its changes follow.
  std::string origin = {};
};

/// Both take the progress that was saved since the position's commit into account.
std::optional<Membership> membership_of(const DestinationState& destination);
std::optional<Standing> standing_of(const DestinationState& destination);

Position to_position(const Standing& standing, const Membership& membership, const std::string& task);
/// For Sink::save_progress.
Json to_progress(const Standing& standing, const Json& roster);
void add_membership(Position& position, const Membership& membership);

}  // namespace inlet::capture
