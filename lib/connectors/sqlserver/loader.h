#pragma once

#include <memory>
#include <vector>

#include "connectors/sqlserver/connection.h"
#include "connectors/sqlserver/dialect.h"

namespace inlet::sqlserver {

/// Tries a bulk copy, outside a transaction. It throws if the server refuses it.
bool try_bulk_copy(Connection& connection, const CancelToken& cancel);

/// The connection, the dialect and the token outlive it.
std::unique_ptr<sql::TableLoader> make_loader(Connection& connection, const Dialect& dialect,
                                              const TableName& table, std::vector<sql::TableColumn> columns,
                                              bool copies_in_bulk, const CancelToken& cancel);

}  // namespace inlet::sqlserver
