#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connectors/mysql/catalog.h"
#include "connectors/mysql/changes/layout.h"
#include "connectors/mysql/changes/log.h"
#include "task/change_stream.h"

// Captured tables as they are today.
namespace inlet::mysql::binlog {

/// Throws for a table that does not exist, or whose changes the log cannot give exactly.
TableStatus fetch_captured_table(Connection& connection, const Endpoint& table, const CancelToken& cancel);
Layout fetch_layout(Connection& connection, const TableStatus& table, const CancelToken& cancel);

/// MariaDB tells a snapshot's place in the log with no lock. But it logs XA COMMIT before the rows are
/// visible, so that place is exact only where there has been none.
bool has_committed_xa(Connection& connection, const CancelToken& cancel);

/// Tells of foreign keys whose changes to the table the server does not log.
void warn_of_cascades(Log& log, const Layout& layout, Findings& findings);

std::vector<ChangeStream::Obstacle> fetch_obstacles(Log& log, std::span<const CapturedTable> tables);

std::unique_ptr<TableSnapshot> open_table_snapshot(const Endpoint& table, const CancelToken& cancel);

}  // namespace inlet::mysql::binlog
