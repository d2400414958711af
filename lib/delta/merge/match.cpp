#include "delta/merge/match.h"

#include <array>

#include "delta/merge/row_scanner.h"
#include "delta/merge/sort_key.h"
#include "delta/merge/work.h"

namespace inlet::delta {
namespace {

/// The sort key of the merge's time, or that of NULL if the history's columns hold no times.
std::string time_as_end(const MergePlan& plan) {
  Column time(plan.schema.logical[plan.end.value()].type);
  if (!time.type().is_timestamp()) return {};
  time.append(plan.time_micros);
  Column key(TypeId::binary);
  append_sort_keys(std::array<const Column*, 1>{&time}, std::array<size_t, 1>{0}, key);
  return std::string(key.bytes(0));
}

/// A hash join. Keys that fit in memory are looked up as the table is read. Otherwise the table's keys are
/// spilled in the same groups as the changes', and each group is joined on its own.
class Matcher {
 public:
  Matcher(const Storage& storage, const MergePlan& plan, const Changes& changes,
          const std::vector<TableFile>& files, const LoadContext& context, Matches& matches)
      : storage_(storage),
        plan_(plan),
        changes_(changes),
        files_(files),
        context_(context),
        matches_(matches) {
    for (uint32_t file = 0; file < files.size(); ++file) {
      for (size_t group = 0; group < files[file].row_groups(); ++group) row_groups_.push_back({file, group});
    }
  }

  /// The changes then meet no row of the table.
  void end_all() {
    WorkQueue queue(row_groups_.size(), context_);
    queue.run([&] { end_rows(queue); });
    row_groups_.clear();
  }

  void join_in_memory() {
    const std::unique_ptr<KeyTable> keys = make_table();
    Verdicts verdicts;
    for (uint32_t group = 0; group < key_groups; ++group)
      changes_.keys.read(group, [&](const Batch& batch) { keys->add(batch, {}, verdicts); });
    WorkQueue queue(row_groups_.size(), context_);
    queue.run([&] { look_up(*keys, queue); });
    keys->conclude(verdicts);
    collect(verdicts);
  }

  void join_by_groups() {
    WorkQueue scans(row_groups_.size(), context_);
    scans.run([&] { spill_rows(scans); });
    WorkQueue joins(key_groups, context_);
    joins.run([&] {
      const std::unique_ptr<KeyTable> keys = make_table();
      Verdicts verdicts;
      while (const std::optional<size_t> group = joins.next())
        join_group(static_cast<uint32_t>(*group), *keys, verdicts, joins.context().cancel);
      collect(verdicts);
    });
  }

 private:
  std::unique_ptr<KeyTable> make_table() const {
    return plan_.has_timelines() ? make_timelines(plan_) : make_last_changes(plan_);
  }

  void end_rows(WorkQueue& queue) {
    const bool has_starts = plan_.keeps_every_version;
    RowScanner scanner(storage_, plan_, files_, has_starts ? RowScanner::all : RowScanner::places,
                       queue.context());
    const std::string time = time_as_end(plan_);
    Verdicts verdicts;
    while (const std::optional<size_t> index = queue.next()) {
      scanner.scan(row_groups_[*index], nullptr, [&](const Batch& rows) {
        for (size_t row = 0; row < rows.rows(); ++row) {
          std::string_view end = time;
          if (has_starts) end = std::max(end, rows.columns[row_column::order].bytes(row));
          ++(end.empty() ? verdicts.counts.deleted : verdicts.counts.updated);
          verdicts.table.add(row_groups_[*index].file,
                             rows.columns[row_column::position].value<uint64_t>(row),
                             end.empty() ? Mark::dropped : Mark::updated, end);
        }
      });
    }
    collect(verdicts);
  }

  void look_up(KeyTable& keys, WorkQueue& queue) {
    RowScanner narrow(storage_, plan_, files_, RowScanner::places, queue.context());
    RowScanner scanner(storage_, plan_, files_, RowScanner::all, queue.context());
    Verdicts verdicts;
    while (const std::optional<size_t> index = queue.next()) {
      // Contents are read only where the keys alone have shown a match.
      bool is_wanted = !plan_.keeps_history();
      if (!is_wanted) narrow.scan(row_groups_[*index], &keys.keys(), [&](const Batch&) { is_wanted = true; });
      if (is_wanted)
        scanner.scan(row_groups_[*index], &keys.keys(),
                     [&](const Batch& rows) { keys.match(rows, verdicts); });
    }
    collect(verdicts);
  }

  void spill_rows(WorkQueue& queue) {
    RowScanner scanner(storage_, plan_, files_, RowScanner::all, queue.context());
    auto spill = std::make_unique<GroupSpill>(scanner.schema());
    std::vector<uint32_t> groups;
    while (const std::optional<size_t> index = queue.next()) {
      scanner.scan(row_groups_[*index], nullptr, [&](const Batch& rows) {
        assign_key_groups(rows.columns[row_column::key], groups);
        spill->add(rows.views(), groups);
      });
    }
    table_rows_.adopt(std::move(spill));
  }

  /// A share of the group that has too many changes to hold is halved, down to one key.
  void join_group(uint32_t group, KeyTable& keys, Verdicts& verdicts, const CancelToken& cancel) {
    constexpr int share_bits_max = 48;
    for (std::vector<KeyShare> shares(1); !shares.empty();) {
      const KeyShare share = shares.back();
      shares.pop_back();
      const auto overflows = [&] {
        return keys.size() > plan_.keys_in_memory && keys.keys().size() > 1 && share.bits < share_bits_max;
      };
      keys.clear();
      changes_.keys.read(group, [&](const Batch& batch) {
        cancel.check();
        if (!overflows()) keys.add(batch, share, verdicts);
      });
      if (overflows()) {
        shares.push_back({share.bits + 1, share.prefix});
        shares.push_back({share.bits + 1, share.prefix | uint64_t{1} << share.bits});
      } else if (keys.size() > 0) {
        table_rows_.read(group, [&](const Batch& rows) {
          cancel.check();
          keys.match(rows, verdicts);
        });
        keys.conclude(verdicts);
      }
    }
  }

  void collect(Verdicts& verdicts) {
    verdicts.table.finish(matches_.table);
    verdicts.changes.finish(matches_.changes);
    const std::scoped_lock lock(mutex_);
    matches_.counts.inserted += verdicts.counts.inserted;
    matches_.counts.updated += verdicts.counts.updated;
    matches_.counts.deleted += verdicts.counts.deleted;
    matches_.counts.duplicates += verdicts.counts.duplicates;
  }

  const Storage& storage_;
  const MergePlan& plan_;
  const Changes& changes_;
  const std::vector<TableFile>& files_;
  LoadContext context_;
  Matches& matches_;
  std::vector<RowGroupId> row_groups_;
  SpillSet table_rows_;
  std::mutex mutex_;
};

}  // namespace

void find_matches(const Storage& storage, const MergePlan& plan, const Changes& changes,
                  const std::vector<TableFile>& files, const LoadContext& context, Matches& matches) {
  Matcher matcher(storage, plan, changes, files, context, matches);
  if (plan.ends_all) matcher.end_all();
  changes.count <= plan.keys_in_memory ? matcher.join_in_memory() : matcher.join_by_groups();
}

}  // namespace inlet::delta
