#pragma once

#include <string>
#include <string_view>

namespace inlet::mysql::binlog {

/// Replaces `out` with a document in MySQL's binary form, as the server prints it after the `edits` that
/// binlog_row_value_options=PARTIAL_JSON logs in place of a new document. Throws a data error for damage, and
/// a gap error for an edit that does not fit.
void print_json(std::string_view document, std::string_view edits, std::string& out);

}  // namespace inlet::mysql::binlog
