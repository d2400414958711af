#pragma once

#include "columns/findings.h"
#include "engine/report.h"

// What work lines and result lines carry. Each `_of` takes what the `pack` beside it gave, or throws.
namespace inlet::spread {

/// Rises with any change that another release could not follow.
constexpr int64_t work_format = 1;

/// With all that a load heeds of a column, at any depth.
Json pack(const Schema& schema);
Schema schema_of(const Json& json);

Json pack(const BadRow& row);
BadRow bad_row_of(const Json& json);

/// Without the bad rows.
Json pack(const Findings& findings);
/// Adds the counts to `findings`, and returns the warnings.
std::vector<std::string> add_counts(const Json& json, Findings& findings);

Json pack(const TaskReport& report);
TaskReport report_of(const Json& json);

/// From to_json's form, of which a launcher need give only the message.
Error error_of(const Json& json);

uint64_t count_in(const Json& json);

/// For what those have thrown at a result line.
Error malformed_result(const Error& fault);

}  // namespace inlet::spread
