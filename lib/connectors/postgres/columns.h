#pragma once

#include <string>

#include "connectors/postgres/declarations.h"
#include "connectors/sql/destination.h"

namespace inlet::postgres {

/// A column of a built-in type, with what it can hold.
sql::TableColumn column_of(const std::string& name, const Declaration& declaration);

}  // namespace inlet::postgres
