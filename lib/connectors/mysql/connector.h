#pragma once

#include <memory>
#include <vector>

#include "connectors/sql/destination.h"
#include "task/change_stream.h"

// MySQL and MariaDB, for the table in connectors/connector.cpp; see inlet-mysql(7).
namespace inlet {

std::vector<TableName> fetch_mysql_tables(const Endpoint& database, const CancelToken& cancel);
std::unique_ptr<Source> open_mysql_source(const Endpoint& source, const CancelToken& cancel);
std::unique_ptr<Sink> open_mysql_sink(const Endpoint& destination, const CancelToken& cancel);
std::unique_ptr<sql::SinkSession> open_mysql_session(const Endpoint& database, bool writes,
                                                     const CancelToken& cancel);
std::unique_ptr<ChangeStream> open_mysql_stream(const Endpoint& database, const StreamName& name,
                                                const CancelToken& cancel);

}  // namespace inlet
