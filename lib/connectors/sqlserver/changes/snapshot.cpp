#include "connectors/sqlserver/changes/snapshot.h"

#include "connectors/sqlserver/changes/followed_table.h"
#include "connectors/sqlserver/scan.h"

namespace inlet::sqlserver {
namespace {

class FollowedSnapshot final : public TableSnapshot, private Source {
 public:
  FollowedSnapshot(const Endpoint& table, std::function<void()> on_end, const CancelToken& cancel)
      : session_(table, cancel),
        relation_(fetch_relation(session_, table)),
        name_{table.schema, table.table},
        on_end_(std::move(on_end)) {}

  Source& source() override { return *this; }
  TableMark mark() const override { return mark_; }

 private:
  SourceIdentity identity() const override { return relation_.identity; }

  /// The mark comes before the columns, so a change to them that they lack lies after it.
  Schema fetch_schema(const Schema& /*known*/) override {
    scan_.reset();
    const LogState log = fetch_log_state(session_.connection(), session_.cancel());
    table_ = FollowedTable::fetch(session_.connection(), name_, log, session_.cancel());
    mark_ = {log.end.position(), table_.first_layout(log)};
    description_ = table_.describe(table_.instances.empty() ? nullptr : &table_.instances.back());
    return description_.schema;
  }

  std::vector<std::string> fetch_key() override { return description_.key_names(); }

  ScanPlan plan(const ScanRequest& request) override {
    scan_.reset();
    return scan_.emplace(session_, relation_, description_, request).plan();
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    INLET_CHECK(scan_);
    table_.warn_of_uncaptured(description_, context.findings);
    return scan_->open(split, context);
  }

  void end_scan() override {
    if (scan_) scan_->finish();
    scan_.reset();
    on_end_();
  }

  Session session_;
  Relation relation_;
  TableName name_;
  std::function<void()> on_end_;
  FollowedTable table_;
  TableMark mark_;
  Description description_;
  std::optional<Scan> scan_;
};

}  // namespace

std::unique_ptr<TableSnapshot> open_table_snapshot(const Endpoint& table, std::function<void()> on_end,
                                                   const CancelToken& cancel) {
  return std::make_unique<FollowedSnapshot>(table, std::move(on_end), cancel);
}

}  // namespace inlet::sqlserver
