#pragma once

#include <string>

#include "connectors/sql/destination.h"
#include "connectors/sqlserver/types.h"

// A destination's columns: which to create, and what they cannot hold.
namespace inlet::sqlserver {

/// The type that holds every value of a field's type, and that bulk copy can send.
ColumnType plain_type(const Type& type);
ColumnType type_to_create(const Field& field, bool is_key);

/// `code_page` is that of narrow text, or 0 if it is not known; the column then takes only ASCII.
sql::TableColumn table_column(std::string name, const ColumnType& type, int code_page);

}  // namespace inlet::sqlserver
