#pragma once

#include <string>
#include <vector>

#include "columns/type.h"
#include "delta/actions.h"

// The protocol and metadata that a table needs in order to take some rows. Each function throws if the table
// cannot take them, and leaves the rest of the state as it is. A state of version -1 gives a new table.
namespace inlet::delta {

/// Adds the columns and struct fields that the table lacks. `partition_by` is empty or the table's own.
/// With `widens`, its types also widen to hold those on offer.
TableState evolve_for_append(const TableState& table, const Schema& offered,
                             const std::vector<std::string>& partition_by, bool widens = false);

/// Whether an append has changed a type in a way that some readers cannot apply to the files that are there,
/// so that its commit must replace them all.
bool outgrows_files(const TableState& before, const TableState& after);

/// Replaces the columns, and the partitioning unless `partition_by` is empty.
TableState evolve_for_overwrite(const TableState& table, const Schema& offered,
                                const std::vector<std::string>& partition_by);

/// For an overwrite that treats the columns as an append does.
TableState evolve_for_refill(const TableState& table, const Schema& offered,
                             const std::vector<std::string>& partition_by, bool widens);

}  // namespace inlet::delta
