#pragma once

#include <memory>
#include <vector>

#include "task/change_stream.h"
#include "task/sink.h"
#include "task/source.h"
#include "task/task.h"

// The way in to every connector. Locations here are resolved, and may hold a password. `cancel` outlives what
// is opened, and ends its waits outside a reader or writer. Options that a connector does not know are
// refused.
namespace inlet {

namespace sql {
class SinkSession;
}

/// A database's scheme, or that of the connector which an `odbc:` location asks for.
std::string connector_name(std::string_view database);

/// A database's tables and views, without its own system tables or the partitions of a partitioned table.
std::vector<TableName> fetch_tables(const Endpoint& database, const CancelToken& cancel);

std::unique_ptr<Source> open_source(const Endpoint& source, const CancelToken& cancel);
std::unique_ptr<Sink> open_sink(const Endpoint& destination, const CancelToken& cancel);

/// Connects later. Throws for a database whose changes cannot be captured.
std::unique_ptr<ChangeStream> open_change_stream(const Endpoint& database, const StreamName& name,
                                                 const CancelToken& cancel);

/// A session with a database, for tables that are no task's. With `writes` false it creates no file.
std::unique_ptr<sql::SinkSession> open_session(const Endpoint& database, bool writes,
                                               const CancelToken& cancel);

}  // namespace inlet
