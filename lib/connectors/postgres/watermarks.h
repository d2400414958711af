#pragma once

#include <memory>
#include <string>

#include "connectors/postgres/catalog.h"
#include "connectors/sql/ordered_column.h"
#include "task/watermark.h"

namespace inlet::postgres {

/// `name` must be one of the description's.
const SourceColumn& column_named(const Description& description, const std::string& name);

/// Throws a config error if the column's type cannot be a watermark.
sql::OrderedColumn ordered_column(const SourceColumn& column, int server_version);

/// The session outlives the result.
std::unique_ptr<Watermarks> make_watermarks(Session& session, const Relation& relation,
                                            const Description& description, const std::string& column);

}  // namespace inlet::postgres
