#pragma once

#include <span>
#include <string_view>

#include "columns/column.h"

// A sort key is bytes that compare as a value does, and from which the value can be made again. That of NULL
// is empty. Values are scalars, or structs of such values.
namespace inlet::delta {

/// Appends a key for each row to a binary column. Several columns count as the fields of a struct, which is
/// NULL where they all are. `table_columns` is indexed as the table's schema.
void append_sort_keys(std::span<const Column* const> table_columns, std::span<const size_t> columns,
                      Column& keys);

/// The key must come from a value of the column's type.
void append_from_sort_key(Column& column, std::string_view key);

}  // namespace inlet::delta
