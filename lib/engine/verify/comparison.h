#pragma once

#include "engine/conformer.h"
#include "engine/verify/horizon.h"
#include "engine/verify/match.h"

namespace inlet::verify {

/// Whether the destination is files that are copies of the source's bytes.
bool copies_bytes(const Task& task);

/// Whether the destination is files, and each of the task's runs writes them under the same names.
bool rewrites_files(const OpenTask& open);

/// Throws, with the reason, for a task whose destination cannot be compared with its source.
void require_comparable(const Task& task);

/// One look at both ends of a task. A source that replans, or a load that commits meanwhile, needs another.
class Comparison {
 public:
  /// What it has found.
  struct Result {
    Differences differences;
    /// The source's rows that should be loaded by now, and the destination's current ones.
    uint64_t source_rows = 0;
    uint64_t stored_rows = 0;
    uint64_t pending = 0;
    uint64_t pending_files = 0;
    uint64_t rows_rejected = 0;
    /// See Horizon::Beyond.
    uint64_t passed_over = 0;
    /// Those of the rejected rows whose key is unknown.
    uint64_t unreadable_source_rows = 0;
    /// They are among the extra ones.
    uint64_t unreadable_stored_rows = 0;
  };

  /// Inspects the destination, and fetches the columns of both ends. `place` outlives it.
  Comparison(const Workplace& place, std::atomic<uint64_t>& rows_seen);

  /// None if an end has moved in a way that may explain the faults. With `mends`, fills `mending`.
  std::optional<Result> run(size_t examples_max, bool mends);

  // For a repair.
  const Workplace& place() const { return place_; }
  const DestinationState& destination() const { return destination_; }
  /// As it is stored, with any request for a refresh.
  const std::optional<Position>& position() const { return position_; }
  const Shape& shape() const { return shape_; }
  /// That of a load which changes a column's type only to widen it.
  const LoadRequest& request() const { return request_; }
  bool is_shared() const { return is_shared_; }
  const Horizon::Outlook& outlook() const { return outlook_; }
  bool keeps_surplus() const { return !outlook_.surplus_reason.empty(); }
  Mending& mending() { return *mending_; }
  StoredTable& table() { return *table_; }
  /// Reads the source again. Throws Replan if its columns have changed.
  void read_again(const std::function<std::unique_ptr<RowTaker>()>& open_taker, bool keeps_order,
                  const Provenance& provenance);

 private:
  Schema fetch_schema();
  void plan_shape();
  void choose_key();
  Shape::Form form_of(const Field& offered, const Field& column) const;
  void open_table();
  void read_source(const std::function<std::unique_ptr<RowTaker>()>& open_taker, bool keeps_order,
                   const Provenance& provenance, Result& result);
  void read_table(Prints& prints, Result& result);
  bool has_position_moved() const;

  const Workplace& place_;
  const Task& task_;
  std::atomic<uint64_t>& rows_seen_;
  DestinationKind kind_;
  DestinationState destination_;
  std::optional<Position> position_;
  bool is_shared_;
  std::unique_ptr<Horizon> horizon_;
  Horizon::Outlook outlook_;
  bool has_source_ = false;
  Schema schema_;
  MappedSchema mapped_;
  LoadRequest request_;
  /// It is never written to, and says how the destination would store each value.
  std::unique_ptr<Transaction> transaction_;
  /// Empty unless the destination is files.
  std::string format_;
  Shape shape_;
  std::optional<StoredTable> table_;
  std::optional<Mending> mending_;
};

}  // namespace inlet::verify
