#pragma once

#include <memory>

#include "task/change_stream.h"

namespace inlet {

/// As open_change_stream in connectors/connector.h: logical replication with pgoutput.
std::unique_ptr<ChangeStream> open_postgres_stream(const Endpoint& database, const StreamName& name,
                                                   const CancelToken& cancel);

}  // namespace inlet
