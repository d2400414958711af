#pragma once

#include <string>

#include "connectors/sql/destination.h"

namespace inlet::sql {

/// A SELECT for Sink::look_up. It narrows by integers, and by text that needs no escape in any dialect.
std::string lookup_query(const SinkDialect& dialect, const TableDescription& table, const Lookup& lookup);

}  // namespace inlet::sql
