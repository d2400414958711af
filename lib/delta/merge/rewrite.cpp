#include "delta/merge/rewrite.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "base/text.h"
#include "delta/merge/versions.h"
#include "delta/merge/work.h"

namespace inlet::delta {
namespace {

/// A piece of this size gets files of its own, whose statistics are as narrow as the old file's. Smaller ones
/// are joined.
constexpr uint64_t large_piece_bytes = uint64_t{4} << 20;

/// Row groups of a changed file that one worker takes.
struct Piece {
  uint32_t file;
  size_t first_group;
  size_t end_group;
  uint64_t bytes;
};

/// Cuts large files, so that the cores end together. The largest piece is first.
std::vector<Piece> plan_pieces(const std::vector<TableFile>& files, const SpillSet& marks) {
  std::vector<uint32_t> changed;
  uint64_t total_bytes = 0;
  for (uint32_t index = 0; index < files.size(); ++index) {
    if (!marks.has(index)) continue;
    changed.push_back(index);
    total_bytes += files[index].add.size.value_or(0);
  }
  const uint64_t piece_bytes = std::max(total_bytes / (4 * available_cores()), 2 * large_piece_bytes);
  std::vector<Piece> pieces;
  for (const uint32_t index : changed) {
    const TableFile& file = files[index];
    const double row_bytes =
        static_cast<double>(file.add.size.value_or(0)) / static_cast<double>(file.rows());
    for (size_t first = 0, end = 1; end <= file.row_groups(); ++end) {
      const auto bytes =
          static_cast<uint64_t>(static_cast<double>(file.starts[end] - file.starts[first]) * row_bytes);
      if (bytes >= piece_bytes || end == file.row_groups())
        pieces.push_back({index, std::exchange(first, end), end, bytes});
    }
  }
  std::stable_sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
    return std::max(a.bytes, large_piece_bytes) > std::max(b.bytes, large_piece_bytes);
  });
  return pieces;
}

/// The rows below `count` that are not among the rising `rows`.
std::vector<uint32_t> all_but(std::span<const uint32_t> rows, size_t count) {
  std::vector<uint32_t> others;
  for (uint32_t row = 0, next = 0; row < count; ++row) {
    if (next < rows.size() && rows[next] == row) {
      ++next;
    } else {
      others.push_back(row);
    }
  }
  return others;
}

/// One worker.
class Rewriter {
 public:
  Rewriter(const Storage& storage, const MergePlan& plan, MergeOutput& output, bool writes_feed,
           const LoadContext& context)
      : storage_(storage),
        plan_(plan),
        output_(output),
        writes_feed_(writes_feed),
        context_(context),
        writer_(output, context),
        rows_(plan.schema.logical),
        kept_(plan.schema.logical) {}

  void rewrite(const TableFile& file, const Piece& piece, const MarkedRows& marked) {
    DeletionVector gone = file.fetch_deleted(storage_);
    gone.add(marked.dropped);
    gone.add(marked.updated);
    const bool has_rest = gone.size() != file.rows();
    const bool stays = has_rest && plan_.writes_vectors;
    if (piece.first_group == 0)
      stays ? output_.delete_from(file.add, file.rows(), gone) : output_.remove(file.add);
    const bool copies_rest = has_rest && !plan_.writes_vectors;
    const bool stands_alone = copies_rest && piece.bytes >= large_piece_bytes;
    if (stands_alone) writer_.end_data_files();
    for (size_t group = piece.first_group; group < piece.end_group; ++group) {
      if (!copies_rest && !needs_old_rows(marked, file.starts[group], file.starts[group + 1])) continue;
      if (plan_.keeps_every_version) ends_ = marked.fetch_ends(file.starts[group], file.starts[group + 1]);
      file.read(storage_, plan_.schema, group, context_, [&](const Batch& batch, uint64_t first) {
        if (copies_rest) write_without(batch, gone.list(first, batch.rows()));
        retire(batch, marked, first);
      });
    }
    if (stands_alone) writer_.end_data_files();
  }

  void add_changes(const Changes& changes, uint32_t segment, const MarkedRows& marked) {
    uint64_t first = 0;
    if (plan_.keeps_every_version) ends_ = marked.fetch_ends(0, UINT64_MAX);
    changes.rows.read(segment, [&](Batch& inputs) {
      context_.cancel.check();
      const size_t count = inputs.rows();
      for (size_t i = 0; i < plan_.inputs.size(); ++i)
        std::swap(inputs.columns[i], rows_.columns[plan_.inputs[i]]);
      start_versions(plan_, rows_);
      if (!ends_.rows.empty()) end_versions(plan_, ends_, first, all_but({}, count), rows_);
      std::vector<uint32_t> marks = marked.dropped.list(first, count);
      write_without(rows_, marks);
      if (writes_feed_) {
        const std::vector<uint32_t> updated =
            plan_.keeps_history() ? std::vector<uint32_t>() : marked.updated.list(first, count);
        writer_.record("update_postimage", rows_, updated);
        marks.insert(marks.end(), updated.begin(), updated.end());
        std::sort(marks.begin(), marks.end());
        writer_.record("insert", rows_, all_but(marks, count));
      }
      first += count;
    });
  }

  void finish() { writer_.finish(); }

 private:
  bool needs_old_rows(const MarkedRows& marked, uint64_t first, uint64_t end) const {
    if (!writes_feed_ && !plan_.keeps_history()) return false;
    constexpr uint64_t step = uint64_t{1} << 16;
    for (; first < end; first += step) {
      const size_t count = std::min(step, end - first);
      if (!marked.updated.list(first, count).empty() || !marked.dropped.list(first, count).empty())
        return true;
    }
    return false;
  }

  /// `gone` is rising.
  void write_without(const Batch& batch, const std::vector<uint32_t>& gone) {
    if (gone.empty()) return writer_.write(batch);
    kept_.clear();
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      size_t next = 0;
      for (const uint32_t row : gone) {
        if (row > next) kept_.columns[i].append_range(batch.columns[i], next, row - next);
        next = row + size_t{1};
      }
      kept_.columns[i].append_range(batch.columns[i], next, batch.rows() - next);
    }
    writer_.write(kept_);
  }

  /// Records the table's marked rows as changed and, with history, writes them again as ended.
  void retire(const Batch& batch, const MarkedRows& marked, uint64_t first) {
    if (!writes_feed_ && !plan_.keeps_history()) return;
    std::vector<uint32_t> updated = marked.updated.list(first, batch.rows());
    writer_.record("delete", batch, marked.dropped.list(first, batch.rows()));
    writer_.record("update_preimage", batch, updated);
    if (!plan_.end || updated.empty()) return;
    rows_.clear();
    for (size_t i = 0; i < batch.columns.size(); ++i) rows_.columns[i].append_rows(batch.columns[i], updated);
    plan_.keeps_every_version ? end_versions(plan_, ends_, first, updated, rows_)
                              : end_versions(plan_, rows_);
    writer_.write(rows_);
    std::iota(updated.begin(), updated.end(), 0);
    writer_.record("update_postimage", rows_, updated);
  }

  const Storage& storage_;
  const MergePlan& plan_;
  MergeOutput& output_;
  bool writes_feed_;
  LoadContext context_;
  MergeOutput::Writer writer_;
  Batch rows_;
  Batch kept_;
  /// Of the row group or the segment at hand.
  MarkedEnds ends_;
};

MergeFiles write_pieces(const FileDestination& destination, const MergePlan& plan,
                        const std::vector<TableFile>& files, const SpillSet& file_marks,
                        const Changes& changes, const SpillSet& change_marks, const LoadContext& context) {
  const std::vector<Piece> pieces = plan_pieces(files, file_marks);
  // A commit that only adds rows is its own change data.
  const bool writes_feed = plan.writes_feed && !pieces.empty();
  MergeOutput output(destination, writes_feed);
  WorkQueue queue(pieces.size() + (changes.are_data_files ? 0 : changes.segments.load()), context);
  queue.run([&] {
    Rewriter rewriter(destination.storage, plan, output, writes_feed, queue.context());
    while (const std::optional<size_t> index = queue.next()) {
      if (*index < pieces.size()) {
        const Piece& piece = pieces[*index];
        rewriter.rewrite(files[piece.file], piece, MarkedRows(file_marks, piece.file));
      } else {
        const auto segment = static_cast<uint32_t>(*index - pieces.size());
        rewriter.add_changes(changes, segment, MarkedRows(change_marks, segment));
      }
    }
    rewriter.finish();
  });
  return output.finish();
}

/// The changes are in data files already. Those that hold a marked row are written again, and deleted.
MergeFiles keep_data_files(const FileDestination& destination, MergePlan plan, const Changes& changes,
                           const SpillSet& marks, const LoadContext& context) {
  std::vector<TableFile> files(changes.segments);
  std::vector<FileAction> whole;
  for (const auto& [segment, add] : changes.data_files) {
    if (marks.has(segment)) {
      files[segment].add = add;
      files[segment].fetch_row_groups(destination.storage);
    } else {
      whole.push_back(add);
    }
  }
  // These rows were never in the table, so they leave no trace.
  plan.writes_vectors = plan.writes_feed = false;
  if (!plan.keeps_every_version) plan.end.reset();
  MergeFiles result = write_pieces(destination, plan, files, marks, changes, marks, context);
  for (const FileAction& file : std::exchange(result.replaced, {}))
    destination.storage.remove(percent_decode(file.path));
  result.added.insert(result.added.end(), whole.begin(), whole.end());
  return result;
}

}  // namespace

MergeFiles write_matches(const FileDestination& destination, const MergePlan& plan, const Changes& changes,
                         const std::vector<TableFile>& files, const Matches& matches,
                         const LoadContext& context) {
  return changes.are_data_files
             ? keep_data_files(destination, plan, changes, matches.changes, context)
             : write_pieces(destination, plan, files, matches.table, changes, matches.changes, context);
}

}  // namespace inlet::delta
