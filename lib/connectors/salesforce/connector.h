#pragma once

#include <memory>
#include <string>
#include <vector>

#include "task/sink.h"
#include "task/source.h"
#include "task/task.h"

// Salesforce as a source; see inlet-salesforce(7).
namespace inlet::salesforce {

constexpr std::string_view scheme = "salesforce";
/// An Endpoint's schema says whether its table is an object's name or a report's id.
constexpr std::string_view objects_schema = "objects";
constexpr std::string_view reports_schema = "reports";
constexpr const char* deleted_option = "includeDeleted";
constexpr const char* formulas_option = "includeFormulaFields";
/// Each look at an object takes requests from the org's daily allowance.
constexpr double poll_seconds_min = 60;

/// How an object shows what has changed. The defaults are those of nearly all.
struct Tracking {
  /// Empty if it has none.
  std::string cursor = "SystemModstamp";
  /// The field that marks a record in the recycle bin, or empty.
  std::string deleted = "IsDeleted";
};

Tracking fetch_tracking(const Endpoint& object, const CancelToken& cancel);
std::vector<TableName> fetch_tables(const Endpoint& org, const CancelToken& cancel);
std::unique_ptr<Source> open_source(const Endpoint& source, const CancelToken& cancel);
/// Throws.
std::unique_ptr<Sink> refuse_sink(const Endpoint& destination, const CancelToken& cancel);

}  // namespace inlet::salesforce
