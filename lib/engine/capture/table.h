#pragma once

#include "engine/capture/standing.h"
#include "engine/open_task.h"
#include "engine/refresh.h"

namespace inlet::capture {

/// Whether the task follows a database's changes, and so shares a stream.
bool is_captured(const Task& task, const Connections& connections);

/// The task's source as a stream takes it.
CapturedTable captured_table(const Task& task, const Connections& connections);
/// The table's database, for open_change_stream.
Endpoint database_of(const CapturedTable& table);

StreamName stream_name(const CaptureSpec& spec, const std::string& id);
/// The id of the stream that this task would found.
std::string new_stream_id(const CaptureSpec& spec, const std::string& task_id);
/// For the Lock that is held by whoever reads or releases a stream.
std::string stream_lock_name(const std::string& id, const SourceIdentity& source);

/// What was learnt of a task's two ends.
struct Table {
  Table(const OpenTask& open, CapturedTable source);

  /// Takes what an inspection has given, and returns it as look_past_request leaves it.
  DestinationState learn(DestinationState found);
  /// The position of a commit that leaves the table with this standing, under a new step. A pending request
  /// for a refresh stays.
  Position next_position(Standing next, const std::string& stream, const Json& roster) const;

  CapturedTable captured;
  SourceIdentity identity;
  /// OpenTask::id, and Sink::identity.
  std::string id;
  std::string destination;
  /// As they are durable. The stream is empty until the table has joined one.
  Membership membership;
  std::optional<Standing> standing;
  std::optional<Position> position;
  std::optional<RefreshRequest> request;
  /// Changes when the destination does, in a way that may mend a table that has stopped.
  std::string fingerprint;
};

}  // namespace inlet::capture
