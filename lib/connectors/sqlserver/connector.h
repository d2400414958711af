#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "connectors/sql/destination.h"
#include "task/change_stream.h"

// SQL Server, for the table in connectors/connector.cpp; see inlet-sqlserver(7).
namespace inlet {

/// Whether an `odbc:` location asks for this connector, with `Dialect=sqlserver`.
bool is_sqlserver_through_odbc(std::string_view location);

std::vector<TableName> fetch_sqlserver_tables(const Endpoint& database, const CancelToken& cancel);
std::unique_ptr<Source> open_sqlserver_source(const Endpoint& source, const CancelToken& cancel);
std::unique_ptr<Sink> open_sqlserver_sink(const Endpoint& destination, const CancelToken& cancel);
std::unique_ptr<sql::SinkSession> open_sqlserver_session(const Endpoint& database, bool writes,
                                                         const CancelToken& cancel);
std::unique_ptr<ChangeStream> open_sqlserver_stream(const Endpoint& database, const StreamName& name,
                                                    const CancelToken& cancel);

}  // namespace inlet
