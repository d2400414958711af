#pragma once

#include "connectors/sql/destination.h"

namespace inlet::postgres {

const sql::SinkDialect& sink_dialect();

}  // namespace inlet::postgres
