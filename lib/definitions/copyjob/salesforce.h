#pragma once

#include "definitions/activity.h"

namespace inlet::copyjob {

/// Whether the side's connection is to Salesforce or its Service Cloud, by any version of the connector.
bool is_salesforce(const Side& side);

/// The object, report or query that an activity's `source` names.
Endpoint read_salesforce_source(const Node& source, const Side& side);

}  // namespace inlet::copyjob
