#include "connectors/postgres/changes/slot_snapshot.h"

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/postgres/changes/checks.h"
#include "connectors/postgres/changes/table_layout.h"
#include "connectors/postgres/scan.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"

namespace inlet::postgres {
namespace {

constexpr double export_seconds_max = 300;
constexpr int snapshot_tries_max = 5;
constexpr double room_wait_seconds = 5;

/// The table has been altered, rewritten or truncated since the snapshot, to which it may then look empty.
struct StaleSnapshot {};

class SlotSnapshot final : public TableSnapshot, public Source {
 public:
  SlotSnapshot(const CapturedTable& table, StreamControl& control, SnapshotExports& exports)
      : table_(table),
        control_(control),
        exports_(exports),
        session_(table.source, control.cancel()),
        relation_(fetch_relation(session_, table.source)) {}

  Source& source() override { return *this; }
  TableMark mark() const override { return mark_; }

  SourceIdentity identity() const override { return relation_.identity; }
  void rule_out_replan() override { replans_left_ = 0; }

  Schema fetch_schema(const Schema& /*known*/) override {
    scan_.reset();
    facts_ = fetch_current_facts();
    std::vector<std::string> columns;
    columns.reserve(facts_.columns.size());
    for (const ColumnFacts& column : facts_.columns) columns.push_back(sql::quote_name(column.name));
    relation_.select_list = facts_.generated.empty() ? "*" : join(columns, ", ");
    description_ = fetch_description(session_, relation_);
    return description_.schema;
  }

  std::vector<std::string> fetch_key() override {
    return sql::names_at(description_.schema, description_.key);
  }

  ScanPlan plan(const ScanRequest& request) override {
    scan_.reset();
    for (int tries = 0; tries < snapshot_tries_max; ++tries) {
      try {
        start_scan(request);
        return scan_->plan();
      } catch (const StaleSnapshot&) {
        exports_.retire();
      } catch (const Replan&) {
        if (replans_left_-- > 0) throw;
        break;
      }
    }
    throw sql::changing_columns(identity());
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    for (const ColumnFacts& column : facts_.generated)
      context.findings.warn(
          fmt::format("the column {} is left out: it is generated, so the log lacks it", quote(column.name)));
    if (!facts_.membership.value().has_all_changes)
      context.findings.warn(
          "only inserts are captured, since the table's updates and deletes are not published");
    return scan_->open(split, context);
  }

  void end_scan() override {
    if (scan_) scan_->finish();
    scan_.reset();
  }

 private:
  TableFacts fetch_current_facts() {
    std::optional<TableFacts> facts = std::move(fetch_facts(control_, {&table_, 1}).tables[0]);
    if (facts && facts->membership && facts->is_readable && relation_.is_wholly_readable &&
        !facts->has_row_security &&
        table_faults(table_, *facts, control_.names(), control_.server_version()).empty())
      return std::move(*facts);
    for (const ChangeStream::Obstacle& obstacle : fetch_obstacles(control_, {&table_, 1}))
      throw Error(obstacle.error);
    throw Error(ErrorKind::source,
                fmt::format("{} has been altered since it was published", quote(identity().name)),
                "run again")
        .as_retryable();
  }

  void start_scan(const ScanRequest& request) {
    const std::shared_ptr<const ExportedSnapshot> exported = exports_.share();
    const auto inspect = [&](Connection& connection) {
      const std::optional<TableFacts> seen =
          fetch_facts(connection, control_.names(), {&table_, 1}, control_.cancel()).tables[0];
      const TableFacts now = fetch_current_facts();
      if (now.columns != facts_.columns || now.primary_key != facts_.primary_key) throw Replan();
      if (seen != now) throw StaleSnapshot();
      mark_ = {format_lsn(exported->position), TableLayout(identity().server, now).to_json()};
    };
    const GivenSnapshot given{exported->name, inspect};
    try {
      scan_ = std::make_unique<Scan>(session_, relation_, description_, request, &given);
    } catch (const Error& error) {
      // The exporter's session has ended.
      if (error.code() == "22023" || error.code() == "42704" || error.code() == "55000")
        throw StaleSnapshot();
      throw;
    }
  }

  CapturedTable table_;
  StreamControl& control_;
  SnapshotExports& exports_;
  Session session_;
  Relation relation_;
  TableFacts facts_;
  Description description_;
  std::unique_ptr<Scan> scan_;
  TableMark mark_;
  int replans_left_ = 2;
};

std::shared_ptr<const ExportedSnapshot> export_snapshot(StreamControl& control) {
  std::unique_ptr<Connection> exporter = open_sender(control.url(), control.cancel());
  const std::string slot = "inlet_snapshot_" + replace_all(random_uuid(), "-", "");
  const std::vector<Result> made = exporter->run(
      fmt::format("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT", slot),
      control.cancel());
  return std::make_shared<ExportedSnapshot>(ExportedSnapshot{
      std::move(exporter), made.at(0).text(0, 2), parse_lsn(made[0].text(0, 1)), steady_seconds()});
}

/// The export before this one may hold the server's last slot or sender for a moment yet.
std::shared_ptr<const ExportedSnapshot> export_when_there_is_room(StreamControl& control) {
  const double deadline = steady_seconds() + room_wait_seconds;
  for (;; control.cancel().sleep(0.1)) {
    try {
      return export_snapshot(control);
    } catch (const sql::NoRoom&) {
      if (steady_seconds() > deadline) throw;
    } catch (const Error& error) {
      if (error.code() != "53400" || steady_seconds() > deadline) throw;
    }
  }
}

}  // namespace

std::shared_ptr<const ExportedSnapshot> SnapshotExports::share() {
  const std::scoped_lock making(making_);
  std::unique_lock lock(mutex_);
  if (current_ && steady_seconds() - current_->made_seconds < export_seconds_max) return current_;
  current_.reset();
  const uint64_t retirements = retirements_;
  lock.unlock();
  std::shared_ptr<const ExportedSnapshot> made = export_when_there_is_room(control_);
  lock.lock();
  if (retirements == retirements_) current_ = made;
  return made;
}

void SnapshotExports::retire() {
  const std::scoped_lock lock(mutex_);
  current_.reset();
  ++retirements_;
}

std::unique_ptr<TableSnapshot> open_slot_snapshot(const CapturedTable& table, StreamControl& control,
                                                  SnapshotExports& exports) {
  return std::make_unique<SlotSnapshot>(table, control, exports);
}

}  // namespace inlet::postgres
