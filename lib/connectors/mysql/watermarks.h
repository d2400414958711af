#pragma once

#include <memory>
#include <string>

#include "connectors/mysql/catalog.h"
#include "connectors/sql/ordered_column.h"

namespace inlet::mysql {

/// Throws a config error for a column that cannot be a watermark.
sql::OrderedColumn ordered_column(const SourceColumn& column);

/// The session outlives the result.
std::unique_ptr<Watermarks> make_watermarks(Session& session, const Relation& relation,
                                            const Description& description, const std::string& column);

}  // namespace inlet::mysql
