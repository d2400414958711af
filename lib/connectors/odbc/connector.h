#pragma once

#include <memory>
#include <vector>

#include "connectors/sql/destination.h"

// Any database with an ODBC driver, for the table in connectors/connector.cpp; see inlet-odbc(7).
namespace inlet {

std::vector<TableName> fetch_odbc_tables(const Endpoint& database, const CancelToken& cancel);
std::unique_ptr<Source> open_odbc_source(const Endpoint& source, const CancelToken& cancel);
std::unique_ptr<Sink> open_odbc_sink(const Endpoint& destination, const CancelToken& cancel);

}  // namespace inlet
