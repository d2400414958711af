#pragma once

#include <memory>
#include <string>

#include "connectors/sql/ordered_column.h"
#include "connectors/sqlserver/relation.h"

namespace inlet::sqlserver {

/// Throws a config error for a column that cannot be a watermark.
sql::OrderedColumn ordered_column(const CatalogColumn& column);

/// Null for a query that cannot stand inside another. The session outlives the result.
std::unique_ptr<Watermarks> make_watermarks(Session& session, const Relation& relation,
                                            const Description& description, const std::string& column);

}  // namespace inlet::sqlserver
