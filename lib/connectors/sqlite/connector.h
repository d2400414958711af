#pragma once

#include <memory>
#include <vector>

#include "connectors/sql/destination.h"

// SQLite, for the table in connectors/connector.cpp; see inlet-sqlite(7).
namespace inlet {

std::vector<TableName> fetch_sqlite_tables(const Endpoint& database, const CancelToken& cancel);
std::unique_ptr<Source> open_sqlite_source(const Endpoint& source, const CancelToken& cancel);
std::unique_ptr<Sink> open_sqlite_sink(const Endpoint& destination, const CancelToken& cancel);
std::unique_ptr<sql::SinkSession> open_sqlite_session(const Endpoint& database, bool writes,
                                                      const CancelToken& cancel);

}  // namespace inlet
