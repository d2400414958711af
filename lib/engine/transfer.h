#pragma once

#include <atomic>
#include <vector>

#include "engine/conformer.h"
#include "engine/cores.h"
#include "engine/key_repeats.h"
#include "engine/mapping.h"
#include "engine/pass.h"
#include "engine/row_choice.h"

namespace inlet {

/// The hot path's parts. Each worker takes splits one after another, and carries each batch from its reader
/// to the worker's own writer.
struct Transfer {
  Source& source;
  const std::vector<Json>& splits;
  /// Of the readers' batches.
  const Schema& schema;
  Pass& pass;
  const RowChoice& choice;
  const Conformer& conformer;
  Writing& writing;
  bool merges;
  /// Counts rows as they are read, for progress.
  std::atomic<uint64_t>& rows_seen;
  /// Without the file and its origin.
  Provenance provenance;
  KeyRepeats* repeats = nullptr;
};

/// What has gone into one transaction.
struct Transferred {
  uint64_t rows = 0;
  /// Those that a RowChoice took out.
  uint64_t rows_left_out = 0;
  size_t splits = 0;
  std::vector<Json> receipts;
};

/// A merge's changes are numbered in the source's order, whichever worker reads them.
constexpr int64_t first_sequence_of(size_t split) { return static_cast<int64_t>(split << 40); }

/// The columns of a merge's batches.
Schema with_change_columns(Schema schema);

/// Adds to `moved`. The calling thread is the first worker, and has a core already.
void run_transfer(const Transfer& transfer, Cores& cores, const LoadContext& context, Transferred& moved);

}  // namespace inlet
