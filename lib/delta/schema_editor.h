#pragma once

#include "columns/type.h"
#include "delta/actions.h"

// Writing a table's schema in the log's form. New fields allow NULL, and get their column mapping.
namespace inlet::delta {

/// Adds the fields that the table lacks, at any depth. With `widens`, its types widen to hold those on offer.
void extend_schema(TableState& table, const Schema& offered, bool widens);
/// Fields keep the comments and mapping of their namesakes.
void replace_schema(TableState& table, const Schema& offered);

/// Whether readers widen the values of old files themselves. The feature's preview allows fewer changes.
bool records_widening(const TableState& table);

}  // namespace inlet::delta
