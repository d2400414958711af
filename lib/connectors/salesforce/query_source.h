#pragma once

#include <memory>

#include "task/source.h"
#include "task/task.h"

namespace inlet::salesforce {

/// An object, or a query in SOQL.
std::unique_ptr<Source> open_query_source(const Endpoint& source, const CancelToken& cancel);

}  // namespace inlet::salesforce
