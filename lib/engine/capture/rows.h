#pragma once

#include <functional>
#include <memory>

#include "engine/capture/unchanged.h"
#include "engine/load.h"

// Snapshots and spooled changes in the form that a load takes: the table's columns, then perhaps the start of
// each row's version, and then for a merge whether the row is deleted.
namespace inlet::capture {

/// The task as its loads are to run it. Throws if it asks for what cannot be done with captured changes.
Task task_to_load(const Task& task);

TaskReport load_fed(const Task& task, Feed& feed, LoadEnvironment environment, TaskProgress& progress);

/// What Source::fetch_schema gives for a table with these columns.
Schema offered_schema(const Task& task, const CapturedTable& table, Schema columns,
                      const std::vector<std::string>& primary_key);

/// Gives a segment's chunks from `first` up to `end`. The references outlive the result.
std::unique_ptr<BatchReader> read_changes(const Task& task, const UnchangedValues& chunks, size_t first,
                                          size_t end);

/// Gives a snapshot's rows as versions that start at this time, and calls `on_end` after the last.
std::unique_ptr<BatchReader> read_snapshot(const Task& task, std::unique_ptr<BatchReader> rows,
                                           int64_t time_micros, std::function<void()> on_end);

/// A source that has only an identity.
class NamedSource : public Source {
 public:
  explicit NamedSource(SourceIdentity identity) : identity_(std::move(identity)) {}

  SourceIdentity identity() const override { return identity_; }
  Schema fetch_schema(const Schema& /*known*/) override { return {}; }
  ScanPlan plan(const ScanRequest& /*request*/) override { return {}; }
  std::unique_ptr<BatchReader> open(const Json& /*split*/, const LoadContext& /*context*/) override {
    return nullptr;
  }

 private:
  SourceIdentity identity_;
};

/// What the passes over those rows have in common.
class CapturePass : public Pass {
 public:
  explicit CapturePass(const Task& task) : task_(task) {}

  bool marks_deletes() const final { return task_.write.merges(); }
  bool holds_changes(const Json& /*split*/) const override { return true; }
  void prepare(ScanRequest& request, Schema& scanned) const override;
  void shape_merge(Merge& merge) const override;

 private:
  const Task& task_;
};

}  // namespace inlet::capture
