#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/mysql/connection.h"
#include "connectors/sql/destination.h"

namespace inlet::mysql {

/// Throws a destination error if the last statement warned that it had changed or skipped something.
void refuse_warnings(Connection& connection, const CancelToken& cancel);

/// Loads by long INSERT statements, writing each while the server stores the one before. Unlike LOAD DATA
/// LOCAL, these need no setting of the server's, and stay strict. The connection and the token outlive it.
std::unique_ptr<sql::TableLoader> make_loader(Connection& connection, const std::string& insert_into,
                                              const CancelToken& cancel);

}  // namespace inlet::mysql
