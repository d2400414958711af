#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/open_task.h"

namespace inlet {

/// How to start an incremental task whose destination has rows and no usable position.
enum class Takeover {
  refuse,
  adopt,
  allow_duplicates,
  /// For any task, whatever its position: all of the source's rows replace the destination's in one commit.
  refresh,
};

/// What a way of reading knows when it decides on the rows of the next commit. All of it outlives the pass.
struct PassInput {
  OpenTask& open;
  const DestinationState& destination;
  const Schema& schema;
  const std::vector<std::string>& source_key;
  LoadContext context;
};

/// One way of reading, for one commit: which rows it takes, and the position that goes with them.
class Pass {
 public:
  /// A result passes through the memory of the launcher and of its cluster.
  static constexpr size_t lesson_bytes_max = size_t{16} << 20;

  virtual ~Pass() = default;

  /// Whether the rows replace the destination's.
  virtual bool overwrites() const = 0;
  /// False if the source only gives the destination its columns.
  virtual bool reads_rows() const { return true; }
  /// Narrows the scan to this pass's rows, and adds to `scanned` the columns that its batches then end with.
  virtual void prepare(ScanRequest& /*request*/, Schema& /*scanned*/) const {}
  /// Whether the last of those is a boolean that marks a row as deleted at the source.
  virtual bool marks_deletes() const { return false; }
  /// Whether the split has changes to rows, among which a key may well repeat, and not a table's rows.
  virtual bool holds_changes(const Json& /*split*/) const { return false; }
  /// Adds to a merge what only the way of reading knows.
  virtual void shape_merge(Merge& /*merge*/) const {}

  /// The pass's files that were loaded before, as FileSet::list gives them. Under
  /// FileRules::Overwrites::replace, the commit removes their old rows.
  virtual std::vector<FileInfo> reloaded_files() const { return {}; }

  /// Drops the rows that are loaded already. Thread-safe.
  virtual void filter(Batch& /*batch*/) {}
  /// False if an earlier commit has set this row aside. Thread-safe.
  virtual bool is_new(const BadRow& /*row*/) { return true; }

  /// What a helper needs to filter a part of the rows as this pass would. Throws Indivisible if that depends
  /// on the other parts.
  virtual Json share() const { return {}; }
  /// For a helper, in the place of finish: what its filter has found. Throws Indivisible if that is too much.
  virtual Json lesson() { return {}; }
  /// Takes one lesson of each part.
  virtual void learn(const Json& /*lesson*/) {}

  /// Whether to commit although no row was read.
  virtual bool commits_when_empty() const = 0;
  /// Called once, after the last row.
  virtual Position finish() = 0;
  /// For a pass that has nothing to commit: adds what is worth keeping all the same to the task's notes,
  /// which come back as DestinationState::progress.
  virtual void note_progress(Json& /*notes*/) const {}
  /// Adds what goes with that position: its annexes, and those that it no longer needs.
  virtual void add_annexes(Commit& /*commit*/) {}
  /// Called once the commit is known to have landed.
  virtual void committed() {}
  /// Whether another pass is to follow this one's commit.
  virtual bool has_more() const { return false; }
};

/// Reads everything. `run_id` is what makes an append happen once.
std::unique_ptr<Pass> begin_full_pass(const PassInput& input, Takeover takeover, const std::string& run_id);
/// Whether a full append was committed under this run id.
bool has_run(const std::optional<Position>& position, const std::string& run_id);

/// Follows the source's own log of changes.
std::unique_ptr<Pass> begin_changes_pass(const PassInput& input, Takeover takeover);
/// None if the position is not in such a log.
std::optional<std::string> change_position_of(const std::optional<Position>& position);

/// Reads what lies beyond the saved watermark, in steps of about `step_rows`.
std::unique_ptr<Pass> begin_watermark_pass(const PassInput& input, Takeover takeover, uint64_t step_rows);
/// A helper's side of such a pass, from Pass::share.
std::unique_ptr<Pass> join_watermark_pass(const PassInput& input, const Json& shared);

}  // namespace inlet
