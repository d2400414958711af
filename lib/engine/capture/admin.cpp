#include "engine/capture/admin.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "connectors/connector.h"
#include "engine/capture/capture.h"
#include "engine/capture/roster.h"
#include "engine/capture/rows.h"
#include "engine/capture/staging/demand.h"
#include "engine/capture/staging/pieces.h"
#include "engine/capture/table.h"
#include "state/lock.h"

namespace inlet {
namespace capture {
namespace {

struct FoundTable {
  const Task* task;
  std::string key;
  Table table;
};

/// The tables of one stream that go, and those that stay.
struct Parting {
  std::vector<FoundTable> going;
  std::vector<FoundTable> staying;
};

class Releaser {
 public:
  Releaser(StateFile& state, const Connections& connections, const CancelToken& cancel,
           const RecallSource& recall)
      : state_(state), connections_(connections), cancel_(cancel), recall_(recall) {}

  void release(const Job& job, const Group& group) {
    std::map<std::string, Parting> streams;
    for (FoundTable& found : find_going(job, group)) {
      std::string id = found.table.membership.stream;
      // Any table may have founded a stream that no position names, if its first load failed or it was
      // removed.
      if (id.empty()) id = new_stream_id(found.task->read.capture, found.table.id);
      going_seats_.push_back(found.table.membership.seat);
      streams[id].going.push_back(std::move(found));
    }
    for (const size_t task : group.left_out) {
      FoundTable found = find(job.left_out[task]);
      if (const auto stream = streams.find(found.table.membership.stream); stream != streams.end())
        stream->second.staying.push_back(std::move(found));
    }
    for (const auto& [id, parting] : streams) part(id, parting);
  }

  std::vector<std::string> warnings;

 private:
  std::unique_ptr<Source> open_or_recall(const Task& task) const {
    try {
      std::unique_ptr<Source> source = open_source(connections_.resolve(task.source), cancel_);
      source->identity();
      return source;
    } catch (const Error& error) {
      const auto known = recall_ && error.kind() == ErrorKind::source ? recall_(task) : std::nullopt;
      if (!known) throw;
      return std::make_unique<NamedSource>(*known);
    }
  }

  FoundTable find(const Task& task) const {
    const OpenTask open(task, connections_, cancel_, open_or_recall(task));
    FoundTable found{&task, open.key, Table(open, captured_table(task, connections_))};
    found.table.learn(open.sink->inspect(open.key));
    return found;
  }

  /// A table that the source has dropped does not keep the others from going.
  std::vector<FoundTable> find_going(const Job& job, const Group& group) {
    std::vector<FoundTable> found;
    for (const size_t task : group.tasks) {
      try {
        found.push_back(find(job.tasks[task]));
      } catch (const Error& error) {
        cancel_.check();
        if (found.empty() && task == group.tasks.back() && group.left_out.empty()) throw;
        warnings.push_back(fmt::format("cannot tell the stream of {}: {}", quote(label_of(job.tasks[task])),
                                       error.message()));
      }
    }
    return found;
  }

  void part(const std::string& id, const Parting& parting) {
    const FoundTable& first = parting.going.front();
    state_.write();
    const auto lock = Lock::try_acquire(state_.lock_file(), stream_lock_name(id, first.table.identity));
    if (!lock) {
      throw Error(ErrorKind::source,
                  fmt::format("a run is reading the stream of {}", quote(first.table.identity.name)),
                  "stop it first");
    }
    Roster roster;
    for (const auto* tables : {&parting.going, &parting.staying}) {
      for (const FoundTable& found : *tables) roster.merge(Roster(found.table.membership.roster));
    }
    for (const FoundTable& found : parting.going) roster.give_up(found.table.membership.seat);
    // A table whose first load failed has a seat, and no position that says where.
    for (const std::string& seat : going_seats_) {
      if (roster.behind_since().contains(seat)) roster.give_up(seat);
    }
    const CaptureSpec& spec = first.task->read.capture;
    const std::unique_ptr<ChangeStream> stream =
        open_change_stream(database_of(first.table.captured), stream_name(spec, id), cancel_);
    const std::optional<StagingArea> area = StagingArea::open(spec.staging, id, connections_, state_);
    if (!parting.staying.empty()) {
      detach(*stream, parting, roster.to_json());
      std::set<std::string> seats;
      for (const FoundTable& found : parting.going) seats.insert(found.table.membership.seat);
      if (area) withdraw_tracks(*area, seats);
      return;
    }
    release_stream(*stream, area, cancel_);
    if (const size_t others = roster.count_awaited(); others > 0)
      warnings.push_back(
          fmt::format("the stream also fed {}, which will need a refresh", count_of(others, "other table")));
  }

  void detach(ChangeStream& stream, const Parting& parting, const Json& roster) const {
    for (const FoundTable& going : parting.going) {
      note(going, true, roster);
      const auto needs_it = [&](const FoundTable& other) {
        return other.table.identity.object == going.table.identity.object;
      };
      if (std::ranges::none_of(parting.staying, needs_it)) stream.detach(going.table.captured);
    }
    for (const FoundTable& staying : parting.staying) note(staying, false, roster);
  }

  void note(const FoundTable& found, bool is_detached, const Json& roster) const {
    const std::unique_ptr<Sink> sink = open_sink(connections_.resolve(found.task->destination), cancel_);
    std::optional<Standing> standing = standing_of(sink->inspect(found.key));
    if (!standing) return;
    standing->is_detached |= is_detached;
    sink->save_progress(to_progress(*standing, roster));
  }

  StateFile& state_;
  const Connections& connections_;
  const CancelToken& cancel_;
  const RecallSource& recall_;
  std::vector<std::string> going_seats_;
};

/// Throws a gap error if the table cannot go on from what is staged.
void describe_track(Json& description, const StagingArea& area, const std::string& track,
                    const LogPosition& position) {
  const Heads heads = area.fetch_heads();
  const auto found = heads.find(track);
  if (found == heads.end() || found->second.mark.position < position) return;
  const Head& head = found->second;
  description.set("staged_position", head.mark.position);
  description.set("staged_files", head.end_piece - find_piece(area, track, head, position));
  if (head.has_gap()) throw Error(*head.error);
}

}  // namespace
}  // namespace capture

std::vector<std::string> release_streams(const Job& job, StateFile& state, const Connections& connections,
                                         const CancelToken& cancel, const RecallSource& recall) {
  capture::Releaser releaser(state, connections, cancel, recall);
  for (const capture::Group& group : capture::find_groups(job, connections)) releaser.release(job, group);
  return std::move(releaser.warnings);
}

void describe_stream(Json& description, const OpenTask& open, const DestinationState& destination,
                     const StateFile& state, const Connections& connections, const CancelToken& cancel) {
  const std::optional<capture::Standing> standing = capture::standing_of(destination);
  if (!standing || !capture::is_captured(open.task, connections)) return;
  const capture::Membership membership = *capture::membership_of(destination);
  const std::string& id = membership.stream;
  description.set("position", standing->mark.position);
  description.set("stream", id);
  const CapturedTable table = capture::captured_table(open.task, connections);
  try {
    const Json status = open_change_stream(capture::database_of(table),
                                           capture::stream_name(open.task.read.capture, id), cancel)
                            ->fetch_status(table, standing->mark);
    for (const auto& [name, value] : status.members()) description.set(name, value);
    if (const auto area = capture::StagingArea::open(open.task.read.capture.staging, id, connections, state))
      capture::describe_track(description, *area, capture::track_id(membership.seat, *standing),
                              standing->mark.position);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::gap) throw;
    description.set("gap", error.message());
  }
}

void carry_stream(const DestinationState& destination, Position& next) {
  if (const auto membership = capture::membership_of(destination)) capture::add_membership(next, *membership);
}

}  // namespace inlet
