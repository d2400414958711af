#include "engine/capture/change_feed.h"

#include "engine/capture/roster.h"
#include "engine/capture/rows.h"

namespace inlet::capture {
namespace {

constexpr uint64_t split_bytes_target = uint64_t{8} << 20;

/// Whether the destination stands where the table was last seen to. If so, the table learns the rest.
bool is_unmoved(Table& table, const DestinationState& destination) {
  const std::optional<Standing> found = standing_of(destination);
  const std::optional<RefreshRequest> request = pending_refresh(destination.position);
  if (!found || !destination.gap.empty() || (request && !request->gap.empty()) ||
      found->step != table.standing->step || found->mark.position != table.standing->mark.position)
    return false;
  table.learn(destination);
  return true;
}

/// A commit that takes a table to a standing.
class StandingPass : public CapturePass {
 public:
  StandingPass(const Task& task, Table& table, const Standing& next, const Json& roster)
      : CapturePass(task),
        table_(table),
        position_(table.next_position(next, table.membership.stream, roster)) {}

  bool overwrites() const override { return false; }
  bool commits_when_empty() const override { return true; }
  Position finish() final { return position_; }
  void committed() final { table_.learn({.exists = true, .schema = {}, .position = position_, .gap = ""}); }

 private:
  Table& table_;
  Position position_;
};

/// One table's part of a round, as far as it has come.
struct Delivery {
  const Task& task;
  Table& table;
  const Spool& spool;
  const Json& roster;
  SharedStream& stream;
  size_t next = 0;
  bool has_moved = false;
  /// For the segment that is being loaded.
  std::optional<UnchangedValues> values = {};

  const Segment& segment() const { return spool.segments()[next]; }
};

class SegmentSource : public NamedSource {
 public:
  explicit SegmentSource(const Delivery& delivery)
      : NamedSource(delivery.table.identity), delivery_(delivery) {}

  Schema fetch_schema(const Schema& known) override {
    Schema columns = delivery_.segment().columns;
    key_ = delivery_.spool.primary_key();
    if (columns.empty()) {
      // A truncation alone names no columns.
      const std::shared_ptr<ChangeStream> stream = delivery_.stream.peek();
      const std::unique_ptr<TableSnapshot> snapshot = stream->open_snapshot(delivery_.table.captured);
      columns = snapshot->source().fetch_schema(known);
      key_ = snapshot->source().fetch_key();
    }
    return offered_schema(delivery_.task, delivery_.table.captured, std::move(columns), key_);
  }

  std::vector<std::string> fetch_key() override { return key_; }

  ScanPlan plan(const ScanRequest& /*request*/) override {
    const std::vector<Chunk>& chunks = delivery_.segment().chunks;
    ScanPlan plan;
    for (size_t end = 0; end < chunks.size();) {
      const size_t first = end;
      for (uint64_t bytes = 0; end < chunks.size() && bytes < split_bytes_target; ++end) {
        bytes += chunks[end].size;
        plan.rows_estimate += chunks[end].rows;
      }
      plan.splits.push_back(Json::object({{"first", first}, {"end", end}}));
    }
    return plan;
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& /*context*/) override {
    return read_changes(delivery_.task, *delivery_.values, split["first"].as_int(), split["end"].as_int());
  }

 private:
  const Delivery& delivery_;
  std::vector<std::string> key_;
};

Standing standing_after(const Delivery& delivery) {
  Standing next = *delivery.table.standing;
  next.mark = delivery.segment().mark;
  next.clock_micros = delivery.segment().clock_micros;
  return next;
}

class SegmentPass : public StandingPass {
 public:
  SegmentPass(const Delivery& delivery, Findings& findings)
      : StandingPass(delivery.task, delivery.table, standing_after(delivery), delivery.roster),
        delivery_(delivery),
        segment_(delivery.segment()),
        findings_(findings) {}

  bool overwrites() const override {
    return segment_.truncated_micros && delivery_.task.write.mode == WriteMode::upsert;
  }
  bool commits_when_empty() const override { return segment_.truncated_micros || segment_.drops_columns; }
  bool has_more() const override { return delivery_.next + 1 < delivery_.spool.segments().size(); }

  void prepare(ScanRequest& request, Schema& scanned) const override {
    StandingPass::prepare(request, scanned);
    if (delivery_.next == 0) delivery_.spool.replay_findings(findings_);
  }

  void shape_merge(Merge& merge) const override {
    StandingPass::shape_merge(merge);
    if (!merge.history || !segment_.truncated_micros) return;
    merge.ends_all = true;
    merge.time_micros = *segment_.truncated_micros;
  }

 private:
  const Delivery& delivery_;
  const Segment& segment_;
  Findings& findings_;
};

class SegmentReading : public Reading {
 public:
  explicit SegmentReading(Delivery& delivery) : delivery_(delivery) {}

  Step choose(const DestinationState& destination) override {
    // A gap that was found from a mark which is out of date is none.
    delivery_.has_moved = !is_unmoved(delivery_.table, destination);
    if (delivery_.has_moved) return Step::nothing;
    if (delivery_.spool.error()) throw Error(*delivery_.spool.error());
    return Step::load;
  }

  std::unique_ptr<Pass> begin_pass(const PassInput* input) override {
    delivery_.values.emplace(delivery_.spool, delivery_.segment()).find(*input);
    return std::make_unique<SegmentPass>(delivery_, input->context.findings);
  }
  void end_step() override { ++delivery_.next; }

 private:
  Delivery& delivery_;
};

class SegmentFeed : public Feed {
 public:
  explicit SegmentFeed(Delivery& delivery) : delivery_(delivery) {}

  std::unique_ptr<Source> open_source() override { return std::make_unique<SegmentSource>(delivery_); }
  std::unique_ptr<Reading> begin_reading(OpenTask& /*open*/) override {
    return std::make_unique<SegmentReading>(delivery_);
  }

 private:
  Delivery& delivery_;
};

/// What save_standing was given, and has found.
struct SaveOrder {
  Table& table;
  const Standing& standing;
  const Json& roster;
  bool may_commit;
  bool has_moved = false;
};

class SaveReading : public Reading {
 public:
  SaveReading(SaveOrder& order, OpenTask& open) : order_(order), open_(open) {}

  Step choose(const DestinationState& destination) override {
    Table& table = order_.table;
    const Standing& wanted = order_.standing;
    order_.has_moved = !is_unmoved(table, destination);
    if (order_.has_moved) {
      keep_roster_alone(destination);
      return Step::nothing;
    }
    if (wanted.mark.position == table.standing->mark.position &&
        wanted.is_detached == table.standing->is_detached &&
        Roster::agree(order_.roster, table.membership.roster))
      return Step::nothing;
    if (!open_.sink->save_progress(to_progress(wanted, order_.roster)))
      return order_.may_commit ? Step::mark : Step::nothing;
    table.standing = wanted;
    table.membership.roster = order_.roster;
    return Step::nothing;
  }

  std::unique_ptr<Pass> begin_pass(const PassInput* /*input*/) override {
    return std::make_unique<StandingPass>(open_.task, order_.table, order_.standing, order_.roster);
  }

 private:
  /// A table whose destination has a gap must still remember since when it has been stopped.
  void keep_roster_alone(const DestinationState& destination) {
    const std::optional<Standing> found = standing_of(destination);
    if (found && found->step == order_.standing.step &&
        !Roster::agree(order_.roster, membership_of(destination)->roster))
      open_.sink->save_progress(to_progress(*found, order_.roster));
  }

  SaveOrder& order_;
  OpenTask& open_;
};

class SaveFeed : public Feed {
 public:
  explicit SaveFeed(SaveOrder& order) : order_(order) {}

  std::unique_ptr<Source> open_source() override {
    return std::make_unique<NamedSource>(order_.table.identity);
  }
  std::unique_ptr<Reading> begin_reading(OpenTask& open) override {
    return std::make_unique<SaveReading>(order_, open);
  }

 private:
  SaveOrder& order_;
};

}  // namespace

Fed load_changes(const Task& task, Table& table, const Spool& spool, const Json& roster, SharedStream& stream,
                 const LoadEnvironment& environment, TaskProgress& progress) {
  Task loaded = task_to_load(task);
  // The source's truncation leaves its table's definition alone, and so does ours.
  loaded.write.keeps_columns |= task.write.merges();
  Delivery delivery{task, table, spool, roster, stream};
  SegmentFeed feed(delivery);
  TaskReport report = load_fed(loaded, feed, environment, progress);
  return {std::move(report), delivery.has_moved};
}

Fed save_standing(const Task& task, Table& table, const Standing& standing, const Json& roster,
                  bool may_commit, const LoadEnvironment& environment) {
  SaveOrder order{table, standing, roster, may_commit};
  SaveFeed feed(order);
  TaskProgress progress;
  TaskReport report = load_fed(task_to_load(task), feed, environment, progress);
  if (report.status == TaskStatus::loaded) report.status = TaskStatus::unchanged;
  return {std::move(report), order.has_moved};
}

}  // namespace inlet::capture
