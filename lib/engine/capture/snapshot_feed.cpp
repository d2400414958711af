#include "engine/capture/snapshot_feed.h"

#include <algorithm>

#include "base/ids.h"
#include "base/time.h"
#include "connectors/connector.h"
#include "engine/capture/rows.h"
#include "engine/mapping.h"

namespace inlet::capture {
namespace {

constexpr double splits_poll_seconds = 0.005;

/// A snapshot's splits. For a refresh one more follows, with the changes that were made while they were read.
class SnapshotSource : public NamedSource {
 public:
  SnapshotSource(const SnapshotOrder& order, SharedStream& shared, const LoadEnvironment& environment)
      : NamedSource(order.table.identity), order_(order), shared_(shared) {
    if (environment.run == nullptr) {
      plain_ = open_source(order.table.captured.source, environment.cancel);
      return;
    }
    stream_ = shared.peek();
    snapshot_ = stream_->open_snapshot(order.table.captured);
  }

  Schema fetch_schema(const Schema& known) override {
    columns_ = rows().fetch_schema(known);
    return offered_schema(order_.task, order_.table.captured, columns_, fetch_key());
  }
  std::vector<std::string> fetch_key() override { return rows().fetch_key(); }

  ScanPlan plan(const ScanRequest& request) override {
    const std::optional<Standing>& before = order_.table.standing;
    snapshot_micros_ = std::max(now_micros(), before ? before->clock_micros + 1 : 0);
    ScanPlan plan = rows().plan(request);
    reached_ = {"", identity().server, snapshot_->mark(), snapshot_micros_, false, random_uuid()};
    splits_left_ = plan.splits.size();
    for (Json& split : plan.splits) split = Json::object({{"rows", split}});
    if (order_.refreshes) plan.splits.push_back(Json::object());
    return plan;
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    if (const Json* part = split.find("rows"))
      return read_snapshot(order_.task, rows().open(*part, context), snapshot_micros_,
                           [this] { --splits_left_; });
    while (splits_left_ > 0) context.cancel.sleep(splits_poll_seconds);
    const Segment& segment = catch_up(context);
    return read_changes(order_.task, changes_.emplace(*spool_, segment), 0, segment.chunks.size());
  }

  void end_scan() override { rows().end_scan(); }

  /// After the last row.
  const Standing& reached() const { return reached_; }

  /// After the snapshot's last row, so that no round of the gateway's ends among its rows. Returns the
  /// track's id.
  std::string demand_track() const {
    const std::string& seat = order_.table.membership.seat;
    std::string id = track_id(seat, reached_);
    if (DemandKeeper* demand = shared_.demand())
      demand->add(id, Track{seat, order_.table.captured, reached_.mark});
    return id;
  }

 private:
  Source& rows() { return snapshot_ ? snapshot_->source() : *plain_; }

  /// Whether the changes can simply follow the snapshot's rows.
  bool is_plain(const Spool& spool) const {
    if (spool.error() || spool.has_unchanged() || spool.segments().size() != 1) return false;
    const Segment& segment = spool.segments()[0];
    return !segment.truncated_micros && are_alike(segment.columns, columns_);
  }

  /// Changes that it cannot add are left to the next round, since the snapshot is whole without them.
  const Segment& catch_up(const LoadContext& context) {
    spool_.emplace(file_, order_.table.captured, order_.task.write, reached_.mark, reached_.clock_micros);
    try {
      const std::string track = demand_track();
      shared_.read({{&*spool_, track}}, {.until = stream_->fetch_end()});
    } catch (const Error&) {
      context.cancel.check();
      return nothing_;
    }
    if (!is_plain(*spool_)) return nothing_;
    spool_->replay_findings(context.findings);
    const Segment& segment = spool_->segments()[0];
    reached_.mark = segment.mark;
    reached_.clock_micros = segment.clock_micros;
    return segment;
  }

  const SnapshotOrder& order_;
  SharedStream& shared_;
  std::shared_ptr<ChangeStream> stream_;
  std::unique_ptr<TableSnapshot> snapshot_;
  /// In a dry run, instead of those two.
  std::unique_ptr<Source> plain_;
  Schema columns_;
  int64_t snapshot_micros_ = 0;
  Standing reached_;
  std::atomic<size_t> splits_left_ = 0;
  ScratchFile file_ = make_spool_file();
  std::optional<Spool> spool_;
  Segment nothing_;
  std::optional<UnchangedValues> changes_;
};

class SnapshotPass : public CapturePass {
 public:
  /// `table` is as the load has found it.
  SnapshotPass(const SnapshotOrder& order, const Table& table, const SnapshotSource& source, bool overwrites)
      : CapturePass(order.task), order_(order), table_(table), source_(source), overwrites_(overwrites) {}

  bool overwrites() const override { return overwrites_; }
  bool holds_changes(const Json& split) const override { return split.find("rows") == nullptr; }
  bool commits_when_empty() const override { return true; }

  Position finish() override {
    source_.demand_track();
    Position position = table_.next_position(source_.reached(), order_.stream, order_.roster);
    if (order_.refreshes) mark_refreshed(position, table_.request ? table_.request->id : random_uuid());
    return position;
  }

 private:
  const SnapshotOrder& order_;
  const Table& table_;
  const SnapshotSource& source_;
  bool overwrites_;
};

class SnapshotFeed : public Feed {
 public:
  SnapshotFeed(const SnapshotOrder& order, SharedStream& stream, const LoadEnvironment& environment)
      : order_(order), stream_(stream), environment_(environment) {}

  std::unique_ptr<Source> open_source() override {
    auto source = std::make_unique<SnapshotSource>(order_, stream_, environment_);
    source_ = source.get();
    return source;
  }
  std::unique_ptr<Reading> begin_reading(OpenTask& /*open*/) override {
    return std::make_unique<Steps>(*this);
  }

  bool has_moved() const { return has_moved_; }

 private:
  class Steps : public Reading {
   public:
    explicit Steps(SnapshotFeed& feed) : feed_(feed), order_(feed.order_), table_(order_.table) {}

    Step choose(const DestinationState& destination) override {
      destination_ = table_.learn(destination);
      const bool is_wanted =
          order_.refreshes ? table_.request.has_value() : !table_.standing || !destination_.gap.empty();
      feed_.has_moved_ = !is_wanted && feed_.environment_.run != nullptr;
      return feed_.has_moved_ ? Step::nothing : Step::load;
    }

    std::unique_ptr<Pass> begin_pass(const PassInput* input) override {
      const bool overwrites =
          order_.refreshes ||
          choose_capture_start(input->open, destination_, order_.takeover, input->context.findings).truncates;
      return std::make_unique<SnapshotPass>(order_, table_, *feed_.source_, overwrites);
    }

   private:
    SnapshotFeed& feed_;
    const SnapshotOrder& order_;
    Table table_;
    DestinationState destination_;
  };

  const SnapshotOrder& order_;
  SharedStream& stream_;
  const LoadEnvironment& environment_;
  const SnapshotSource* source_ = nullptr;
  bool has_moved_ = false;
};

}  // namespace

Start choose_capture_start(const OpenTask& open, const DestinationState& destination, Takeover takeover,
                           Findings& findings) {
  if (open.sink->takes_one_commit()) {
    throw Error(ErrorKind::unsupported,
                "a script before each load would also run before each batch of changes",
                "leave the script out");
  }
  return choose_changes_start(open, destination, standing_of(destination).has_value(), takeover, findings);
}

Fed load_snapshot(const SnapshotOrder& order, SharedStream& stream, const LoadEnvironment& environment) {
  SnapshotFeed feed(order, stream, environment);
  TaskReport report = load_fed(task_to_load(order.task), feed, environment, order.progress);
  return {std::move(report), feed.has_moved()};
}

}  // namespace inlet::capture
