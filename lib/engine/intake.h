#pragma once

#include <memory>
#include <optional>

#include "engine/conformer.h"
#include "engine/load.h"
#include "engine/row_choice.h"
#include "engine/spread/leader.h"
#include "engine/transfer.h"
#include "storage/scratch.h"

namespace inlet {

/// The task's way of reading. `run_id` is what makes a full append happen once. It and `open` outlive the
/// result.
std::unique_ptr<Reading> begin_reading(OpenTask& open, const LoadEnvironment& environment,
                                       const std::string& run_id, const CancelToken& cancel);

/// One pass's rows on their way into a transaction. The calls come in the order of their declarations.
class Intake {
 public:
  /// Fetches the source's columns, and begins the pass that `reading` has chosen. The arguments outlive it.
  Intake(OpenTask& open, Reading& reading, const DestinationState& destination, bool refreshes,
         const CancelToken& cancel);

  const PassInput& input() const { return input_; }
  Pass& pass() { return *pass_; }
  const MappedSchema& mapped() const { return mapped_; }
  const LoadRequest& request() const { return request_; }

  /// For loads that share a commit: the rows that this one sets aside go with the other's.
  void share_rejected(const Intake& other) { rejected_ = other.rejected_; }
  /// Has the leader's helpers do the transfer.
  void hand_over_to(spread::Leader& leader) { leader_ = &leader; }
  /// Throws if the rows can never fit the transaction's columns.
  void fit(const Schema& target);
  /// Adds to `moved`. `progress` counts on from `rows_before`.
  void transfer(Transaction& transaction, Provenance provenance, Cores& cores, TaskProgress& progress,
                uint64_t rows_before, Transferred& moved);
  /// Without the receipts.
  Commit finish();
  /// Warns of what the load does to every row, if it `has_rows`, and to the destination's columns.
  void report(const Schema& target, bool has_rows, bool is_committed);

 private:
  bool set_aside(const BadRow& row);
  /// Throws a gap error if a mirrored column has another type in the source than it was loaded with.
  void refuse_new_type(const std::string& column) const;
  Schema known_columns(const DestinationState& destination, bool refreshes) const;

  OpenTask& open_;
  Schema known_;
  Schema schema_;
  std::vector<std::string> key_;
  /// JSON Lines.
  std::shared_ptr<ScratchFile> rejected_ = std::make_shared<ScratchFile>("rejected rows");
  Findings findings_;
  PassInput input_;
  std::unique_ptr<Pass> pass_;
  MappedSchema mapped_;
  LoadRequest request_;
  std::optional<RowChoice> choice_;
  std::optional<Conformer> conformer_;
  std::unique_ptr<KeyRepeats> repeats_;
  spread::Leader* leader_ = nullptr;
};

}  // namespace inlet
