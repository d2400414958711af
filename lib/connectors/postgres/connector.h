#pragma once

#include <memory>
#include <vector>

#include "connectors/sql/destination.h"
#include "task/change_stream.h"

// PostgreSQL, for the table in connectors/connector.cpp; see inlet-postgres(7).
namespace inlet {

std::vector<TableName> fetch_postgres_tables(const Endpoint& database, const CancelToken& cancel);
std::unique_ptr<Source> open_postgres_source(const Endpoint& source, const CancelToken& cancel);
std::unique_ptr<Sink> open_postgres_sink(const Endpoint& destination, const CancelToken& cancel);
std::unique_ptr<sql::SinkSession> open_postgres_session(const Endpoint& database, bool writes,
                                                        const CancelToken& cancel);
std::unique_ptr<ChangeStream> open_postgres_stream(const Endpoint& database, const StreamName& name,
                                                   const CancelToken& cancel);

}  // namespace inlet
