#include "engine/capture/rows.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::capture {
namespace {

/// Whether the task's history takes its times from the source's commits.
bool offers_start(const Task& task) {
  return task.write.mode == WriteMode::scd2 && task.write.sequence_by.empty();
}

bool is_removal(int8_t kind) { return kind == static_cast<int8_t>(ChangeKind::remove); }

class SegmentReader : public BatchReader {
 public:
  SegmentReader(const Task& task, const UnchangedValues& chunks, size_t first, size_t end)
      : task_(task), chunks_(chunks), next_(first), end_(end) {}

  bool read(Batch& batch) override {
    Batch changes;
    while (!chunk_ || !chunk_->read(changes)) {
      if (next_ == end_) return false;
      chunk_ = chunks_.read(next_++);
    }
    const size_t width = changes.columns.size() - spool_field::count;
    if (!task_.write.merges()) drop_removals(changes, changes.columns[width + spool_field::kind]);
    const std::span<const int8_t> kinds = changes.columns[width + spool_field::kind].values<int8_t>();
    if (task_.write.merges())
      std::ranges::transform(kinds, batch.columns.back().extend<uint8_t>(kinds.size()), is_removal);
    for (size_t i = 0; i < width; ++i) std::swap(batch.columns[i], changes.columns[i]);
    if (offers_start(task_)) std::swap(batch.columns[width], changes.columns[width + spool_field::time]);
    return true;
  }

 private:
  static void drop_removals(Batch& changes, const Column& kinds) {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < kinds.size(); ++row) {
      if (!is_removal(kinds.value<int8_t>(row))) kept.push_back(row);
    }
    if (kept.size() < kinds.size()) changes.keep(kept);
  }

  const Task& task_;
  const UnchangedValues& chunks_;
  std::unique_ptr<BatchReader> chunk_;
  size_t next_;
  size_t end_;
};

class SnapshotReader : public BatchReader {
 public:
  SnapshotReader(const Task& task, std::unique_ptr<BatchReader> rows, int64_t time_micros,
                 std::function<void()> on_end)
      : task_(task), rows_(std::move(rows)), time_micros_(time_micros), on_end_(std::move(on_end)) {}

  bool read(Batch& batch) override {
    const size_t added = (offers_start(task_) ? 1 : 0) + (task_.write.merges() ? 1 : 0);
    batch.columns.erase(batch.columns.end() - static_cast<ptrdiff_t>(added), batch.columns.end());
    const bool has_more = rows_->read(batch);
    const size_t count = batch.rows();
    if (offers_start(task_))
      std::fill_n(batch.columns.emplace_back(TypeId::timestamp).extend<int64_t>(count), count, time_micros_);
    if (task_.write.merges())
      std::fill_n(batch.columns.emplace_back(TypeId::boolean).extend<uint8_t>(count), count, 0);
    if (!has_more) on_end_();
    return has_more;
  }

 private:
  const Task& task_;
  std::unique_ptr<BatchReader> rows_;
  int64_t time_micros_;
  std::function<void()> on_end_;
};

void require_capturable(const Task& task) {
  if (!task.source.query.empty()) {
    throw Error(ErrorKind::config, "a query has no changes to capture",
                "name a table, or load the query by a watermark column");
  }
  if (!task.write.merges() && task.write.mode != WriteMode::append) {
    throw Error(ErrorKind::config, "captured changes are merged or appended, and cannot overwrite a table",
                "use the mode upsert, scd2 or append; `inlet refresh` replaces the rows");
  }
  if (task.destination.location == "-") {
    throw Error(ErrorKind::unsupported, "captured changes need a position, and stdout cannot keep one",
                "load into a Delta table, a database or a folder");
  }
}

}  // namespace

Task task_to_load(const Task& task) {
  require_capturable(task);
  Task loaded = task;
  if (offers_start(task) && !task.columns.empty())
    loaded.columns.push_back({task.write.history.start, "", {}});
  if (offers_start(task)) loaded.copied.add(task.write.history.start);
  // The stream's other tables go on while this one waits to be tried again.
  loaded.policy.retries = 0;
  return loaded;
}

TaskReport load_fed(const Task& task, Feed& feed, LoadEnvironment environment, TaskProgress& progress) {
  environment.feed = &feed;
  return load_task(task, environment, progress);
}

Schema offered_schema(const Task& task, const CapturedTable& table, Schema columns,
                      const std::vector<std::string>& primary_key) {
  const std::vector<std::string>& key = table.key.empty() ? primary_key : table.key;
  // The source may later drop a column or its NOT NULL, and the destination has to follow.
  for (Field& field : columns) {
    field.nullable |= std::ranges::none_of(
        key, [&](const std::string& name) { return equals_ignoring_case(name, field.name); });
  }
  if (!offers_start(task)) return columns;
  const std::string& start = task.write.history.start;
  if (find_field(columns, start)) {
    throw Error(
        ErrorKind::config,
        fmt::format("the source has a column {}, which is the name of a history column", quote(start)),
        "give the history's columns other names");
  }
  columns.push_back({start, TypeId::timestamp});
  return columns;
}

std::unique_ptr<BatchReader> read_changes(const Task& task, const UnchangedValues& chunks, size_t first,
                                          size_t end) {
  return std::make_unique<SegmentReader>(task, chunks, first, end);
}

std::unique_ptr<BatchReader> read_snapshot(const Task& task, std::unique_ptr<BatchReader> rows,
                                           int64_t time_micros, std::function<void()> on_end) {
  return std::make_unique<SnapshotReader>(task, std::move(rows), time_micros, std::move(on_end));
}

void CapturePass::prepare(ScanRequest& /*request*/, Schema& scanned) const {
  if (marks_deletes()) scanned.push_back({"deleted", TypeId::boolean});
}

void CapturePass::shape_merge(Merge& merge) const {
  merge.keeps_every_version |= offers_start(task_);
  merge.follows_log = true;
}

}  // namespace inlet::capture
