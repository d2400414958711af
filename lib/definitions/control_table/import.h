#pragma once

#include <string>
#include <vector>

#include "definitions/control_table/merger.h"

// Rows from files, in JSON, CSV or SQL.
namespace inlet::control_table {

/// As Json::parse, for text that people edit. A fault is at "`subject` line N".
Json parse_located(std::string_view text, const std::string& subject, size_t first_line);
/// The objects of JSON text: one, an array, or any number in a row. `name` is for messages.
std::vector<GivenRow> parse_json_rows(const std::string& text, const std::string& name);

/// Tells from the bytes whether they are a script, JSON or CSV.
void import_file(std::string bytes, const std::string& name, const Place& place, Merger& merger,
                 const CancelToken& cancel);

}  // namespace inlet::control_table
