#pragma once

#include <string>
#include <vector>

#include "connectors/mysql/session.h"

namespace inlet::mysql {

/// Starts a transaction that sees an InnoDB table as it is now, and keeps its definition as it is.
void begin_snapshot(Connection& connection, const std::string& table, const CancelToken& cancel);

/// The server cannot hand a snapshot on, so `guard` keeps the table's writers out for the moment in which
/// each reader begins its own, and runs `query` meanwhile if there is one. Throws if it may not, or if
/// writers do not make way at once; none of the connections is then of further use.
std::vector<Result> begin_together(Connection& guard, const std::vector<sql::Lease<Connection>>& readers,
                                   const std::string& table, std::string_view query,
                                   const CancelToken& cancel);

/// From two to `count` connections that have begun together, with the session's own as their guard; or none.
std::vector<sql::Lease<Connection>> share_snapshot(Session& session, const std::string& table, size_t count);

}  // namespace inlet::mysql
