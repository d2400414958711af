#pragma once

#include <string>

#include "definitions/control_table/edit.h"

namespace inlet::control_table {

// What a row is about, as far as its cells tell without being compiled. They may be faulty.

/// What object settings name, for people and for telling rows apart: "sales.orders" or "raw/in/orders.csv".
std::string object_label(const Json& settings);

/// Whether a `--table` pattern names the row's source.
bool has_source(const Cells& row, const std::string& pattern);

/// As is_enabled, but a faulty cell counts as 0.
bool seems_enabled(const Cells& row);

/// A row in a line, without any password.
Json summarize(const Cells& row, Role role);

}  // namespace inlet::control_table
