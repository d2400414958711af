#include <algorithm>

#include "engine/capture/shared_stream.h"
#include "engine/capture/table.h"
#include "engine/scan.h"
#include "engine/verify/horizon.h"
#include "state/lock.h"

namespace inlet::verify {
namespace {

/// The table is read as it is now, and the log after that, so every change that the scan has seen is in it.
/// The log is left alone if the two sides agree, and nothing of it is acknowledged.
class ChangesHorizon : public Horizon {
 public:
  ChangesHorizon(const Workplace& place, const DestinationState& destination)
      : place_(place), task_(place.open.task), destination_(destination) {
    if (destination.position->state["server"] != Json(place.open.identity.server)) {
      throw Error(ErrorKind::gap, "the source is another one than the changes were loaded from",
                  "load the destination afresh with `inlet refresh`");
    }
  }

  Outlook outlook() const override {
    const bool keeps_changes = !task_.write.merges() && capture::is_captured(task_, place_.connections);
    return {keeps_changes ? "an append keeps the rows of earlier changes" : ""};
  }

  bool choose() override {
    if (ChangeLog* log = place_.open.source->change_log()) log->read_after(std::nullopt, false);
    return true;
  }

  Beyond look_beyond(Prints& prints) override {
    if (prints.agree()) return {};
    if (capture::is_captured(task_, place_.connections)) return {.is_truncated = read_stream(prints)};
    read_own_log(prints);
    return {};
  }

 private:
  void read_own_log(Prints& prints) const {
    Source& source = *place_.open.source;
    ChangeLog* log = source.change_log();
    if (log == nullptr)
      throw Error(ErrorKind::unsupported, "only a database or a Delta table has changes to follow");
    log->read_after(change_position_of(destination_.position), true);
    Schema schema = source.fetch_schema({});
    const Projection projection({}, schema, map_schema(task_, schema), prints.shape());
    schema.push_back({"deleted", TypeId::boolean});
    Findings overlooked(overlook_faults());
    const auto judge = [](const Batch&, const Json&, std::span<Role> roles) {
      std::ranges::fill(roles, Role::pending);
    };
    scan_source({source, source.plan({place_.cores.count()}).splits, schema, projection, judge,
                 [&] { return take_prints(prints); }, overlooked},
                place_.cores, {overlooked, place_.context.cancel});
    source.end_scan();
  }

  bool read_stream(Prints& prints) const {
    const std::optional<capture::Standing> standing = capture::standing_of(destination_);
    if (!standing || standing->is_detached) {
      throw Error(ErrorKind::gap, "the table has been detached from its stream, and has missed changes since",
                  "load it afresh with `inlet refresh`");
    }
    const capture::Membership membership = *capture::membership_of(destination_);
    const std::string& id = membership.stream;
    const CapturedTable table = capture::captured_table(task_, place_.connections);
    // A stream has one reader, so the tables of this process take turns.
    static std::mutex turn;
    const std::scoped_lock wait(turn);
    place_.state.write();
    const auto lock =
        Lock::try_acquire(place_.state.lock_file(), capture::stream_lock_name(id, place_.open.identity));
    if (!lock) throw StreamBusy({ErrorKind::source, "a run on this machine is reading the table's changes"});
    const CaptureSpec& spec = task_.read.capture;
    capture::SharedStream stream(
        capture::database_of(table), capture::stream_name(spec, id),
        capture::StagingArea::open(spec.staging, id, place_.connections, place_.state),
        place_.context.cancel);
    ReadLimits limits;
    stream.use([&](ChangeStream& source) { limits.until = source.fetch_end(); });
    ScratchFile file = capture::make_spool_file();
    const WriteSpec plain{WriteMode::upsert};
    capture::Spool spool(file, table, plain, standing->mark, 0);
    stream.read({{&spool, capture::track_id(membership.seat, *standing)}}, limits);
    if (spool.error()) throw spool.error()->within("the changes since the last load cannot be read");
    return add_pending(spool, prints);
  }

  /// Returns whether the table was truncated.
  bool add_pending(const capture::Spool& spool, Prints& prints) const {
    const std::unique_ptr<RowTaker> taker = take_prints(prints);
    Findings overlooked(overlook_faults());
    Projection::Lane lane{*taker, overlooked};
    for (const capture::Segment& segment : spool.segments()) {
      if (segment.truncated_micros) return true;
      if (segment.chunks.empty()) continue;
      // A removal holds only its key, which no condition can judge.
      const Projection projection({}, segment.columns, map_schema(task_, segment.columns), prints.shape());
      for (const capture::Chunk& chunk : segment.chunks) {
        Batch changes = spool.read(segment, chunk);
        std::vector<Role> roles(changes.rows(), Role::pending);
        projection.apply(changes, roles, lane);
      }
    }
    taker->finish();
    return false;
  }

  const Workplace& place_;
  const Task& task_;
  const DestinationState& destination_;
};

}  // namespace

std::unique_ptr<Horizon> changes_horizon(const Workplace& place, const DestinationState& destination) {
  return std::make_unique<ChangesHorizon>(place, destination);
}

}  // namespace inlet::verify
