#pragma once

#include <memory>

#include "task/source.h"
#include "task/task.h"

namespace inlet::salesforce {

/// The detail rows of the report whose id is the endpoint's table, each after the groups that it lies in.
std::unique_ptr<Source> open_report(const Endpoint& source, const CancelToken& cancel);

}  // namespace inlet::salesforce
