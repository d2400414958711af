#pragma once

#include "base/options.h"
#include "columns/type.h"
#include "delta/actions.h"

namespace inlet::delta {

/// The table property that an option sets, if any: `delta.NAME` sets itself, and `property.NAME` sets NAME.
std::optional<std::string> property_of_option(std::string_view option);

/// The table with these properties, and with the protocol that they need. Throws, naming it, for a property
/// that would change and that inlet cannot honour. A state of version -1 stands for a new table.
TableState with_properties(TableState table, const Options& properties);

/// The columns that are marked as dropped by their source.
std::vector<std::string> inactive_columns(const TableState& table);
TableState with_inactive_columns(TableState table, const std::vector<std::string>& names);
/// Throws a gap error if one of them is on offer again.
void refuse_inactive_columns(const TableState& table, const Schema& offered);

}  // namespace inlet::delta
