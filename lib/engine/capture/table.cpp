#include "engine/capture/table.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "engine/capture/roster.h"

namespace inlet::capture {
namespace {

constexpr size_t stream_id_size = 16;

std::vector<std::string> source_key_of(const Task& task) {
  std::vector<std::string> key = task.write.keys;
  for (std::string& name : key) {
    const auto mapping = std::ranges::find_if(
        task.columns, [&](const ColumnMapping& column) { return equals_ignoring_case(column.to, name); });
    if (mapping != task.columns.end() && !mapping->from.empty()) name = mapping->from;
  }
  // These are the same in a row's removal as in the row.
  std::erase_if(key, [&](const std::string& name) {
    return std::ranges::any_of(task.audit, [&](const AuditColumn& column) {
      return column.value == AuditValue::constant && equals_ignoring_case(column.name, name);
    });
  });
  return key;
}

}  // namespace

bool is_captured(const Task& task, const Connections& connections) {
  try {
    return task.read.method == ReadMethod::changes && task.refusal.empty() &&
           !connections.database_kind(task.source).empty();
  } catch (const Error&) {
    // The task will say what is wrong.
    return false;
  }
}

CapturedTable captured_table(const Task& task, const Connections& connections) {
  return {resolve_source(task, connections), source_key_of(task), !task.write.merges()};
}

Endpoint database_of(const CapturedTable& table) {
  Endpoint database = table.source;
  database.table.clear();
  return database;
}

StreamName stream_name(const CaptureSpec& spec, const std::string& id) {
  return {id, spec.slot, spec.publication};
}

std::string new_stream_id(const CaptureSpec& spec, const std::string& task_id) {
  return (spec.slot.empty() ? task_id : digest("slot " + spec.slot)).substr(0, stream_id_size);
}

std::string stream_lock_name(const std::string& id, const SourceIdentity& source) {
  return fmt::format("stream {} of {}", id, source.server);
}

Table::Table(const OpenTask& open, CapturedTable source)
    : captured(std::move(source)),
      identity(open.identity),
      id(open.id),
      destination(open.sink->identity()),
      membership{"", Roster::seat_of(id)} {}

DestinationState Table::learn(DestinationState found) {
  position = found.position;
  request = pending_refresh(position);
  look_past_request(found);
  standing = standing_of(found);
  if (std::optional<Membership> saved = membership_of(found)) membership = std::move(*saved);
  fingerprint = fmt::format("{} {} {} {}", found.exists, found.position.has_value(),
                            standing ? standing->step : "", found.gap);
  return found;
}

Position Table::next_position(Standing next, const std::string& stream, const Json& roster) const {
  next.step = random_uuid();
  Position moved = to_position(next, {stream, membership.seat, roster}, identity.name);
  carry_refresh(position, moved);
  return moved;
}

}  // namespace inlet::capture
